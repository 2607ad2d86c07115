"""The recent history of each GPU's utilisation, memory and power.

A row's `sums` maps "index/reservation/task" to a pair for each figure: value × seconds, and seconds. Holders
are kept apart, so that even a coarse step never shows one task what another did.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from statistics import fmean

from django.db.models import F, Max, Min, Q, QuerySet
from django.utils import timezone

from hardware.models import Node
from scheduling.core import bulk
from scheduling.core.snapshots import moment
from scheduling.models import Allocation, GpuHistory, GpuReading, NodeReport, Reservation, Task
from scheduling.models.external import FRESH_FOR
from scheduling.models.reading import KEPT_FOR
from scheduling.services.sync.usage.intervals import Interval

FIGURES = ("utilisation_percent", "memory_used_mib", "watts")
MAX_NODES = 16  # in one answer

Subject = Node | Reservation | Task


@dataclass
class GpuSeries:
    node: int
    node_name: str
    index: int
    means: dict[str, list[float | None]]  # by figure, one for each step; None where nothing was read


@dataclass
class History:
    step_s: int
    steps_s: list[int] = field(default_factory=list)  # those worth offering; none if nothing is kept
    times: list[datetime] = field(default_factory=list)  # each step's start, and then the end of the last
    gpus: list[GpuSeries] = field(default_factory=list)
    present: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(FIGURES))  # mean per GPU
    nodes_left_out: int = 0


def record(node: Node, intervals: Sequence[Interval]) -> None:
    """One read and one write, however many GPUs there are. Only one caller at a time may record a node."""
    if not intervals:
        return
    since = min(each.start for each in intervals).replace(microsecond=0)
    touched = reduce(or_, (Q(step_s=s, start__gt=since - timedelta(seconds=s)) for s in KEPT_FOR))
    rows = {(row.step_s, row.start): row.sums for row in node.gpu_history.filter(touched)}
    for each in intervals:
        key = "/".join(str(part or 0) for part in (each.reading.index, *each.holder))
        values = [getattr(each.reading, name) for name in FIGURES]
        start, end = int(each.start.timestamp()), int(each.end.timestamp())
        for step_s in KEPT_FOR:
            for first in range(start - start % step_s, end, step_s):
                seconds = min(end, first + step_s) - max(start, first)
                pairs = rows.setdefault((step_s, moment(first)), {}).setdefault(key, [[0, 0] for _ in values])
                for pair, value in zip(pairs, values, strict=True):
                    if value is not None:
                        pair[:] = pair[0] + round(value) * seconds, pair[1] + seconds
    changed = [(node.pk, *key, sums) for key, sums in rows.items()]
    bulk.upsert(GpuHistory, ("node", "step_s", "start", "sums"), changed, ("node", "step_s", "start"))


def expired(step_s: int) -> QuerySet[GpuHistory]:
    cutoff = timezone.now() - KEPT_FOR[step_s] - timedelta(seconds=step_s)
    return GpuHistory.objects.filter(step_s=step_s, start__lte=cutoff)


def of(subject: Subject, step_s: int | None = None) -> History:
    """What is kept of a node's GPUs, or of those that a reservation or a task held, while it held them.

    By default the step is the finest that is kept for all of that work, or since the node's last report.
    """
    now = timezone.now()
    if isinstance(subject, Node):
        start, end, names = now - max(KEPT_FOR.values()), now, {subject.pk: subject.name}
        needed_from = NodeReport.objects.filter(node=subject).values_list("at", flat=True).first()
    else:
        held = subject.allocations.filter(start__lt=now, gpus__gt=0, node__report__isnull=False)
        start, end = held.aggregate(start=Min("start"), end=Max("end")).values()
        names = dict(held.order_by("node__name").values_list("node", "node__name")) if start else {}
        needed_from = start
    if needed_from is None:
        return History(step_s or min(KEPT_FOR))
    end, shown = min(end, now), list(names)[:MAX_NODES]
    default = _finest_since(needed_from, now)
    steps_s = [s for s, kept in KEPT_FOR.items() if now - kept < end and s <= _finest_since(start, now)]
    step_s = step_s or default
    since = max(start, now - KEPT_FOR[step_s])
    rows = GpuHistory.objects.filter(
        node__in=shown, step_s=step_s, start__gt=since - timedelta(seconds=step_s), start__lt=end
    )
    sums = _sums(subject, rows) if since < end else {}
    if not sums:
        return History(step_s, [] if step_s == default else steps_s)
    starts = range(min(at for steps in sums.values() for at in steps), int(end.timestamp()), step_s)
    gpus = [
        GpuSeries(node, names[node], index, _means([sums[node, index].get(at, []) for at in starts]))
        for node, index in sorted(sums, key=lambda gpu: (names[gpu[0]], gpu[1]))
    ]
    times = [*(max(moment(at), since) for at in starts), end]
    return History(step_s, steps_s, times, gpus, _present(subject, shown, now), len(names) - len(shown))


def _finest_since(start: datetime, now: datetime) -> int:
    return next((step_s for step_s, kept in KEPT_FOR.items() if now - kept <= start), max(KEPT_FOR))


def _sums(subject: Subject, rows: QuerySet[GpuHistory]) -> dict[tuple[int, int], dict[int, list]]:
    """The subject's entries, by node and index and then by the start of their step."""
    found: dict[tuple[int, int], dict[int, list]] = defaultdict(lambda: defaultdict(list))
    for node, start, sums in rows.values_list("node", "start", "sums"):
        for key, pairs in sums.items():
            index, reservation, task = map(int, key.split("/"))
            holder = task if isinstance(subject, Task) else reservation
            if isinstance(subject, Node) or subject.pk == holder:
                found[node, index][int(start.timestamp())].append(pairs)
    return found


def _means(steps: Sequence[list]) -> dict[str, list[float | None]]:
    def mean(pairs: list[list[int]]) -> float | None:
        seconds = sum(seconds for _, seconds in pairs)
        return round(sum(total for total, _ in pairs) / seconds, 1) if seconds else None

    return {name: [mean([each[i] for each in step]) for step in steps] for i, name in enumerate(FIGURES)}


def _present(subject: Subject, nodes: list[int], now: datetime) -> dict[str, float | None]:
    readings = list(GpuReading.objects.filter(report__in=nodes, report__at__gte=now - FRESH_FOR))
    if not isinstance(subject, Node):
        held = subject.allocations.at(now).filter(start__lte=F("node__report__at"))
        lent = Allocation.objects.at(now).filter(parent__in=held).in_reservations(borrowed=True)
        own = _devices(held) - _devices(lent)
        readings = [each for each in readings if (each.report_id, each.index) in own]
    return {name: mean_of(getattr(each, name) for each in readings) for name in FIGURES}


def _devices(allocations: Iterable[Allocation]) -> set[tuple[int, int]]:
    return {(each.node_id, index) for each in allocations for index in each.gpu_indices}


def mean_of(values: Iterable[float | None]) -> float | None:
    """Of those that are known."""
    known = [value for value in values if value is not None]
    return round(fmean(known), 1) if known else None
