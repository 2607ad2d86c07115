"""Who holds or wants which GPUs over a period, for drawing. The number of queries is fixed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet, Sum, Value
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

MAX_TASK_HOLDS = 1500
MAX_REQUESTS = 1000
HOLD = ("node", "gpu_mask", "gpus", "parent__reservation")
PERIOD = (Seconds("start"), Seconds("end"))


class GpuRow(NamedTuple):
    number: int  # its index on the node
    model: str
    in_service: bool
    begins_board: bool = True  # a board of MIG slices has a row for each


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
    parts: list[tuple[int, Devices]] = field(default_factory=list)  # with node ids
    shares: dict[int, float] = field(default_factory=dict)  # of one GPU, by position in `parts`, if not whole

    @property
    def is_part_of_a_gpu(self) -> bool:
        """Whether it is a reservation of one."""
        return self.kind is Kind.RESERVATION and is_part(self.gpus)

    @property
    def is_inside(self) -> bool:
        return self.host is not None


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


def boards(nodes: Collection[int]) -> dict[int, list[GpuRow]]:
    found = defaultdict(list)
    rows = Gpu.objects.filter(node__in=nodes).values_list("node", "index", "model", "in_service", "board")
    for node, index, model, in_service, board in rows.order_by(
        "node_id", Coalesce("board", "index"), "index"
    ):
        found[node].append(GpuRow(index, model, in_service, board in (None, index)))
    return found


def held(nodes: Collection[int], start: datetime, end: datetime) -> Held:
    asked = list(nodes), start, end
    window = ("kind", "maintenance__reason", Value(""), "gpus")  # as its state, name, owner and GPUs
    windows = _on(Kind.MAINTENANCE, *asked).values_list(*HOLD, "maintenance", *PERIOD, *window)
    tasks = list(_with_holder(_on(Kind.TASK, *asked), "task", "name")[:MAX_TASK_HOLDS])
    entries = [
        *_entries(Kind.MAINTENANCE, windows),
        *_entries(Kind.RESERVATION, _reservation_holds(*asked)),
        *_entries(Kind.TASK, tasks),
    ]
    return Held(_filling_slices(entries), len(tasks) == MAX_TASK_HOLDS)


def _on(kind: Kind, nodes: Sequence[int], start: datetime, end: datetime) -> QuerySet[Allocation]:
    return Allocation.objects.filter(kind=kind.value, node__in=nodes).overlapping(start, end).order_by("-end")


def _with_holder(rows: QuerySet[Allocation], holder: str, name: str) -> snapshots.Rows:
    own = [f"{holder}__{column}" for column in ("state", name, "owner__username", "gpus")]
    return rows.values_list(*HOLD, holder, *PERIOD, *own)


def _reservation_holds(nodes: Sequence[int], start: datetime, end: datetime) -> list[Any]:
    """The last column is the GPUs held on all nodes, which may be fewer than a running one booked."""
    rows = _on(Kind.RESERVATION, nodes, start, end)
    holds = list(_with_holder(rows, "reservation", "project__name"))
    everywhere = Allocation.objects.filter(reservation__in=rows.values("reservation"))
    periods = everywhere.values_list("reservation", *PERIOD)
    gpus = {row[:3]: row[3] for row in periods.annotate(Sum("gpus"))}
    return [(*hold[:-1], gpus.get(hold[4:7], hold[-1])) for hold in holds]


def _entries(kind: Kind, holds: Iterable[Any]) -> list[Entry]:
    """A holder's allocations over one period make one entry."""
    entries: dict[tuple[int, float, float], Entry] = {}
    for node, devices, amount, host, pk, start, end, state, name, owner, gpus in holds:
        if (key := (pk, start, end)) not in entries:
            entries[key] = Entry(kind, pk, state, name, owner, gpus, moment(start), moment(end), host)
        if is_part(amount):
            entries[key].shares[len(entries[key].parts)] = amount
        entries[key].parts.append((node, devices))
    return list(entries.values())


def wanted(pool: str, nodes: Collection[int], start: datetime, end: datetime, *, closed: bool) -> list[Entry]:
    """Requests that hold nothing, oldest first, with the parts of these nodes where they would best go."""
    rows = Reservation.objects.filter(pool=pool, start__lt=end, end__gt=start, started_at=None)
    rows = rows.exclude(state=ReservationState.APPROVED) if closed else rows.filter(state__in=UNDECIDED)
    columns = (
        "tentative_placement",
        "id",
        "state",
        "project__name",
        "owner__username",
        "gpus",
        "start",
        "end",
    )
    entries = []
    for drawn, *values in rows.order_by("id").values_list(*columns)[:MAX_REQUESTS]:
        parts = [(node, devices) for node, devices in drawn if node in nodes]
        if parts or not drawn:
            entries.append(Entry(Kind.RESERVATION, *values, parts=parts))  # type: ignore[misc]
            if parts and entries[-1].is_part_of_a_gpu:
                entries[-1].shares[0] = entries[-1].gpus
    return _filling_slices(entries)


def _filling_slices(entries: list[Entry]) -> list[Entry]:
    """A MIG slice has a row of its own, and whoever holds the slice has all of that."""
    sharing = [each for each in entries if each.shares]
    rows = Gpu.objects.filter(node__in={node for each in sharing for node, _ in each.parts}).exclude(
        board=None
    )
    slices = {(node, devices_of([index])) for node, index in rows.values_list("node", "index")}
    for each in sharing:
        each.shares = {at: share for at, share in each.shares.items() if each.parts[at] not in slices}
    return entries
