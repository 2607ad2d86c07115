"""Finding machines. Nothing here writes."""

import math
import re
from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

from django.db.models import (
    Case,
    Count,
    Exists,
    IntegerField,
    Max,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    When,
)
from django.db.models.functions import Coalesce, Greatest
from django.utils import timezone

from hardware import mig
from hardware.models import Gpu, Node
from hardware.names import name_key
from hardware.phrases import Phrase
from hardware.taints import Taint
from scheduling.core import external, snapshots
from scheduling.core.access import Rights
from scheduling.engine import booking
from scheduling.engine.fleet import Kind
from scheduling.engine.messages import Message
from scheduling.engine.parts import to_parts
from scheduling.errors import Invalid
from scheduling.models import Allocation, DeviceAccess, User
from scheduling.models.gpus import ITS_PART, ONE_PER_BOARD, GpusField
from scheduling.models.message import loaded
from scheduling.services.reservations.calendars import PoolCalendar

SEARCHED = ("name", "address", "type", "architecture", "source_id", "pool__name", "pool__site__name")
MAX_SEARCH_WORDS = 10
MAX_SLOT_HOURS = 24 * 366


def every_node() -> QuerySet[Node]:
    """Nodes with their pool, site and GPUs, and the figures that `_measured` adds."""
    return _measured(Node.objects.all(), timezone.now()).select_related("pool__site").prefetch_related("gpus")


def without_barred(nodes: QuerySet[Node], user: User) -> QuerySet[Node]:
    """Leaves out the devices that none of the user's projects may book."""
    if user.is_superuser:
        return nodes
    projects = Rights(user).projects
    limited = DeviceAccess.objects.filter(node=OuterRef("pk"), open_to_all=False)
    return nodes.exclude(Exists(limited.exclude(owner__in=projects).exclude(authorised__in=projects)))


def is_barred(user: User, node: Node) -> bool:
    return not user.is_superuser and not without_barred(Node.objects.filter(pk=node.pk), user).exists()


def gpu_summary(node: Node) -> str:
    """As in "4 × A100 + 2 × T4" or "1 × A100 (MIG: 2 × 3g.40gb)", or empty."""
    gpus = node.gpus.all()
    whole = Counter(gpu.model for gpu in gpus if gpu.board is None)
    divided = Counter(mig.board_model(gpu.model) for gpu in gpus if gpu.board == gpu.index)
    boards = " + ".join(f"{count} × {model}" for model, count in (whole + divided).items())
    if not divided:
        return boards
    profiles = Counter(gpu.mig_profile for gpu in gpus if gpu.mig_profile)
    return f"{boards} (MIG: {', '.join(f'{count} × {name}' for name, count in profiles.items())})"


def known_types(is_device: bool | None = None) -> list[str]:
    nodes = Node.objects.exclude(state=Node.State.RETIRED).exclude(type="")
    nodes = nodes if is_device is None else nodes.filter(is_device=is_device)
    return list(nodes.order_by("type").values_list("type", flat=True).distinct())


def known_gpu_models() -> list[str]:
    gpus = Gpu.objects.exclude(node__state=Node.State.RETIRED).exclude(model="")
    return list(gpus.order_by("model").values_list("model", flat=True).distinct())


def labels_and_taints(node: Node) -> tuple[dict[str, str], list[Taint]]:
    """Its own, and its pool's. In a list, prefetch `pool__policies`."""
    labels, taints = dict(node.labels), [Taint.parse(text) for text in node.taints]
    for policy in node.pool.policies.all():
        labels |= policy.node_labels
        taints += policy.node_taints
    return labels, list(dict.fromkeys(taints))


def state_reason(node: Node) -> str:
    """The column holds only English, but a drain's reason can be worded again."""
    if node.state == Node.State.DRAINING and hasattr(node, "drain") and "words" in node.drain.change:
        said = Message("once_drained", change=loaded(node.drain.change["words"]))
        if said == node.state_reason:
            return said
    return node.state_reason


