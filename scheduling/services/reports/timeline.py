"""Who holds or wants which GPUs over a period, for drawing. The number of queries is fixed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q, Sum, Value
from django.db.models.functions import Coalesce

from hardware.models import Gpu, Node, Pool
from scheduling.core import snapshots
from scheduling.core.bulk import Seconds
from scheduling.core.snapshots import moment
from scheduling.engine.fleet import Kind
from scheduling.engine.parts import is_part
from scheduling.engine.resources import Devices, devices_of
from scheduling.models import Allocation, Reservation, ReservationState
from scheduling.models.reservation import UNDECIDED

MAX_TASK_ALLOCATIONS = 1500
MAX_REQUESTS = 1000

# The columns of an allocation that give an entry its state, name, owner and GPUs.
DESCRIPTIONS: dict[Kind, tuple[Any, ...]] = {
    Kind.MAINTENANCE: ("kind", "maintenance__reason", Value(""), "gpus"),
    Kind.RESERVATION: (
        "reservation__state",
        "reservation__project__name",
        "reservation__owner__username",
        "reservation__gpus",
    ),
    Kind.TASK: ("task__state", "task__name", "task__owner__username", "task__gpus"),
}


class GpuRow(NamedTuple):
    number: int  # its index on the node
    model: str
    in_service: bool
    begins_board: bool = True  # a board of MIG slices has a row for each


@dataclass(slots=True, eq=False)
class Placement:
    """An entry's GPUs on one node."""

    node: int
    devices: Devices
    share: float = 1  # less if it has only part of one GPU's row


@dataclass(slots=True)
class Entry:
    """A reservation, a task or a maintenance window. Anyone signed in may read all of this."""

    kind: Kind
    id: int
    state: str
    name: str  # a reservation's project, a task's name, or the reason for maintenance
    owner: str
    gpus: float
    start: datetime
    end: datetime
    host: int | None = None  # the reservation that a task lies in
    placements: list[Placement] = field(default_factory=list)

    def overlaps(self, other: "Entry") -> bool:
        return self.start < other.end and other.start < self.end


class Held(NamedTuple):
    entries: list[Entry]
    lacks_tasks: bool  # there were too many, so those that ended first are left out


def node_ids(pool: Pool, text: str = "") -> list[int]:
    """In the order that people count them: gpu-2 comes before gpu-10."""
    rows = pool.nodes.exclude(state=Node.State.RETIRED)
    if text:
        of_model = Gpu.objects.filter(model__icontains=text).values("node")
        rows = rows.filter(Q(name__icontains=text) | Q(pk__in=of_model))
    names = dict(rows.values_list("id", "name"))
    return sorted(
        names, key=lambda pk: re.sub(r"\d+", lambda digits: digits[0].zfill(12), names[pk].casefold())
    )


def gpu_rows(nodes: Collection[int]) -> dict[int, list[GpuRow]]:
    """By node, with the slices of one board together."""
    found = defaultdict(list)
    gpus = Gpu.objects.filter(node__in=nodes).order_by("node_id", Coalesce("board", "index"), "index")
    columns = ("node", "index", "model", "in_service", "board")
    for node, index, model, in_service, board in gpus.values_list(*columns):
        found[node].append(GpuRow(index, model, in_service, board in (None, index)))
    return found


def held(nodes: Collection[int], start: datetime, end: datetime) -> Held:
    rows = Allocation.objects.filter(node__in=nodes).overlapping(start, end).order_by("-end")

    def of_kind(kind: Kind) -> snapshots.Rows:
        period = (Seconds("start"), Seconds("end"))
        placement = ("node", "gpu_mask", "gpus", "parent__reservation")
        return rows.filter(kind=kind.value).values_list(*placement, kind.value, *period, *DESCRIPTIONS[kind])

    tasks = list(of_kind(Kind.TASK)[:MAX_TASK_ALLOCATIONS])
    entries = [
        *_entries(Kind.MAINTENANCE, of_kind(Kind.MAINTENANCE)),
        *_with_gpus_held(_entries(Kind.RESERVATION, of_kind(Kind.RESERVATION))),
        *_entries(Kind.TASK, tasks),
    ]
    _fill_slices(entries)
    return Held(entries, len(tasks) == MAX_TASK_ALLOCATIONS)


def _entries(kind: Kind, allocations: Iterable[Any]) -> list[Entry]:
    """A holder's allocations over one period make one entry."""
    entries: dict[tuple[int, float, float], Entry] = {}
    for node, devices, amount, host, pk, start, end, state, name, owner, gpus in allocations:
        if (key := (pk, start, end)) not in entries:
            entries[key] = Entry(kind, pk, state, name, owner, gpus, moment(start), moment(end), host)
        entries[key].placements.append(_placement(node, devices, amount))
    return list(entries.values())


def _with_gpus_held(reservations: list[Entry]) -> list[Entry]:
    """Once it has started, a reservation may hold other GPUs than it booked, on all nodes together."""
    started = {each.id for each in reservations if each.state != ReservationState.APPROVED}
    periods = Allocation.objects.filter(reservation__in=started).values_list("reservation", "start", "end")
    gpus = {(pk, start, end): total for pk, start, end, total in periods.annotate(Sum("gpus"))}
    for each in reservations:
        each.gpus = gpus.get((each.id, each.start, each.end), each.gpus)
    return reservations


def requested(
    pool: str, nodes: Collection[int], start: datetime, end: datetime, *, closed: bool
) -> list[Entry]:
    """Requests that hold nothing, oldest first, each with its tentative placement on these nodes."""
    rows = Reservation.objects.filter(pool=pool, start__lt=end, end__gt=start, started_at=None)
    rows = rows.exclude(state=ReservationState.APPROVED) if closed else rows.filter(state__in=UNDECIDED)
    columns = ("id", "state", "project__name", "owner__username", "gpus", "start", "end")
    entries = []
    for tentative, *values in rows.order_by("id").values_list("tentative_placement", *columns)[:MAX_REQUESTS]:
        entry = Entry(Kind.RESERVATION, *values)
        entry.placements = [_placement(node, gpus, entry.gpus) for node, gpus in tentative if node in nodes]
        if entry.placements or not tentative:
            entries.append(entry)
    _fill_slices(entries)
    return entries


def _placement(node: int, devices: Devices, gpus: float) -> Placement:
    return Placement(node, devices, gpus if is_part(gpus) else 1)


def _fill_slices(entries: list[Entry]) -> None:
    """A MIG slice is part of a GPU, but has a row of its own, so whoever holds the slice fills that row."""
    parts = [each for entry in entries for each in entry.placements if each.share < 1]
    rows = Gpu.objects.filter(node__in={each.node for each in parts}).exclude(board=None)
    slices = {(node, devices_of([index])) for node, index in rows.values_list("node", "index")}
    for each in parts:
        if (each.node, each.devices) in slices:
            each.share = 1
