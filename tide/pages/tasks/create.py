from collections.abc import Collection, Iterator
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from hardware.models import Pool
from hardware.phrases import Phrase, sentences
from scheduling.backends import registry
from scheduling.core import access, default_projects, holdings
from scheduling.core.idempotency import idempotent_form
from scheduling.engine.parts import is_part
from scheduling.errors import Refusal
from scheduling.models import Reservation, Task, TaskDefaults, User
from scheduling.models.reservation import HOLDING
from scheduling.services import tasks
from scheduling.services.carbon.preview import preview
from scheduling.services.reservations import listing
from scheduling.services.tasks import costs, ignored, seats
from scheduling.services.tasks.create import Draft
from scheduling.services.tasks.spec import MAX_ROLES, ROLE_OPTIONS
from tide.common import formats
from tide.pages.support import Request, posted, refusals_on
from tide.pages.tasks.forms import Roles, TaskForm, copy_of, runs_of
from tide.pages.tasks.listing import TASK_POOLS


class TaskForms:
    """The task's form and its roles' forms, as this request has them."""

    def __init__(self, request: Request) -> None:
        self.user, data = request.user, posted(request)
        self.reservation = linked(request, "reservation", Reservation)
        self.pools = list(TASK_POOLS.filter(status=Pool.Status.ACTIVE))
        self.projects = list(access.managed_projects(request.user).values_list("name", flat=True))
        initial: dict[str, Any] = {
            "project": default_projects.name_for(request.user),
            "pool": request.GET.get("pool") or likeliest_pool(request.user, self.pools),
            **(TaskDefaults.objects.filter(user=request.user).values(*TaskForm.AS_USER).first() or {}),
        }
        roles: list[Any] = []
        self.differences: list[str] = []
        if earlier := linked(request, "copy", Task):
            initial, roles = copy_of(earlier), list(earlier.roles.values(*ROLE_OPTIONS))
            initial |= runs_of(earlier, all_runs="all_runs" in request.GET)
            self.differences = _differences(earlier, self.pools, self.reservation)
            self.differences += _differences_of_account(earlier, request.user)
        elif self.reservation and access.Rights(request.user).share_in(self.reservation.project):
            roles = [{"replicas": 1, "gpus": seats.usual_gpus(self.reservation)}]
        elif self.reservation:
            held = holdings.held_gpus(self.reservation) or self.reservation.gpus
            even = held if is_part(held) else held // self.reservation.node_count
            on_each_node = holdings.held_to_the_end(self.reservation.allocations.all()).values_list(
                "gpus", flat=True
            )
            roles = [{"replicas": self.reservation.node_count, "gpus": min([even, *on_each_node])}]
        if data and ("add_role" in data or "drop_role" in data):
            initial, roles, data = (
                {**data.dict(), "other_pools": data.getlist("other_pools")},
                _retyped_roles(data),
                None,
            )
        self.form = TaskForm(data, initial=initial, pools=self.pools, reservation=self.reservation)
        if earlier and earlier.pool not in self.pools and not self.reservation:
            self.form.fields["pool"].empty_label = _("Choose a pool")  # type: ignore[attr-defined]
        self.roles = Roles(data, initial=roles, prefix="roles", form_kwargs={"empty_permitted": False})

    def spec(self) -> tasks.TaskSpec | None:
        if self.form.is_valid() & self.roles.is_valid():
            return self.form.spec([role.spec() for role in self.roles])
        return None


def new(request: Request) -> HttpResponse:
    draft = TaskForms(request)
    if (spec := draft.spec()) and "check" not in request.POST:
        with refusals_on(draft.form, pools="pool", limit_s="hours"):
            key = draft.form.cleaned_data["idempotency_key"]
            task = idempotent_form(request.user, key, Task, spec, lambda: tasks.submit(request.user, spec))
            if draft.form.runs_as_user:
                typed = {name: getattr(spec, name) for name in TaskForm.AS_USER}
                TaskDefaults.objects.update_or_create(typed, user=request.user)
            messages.success(request, Phrase("Submitted {name}.", name=(task.sweep or task).name))
            for warning in ignored.warnings_of(task):
                messages.warning(request, warning)
            return redirect(task.sweep or task)
    context = {
        "draft": draft,
        "form": draft.form,
        "reservations": [] if draft.reservation else own_reservations(request.user, draft.pools),
        **(_preview_context(draft, spec) if "check" in request.POST else {}),
    }
    return render(request, "tasks/new.html", context)


@require_POST
def live_preview(request: Request) -> HttpResponse:
    draft = TaskForms(request)
    return render(request, "tasks/_preview.html", _preview_context(draft, draft.spec()))