def allocations_now(node: Node) -> dict[int, list[Allocation]]:
    """What holds each of its GPUs, by index."""
    rows = node.allocations.top_level().at(timezone.now()).select_related("reservation__project", "task")
    holds = defaultdict(list)
    for row in rows.order_by("id"):
        for index in row.gpu_indices:
            holds[index].append(row)
    return holds


def next_free_slot(node: Node, hours: float) -> tuple[datetime, datetime | None] | None:
    """When the whole node is next free for this long, and until when. None if it cannot be booked at all."""
    if not 0 < hours <= MAX_SLOT_HOURS:
        raise Invalid.at(
            "hours", Phrase("Ask for more than 0 hours, and at most {limit:,}.", limit=MAX_SLOT_HOURS)
        )
    now, calendar = timezone.now().timestamp(), PoolCalendar(node.pool_id, only=[node.pk])
    # The user is not known here, so taints and projects are left to the booking itself.
    if not (calendar.nodes and calendar.nodes[0].reservable):
        return None
    start, end = booking.next_free_slot(
        calendar.nodes[0], calendar.allocations(now, math.inf, [node.pk]), now, hours * 3600
    )
    return snapshots.moment(start), None if math.isinf(end) else snapshots.moment(end)


def _measured(nodes: QuerySet[Node], now: datetime) -> QuerySet[Any]:
    gpus = Gpu.objects.filter(node=OuterRef("pk")).order_by().values("node")
    working = gpus.filter(in_service=True, node__state=Node.State.IN_SERVICE)
    held = Allocation.objects.top_level().at(now).filter(node=OuterRef("pk")).order_by().values("node")

    def each(rows: QuerySet[Any, Any], total: Any) -> Subquery:
        return Subquery(rows.annotate(total=total).values("total"))

    by_node = external.occupied_gpus(now)
    sizes = [
        When(pk__in=[pk for pk in by_node if by_node[pk] == n], then=to_parts(n))
        for n in set(by_node.values())
    ]
    offered, taken = (
        Coalesce(total, 0, output_field=IntegerField())
        for total in (each(working, Sum(ITS_PART)), each(held, Sum("gpus")))
    )
    free_parts = offered - Case(*sizes, default=0) - taken
    return nodes.annotate(
        gpu_count=Coalesce(each(gpus.filter(ONE_PER_BOARD), Count("id")), 0),
        occupied_gpus=Case(*sizes, default=0, output_field=GpusField()),
        free_gpus=Greatest(free_parts, 0, output_field=GpusField()),
        is_free=Q(state=Node.State.IN_SERVICE, occupied_gpus=0) & ~Exists(held),
        in_maintenance=Exists(held.filter(kind=Kind.MAINTENANCE)),
    ).alias(gpu_model=each(gpus, Max("model")), gpu_memory_gib=each(gpus, Max("memory_gib")))


def gpu_models_like(text: str) -> list[str]:
    """Any part of the name will do, but where there are A10s, "A10" does not mean A100s too."""
    part = name_key(text).casefold()
    models = Gpu.objects.order_by().values_list("model", flat=True).distinct()
    like = [model for model in models if part in name_key(model).casefold()]
    whole_number = re.compile(rf"{re.escape(part)}(?<=\d)(?!\d)")
    return [model for model in like if whole_number.search(name_key(model).casefold())] or like


def mentioning(text: str) -> Q:
    """Matches the nodes in whose description every word occurs."""
    every_word = Q()
    for word in text.split()[:MAX_SEARCH_WORDS]:
        gpus = Gpu.objects.filter(Q(model__icontains=word) | Q(vendor__icontains=word), node=OuterRef("pk"))
        found = Q(Exists(gpus)) | Q(specification__processor__model__icontains=word)
        for name in SEARCHED:
            found |= Q(**{f"{name}__icontains": word})
        every_word &= found
    return every_word
