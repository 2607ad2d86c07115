"""Tags for nodes and pools. A card of readings draws nothing where no reporter has been heard from."""

from typing import Any

from django import template
from django.db.models import Q
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from hardware import mig
from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core.access import Rights, profile_of
from scheduling.models import Reservation, ReservationState, Task, User
from scheduling.services import nodes
from scheduling.services.sync.enforcement import stops
from scheduling.services.sync.usage import latest, metering
from tide.common import formats
from tide.pages.usage import history

register = template.Library()
register.filter(nodes.gpu_summary)
register.filter(mig.board_model)
register.filter(mig.board_uuid)
MAX_NODES = 16
MAX_PROCESSES = 20


@register.filter
def gpu_memory(node: Node) -> str:
    sizes = dict.fromkeys(formats.number(gpu.memory_gib, 0) for gpu in node.gpus.all() if gpu.memory_gib)
    return Phrase("{sizes:or} GiB each", sizes=list(sizes)) if sizes else ""


@register.inclusion_tag("usage/_card.html")
def node_usage(node: Node) -> dict[str, Any]:
    return {"reports": latest.reports().filter(node=node), "of_one_node": True}


@register.inclusion_tag("usage/_card.html")
def reservation_usage(reservation: Reservation) -> dict[str, Any]:
    if not reservation.started_at or not registry.capabilities(reservation.pool).takes_reporters:
        return {}
    context: dict[str, Any] = {"measured": metering.measured(reservation)}
    if reservation.state == ReservationState.RUNNING:
        own = latest.reports(Q(reservation=reservation)).filter(pk__in=reservation.readings.values("report"))
        context["reports"] = own[:MAX_NODES]
    return context


@register.inclusion_tag("usage/_measured.html")
def task_usage(task: Task) -> dict[str, Any]:
    measured = metering.measured(task) if task.started_at else None
    # Alone on its board, a quarter's power per GPU is four times what the board drew.
    watts_of_part = (measured.mean_watts or 0) * task.gpus if measured and task.gpus % 1 else None
    return {"task": task, "measured": measured, "watts_of_part": watts_of_part}


@register.inclusion_tag("usage/_history.html", takes_context=True)
def gpu_history(context: template.Context, subject: Node | Reservation | Task) -> dict[str, Any]:
    return history.card(context["request"], subject)


@register.inclusion_tag("usage/_processes.html", takes_context=True)
def unbooked_processes(context: template.RequestContext, **where: Any) -> dict[str, Any]:
    rows, rights = (
        list(stops.unbooked_processes().filter(**where)[: MAX_PROCESSES + 1]),
        Rights(context["user"]),
    )
    shown: list[Any] = stops.with_outlooks(rows[:MAX_PROCESSES])
    return {
        "processes": [(row, row.outlook.can_stop and rights.approves(row.node.pool_id)) for row in shown],
        "more": len(rows) > MAX_PROCESSES,
        "next": context.request.get_full_path(),
    }


@register.filter
def gib(mib: float | None) -> float | None:
    return None if mib is None else mib / 1024


@register.filter
def backend_name(pool: Pool) -> str:
    return dict(registry.CHOICES).get(pool.backend, pool.backend)


@register.filter
def capability(pool: Pool, name: str) -> bool:
    return getattr(registry.capabilities(pool), name)


@register.simple_tag
def backend_card(subject: Pool | Reservation | Task, user: User) -> str:
    """The backend's own instructions. Those for a reservation or a task are only for people inside it."""
    if not isinstance(subject, Pool) and not Rights(user).is_inside(subject):
        return ""
    if isinstance(subject, Task):
        names = set(subject.pools.values_list("backend", flat=True))
    else:
        names = {subject.backend if isinstance(subject, Pool) else subject.pool.backend}
    cards = (
        render_to_string(f"backends/{name}/_{subject._meta.model_name}.html", context | {"user": user})
        for name in sorted(names)
        if (context := registry.BACKENDS[name].instructions(subject))
    )
    return SafeString("".join(cards))


@register.filter
def may_open_notebooks(user: User) -> bool:
    trusted = {} if user.is_superuser or profile_of(user).trusted else {"runs_as_service": False}
    backends = registry.backends_with(runs_notebooks=True, **trusted)
    return Pool.objects.filter(backend__in=backends, status=Pool.Status.ACTIVE).exists()