def _preview_context(draft: TaskForms, spec: tasks.TaskSpec | None) -> dict[str, Any]:
    if spec is None:
        return {}
    try:
        checked = tasks.draft(draft.user, spec)
    except Refusal as refusal:
        return {"refusal": refusal}
    return {
        "task": checked.task,
        "runs": len(checked.runs.items) if checked.runs else 0,
        "summary": _summary(checked),
        "warnings": checked.warnings,
        "cost": costs.estimate(checked),
        "carbon": preview(checked),
    }


def _summary(draft: Draft) -> str:
    task = draft.task
    needs = Phrase("{gpus:gpus} for up to {limit}", gpus=task.gpus, limit=formats.duration(task.limit_s))
    if task.gpu_slice_gib:
        needs = Phrase("At most {needs}", needs=needs)
    if draft.runs:
        needs = Phrase("{runs:sweep_runs}, each with {needs}", runs=len(draft.runs.items), needs=needs)
    if follows := [each.step.name for each in draft.predecessors]:
        return Phrase("{needs}, after {names}.", needs=needs, names=follows)
    return Phrase("{needs}.", needs=needs)


def likeliest_pool(user: User, pools: Collection[Pool]) -> Pool | None:
    """So that a form opens on a pool in which it can be submitted as it is."""

    def obstacles(pool: Pool) -> tuple[bool, bool]:
        needs_image = registry.capabilities(pool).runs_containers and not pool.session_image
        return bool(seats.obstacles([user], pool)), needs_image

    return min(pools, key=obstacles, default=None)


def own_reservations(user: User, pools: Collection[Pool]) -> QuerySet[Reservation]:
    """The next few that the user could run work in."""
    holding = Reservation.objects.filter(project__members=user, state__in=HOLDING, pool__in=pools)
    return listing.one_per_series(holding).select_related("pool")[:5]


def linked(request: Request, name: str, model: type[Any]) -> Any:
    """The reservation or task that the address names. Students may name their class's reservations."""
    if not (pk := request.GET.get(name, "")[:18]).isdecimal():
        return None
    work = get_object_or_404(model, pk=pk)
    if not (isinstance(work, Reservation) and work.project.students.contains(request.user)):
        access.require_inside(request.user, work, Phrase("base a task on it"))
    return work


def _retyped_roles(data: QueryDict) -> list[dict[str, Any]]:
    """The roles as they were typed, with one more or one fewer."""
    typed = [n for n in range(MAX_ROLES) if f"roles-{n}-command" in data and str(n) != data.get("drop_role")]
    roles = [{name: data.get(f"roles-{n}-{name}") for name in ROLE_OPTIONS} for n in typed]
    if "add_role" in data and len(roles) < MAX_ROLES:
        roles.append({"name": f"role-{len(roles) + 1}"})
    return roles


def _differences_of_account(earlier: Task, user: User) -> Iterator[str]:
    runs_as_user = any(registry.capabilities(pool).runs_as_user for pool in earlier.pools.all())
    if runs_as_user and earlier.owner != user:
        yield Phrase(
            "It was {owner}’s, and this one runs as you. Check its command and set-up lines.",
            owner=earlier.owner,
        )
    if earlier.was_captured:
        yield Phrase("It had the environment of the shell that submitted it. Give set-up lines in its place.")


def _differences(earlier: Task, open_pools: Collection[Pool], reservation: Reservation | None) -> list[str]:
    """A sentence for each thing that "Run again" cannot carry over. The new task runs in `reservation`."""
    found: list[str] = []
    if followed := [each.predecessor.name for each in (earlier.sweep or earlier).dependencies.all()]:
        found.append(
            Phrase("It followed {followed}. This one waits only for what you name below.", followed=followed)
        )
    if earlier.reservation and not reservation:
        found.append(
            Phrase(
                "It ran inside {reservation}. This one joins the queue instead.",
                reservation=earlier.reservation,
            )
        )
    if not reservation:
        for pool in dict.fromkeys([earlier.pool, *earlier.pools.all()]):
            if pool not in open_pools:
                advice = Phrase("Choose another pool.") if pool == earlier.pool else Phrase("It is left out.")
                found.append(sentences(Phrase("{pool} takes no tasks now.", pool=pool), advice))
    if earlier.deadline and earlier.deadline <= timezone.now():
        found.append(
            Phrase(
                "Its deadline, {deadline}, has passed. Give a new one if it needs one.",
                deadline=formats.when(earlier.deadline),
            )
        )
    return found
