"""How many of a node set's GPUs will be taken, in five-minute slots from now on.

GPUs are counted, not placed: the queue places a task when its planned time comes. Other tasks count for
their predicted run times, which are their limits until their owners have a history. Quotas go by limits.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardware.grid.series import Floats
from scheduling.engine import timeline
from scheduling.engine.carbon.quotas import QuotaForecast
from scheduling.engine.carbon.windows import Window
from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.matching import Candidate
from scheduling.engine.queue import PendingTask, Snapshot
from scheduling.engine.queue.capacity import top_level
from scheduling.engine.queue.node_sets import NodeSet
from scheduling.engine.resources import Devices, common, count, devices_of, gpus_of, union

SLOT_S = 300
REMAINING_PER_AGE = 3  # without a prediction, a running task is expected to run three times its age more

Use = tuple[float, float, float]  # from, until, GPUs


class PlannedRun(NamedTuple):
    """The room that a plan expects to take."""

    task: PendingTask
    nodes: NodeSet
    windows: tuple[Window, ...]


class Load:
    """The snapshot's allocations, then the plans, then its pending tasks as their quotas let them start."""

    def __init__(self, snapshot: Snapshot, until: float, plans: Iterable[PlannedRun]) -> None:
        self.origin = snapshot.now // SLOT_S * SLOT_S
        self.slots = ceil((until - self.origin) / SLOT_S) + 2
        self.edges = self.origin + SLOT_S * np.arange(self.slots + 1.0)
        self.quotas = QuotaForecast(snapshot, until)
        self._timelines = timeline.by_node(snapshot.fleet.index_of, top_level(snapshot))
        self._planned: dict[NodeSet, list[Use]] = defaultdict(list)
        self._queued: dict[NodeSet, list[Use]] = defaultdict(list)
        self._taken: dict[NodeSet, Floats] = {}
        self._unplanned: dict[NodeSet, Floats] = {}
        self._shares: dict[tuple[NodeSet, NodeSet], float] = {}
        for each in plans:
            self.book(each)
        for task in snapshot.pending:
            if task.reservation is None and (start := self.quotas.join_queue(task)) is not None:
                for nodes in snapshot.fleet.node_sets(task)[:1]:
                    self._queued[nodes].append((start, start + task.expected_s, task.gpus))

    def taken(self, nodes: NodeSet) -> Floats:
        if nodes not in self._taken:
            held: list[Use] = [
                (each.start, min(each.end, each.likely_end), gpus_of(each, _suitable(candidate)))
                for candidate in nodes.candidates.values()
                for each in self._timelines[candidate.node.id]
            ]
            unplanned = _carried_over(self._total([*held, *self._in(nodes, self._queued)]), nodes.gpus)
            self._unplanned[nodes] = unplanned
            self._taken[nodes] = unplanned + self._total(list(self._in(nodes, self._planned)))
        return self._taken[nodes]

    def full(self, task: PendingTask, nodes: NodeSet, max_taken: float, slots: int) -> NDArray[np.bool_]:
        """The slots in which more than `max_taken` GPUs are taken, or the task has no quota left.

        Other plans do not count against a resumable task, which outbids them or is outbid: see `prices`.
        """
        if not task.gpus:
            return np.zeros(slots, bool)
        taken = self.taken(nodes)
        counted = taken if task.least_run_s is None else self._unplanned[nodes]
        return (counted[:slots] > max_taken + 1e-6) | self.quotas.barred(task, self.edges[: slots + 1])

    def book(self, run: PlannedRun, sign: int = 1) -> None:
        """With a sign of -1, give the room back."""
        for start, end in run.windows:
            self.quotas.book(run.task, start, end, sign)
            until = end if run.task.least_run_s else start + run.task.expected_s
            self.take(run.nodes, start, until, sign * run.task.gpus)

    def take(self, nodes: NodeSet, start: float, end: float, gpus: float) -> None:
        self._planned[nodes].append((start, end, gpus))
        for other, taken in self._taken.items():
            if share := self._share(nodes, other):
                taken[self.span(start, end)] += gpus * share

    def span(self, start: float, end: float) -> slice:
        return slice(max(0, int((start - self.origin) // SLOT_S)), max(0, ceil((end - self.origin) / SLOT_S)))

    def _in(self, nodes: NodeSet, spans: dict[NodeSet, list[Use]]) -> Iterator[Use]:
        for other, theirs in spans.items():
            if share := self._share(other, nodes):
                yield from ((start, end, gpus * share) for start, end, gpus in theirs)

    def _total(self, spans: list[Use]) -> Floats:
        starts, ends, gpus = np.array(spans, float).reshape(-1, 3).T
        first = np.clip((starts - self.origin) // SLOT_S, 0, self.slots).astype(int)
        after = np.clip(np.ceil((ends - self.origin) / SLOT_S), 0, self.slots).astype(int)
        changes = np.bincount(first, gpus, self.slots + 1) - np.bincount(after, gpus, self.slots + 1)
        return changes.cumsum(dtype=float)[:-1].round(6)

    def _share(self, booked: NodeSet, nodes: NodeSet) -> float:
        """Node sets overlap. Work booked in one is taken to spread evenly over its GPUs."""
        if (booked, nodes) not in self._shares:
            ours, theirs = booked.candidates, nodes.candidates
            both = (common(_suitable(ours[at]), _suitable(theirs[at])) for at in ours.keys() & theirs.keys())
            devices = sum(count(_suitable(each)) for each in ours.values())
            self._shares[booked, nodes] = sum(map(count, both)) / max(1, devices)
        return self._shares[booked, nodes]


def _suitable(candidate: Candidate) -> Devices:
    """The whole GPUs and the MIG slices that suit."""
    slices = candidate.partly_free
    return union(candidate.devices, devices_of(dict(slices))) if slices else candidate.devices


def _carried_over(wanted: Floats, size: float) -> Floats:
    """Demand beyond a node set's size does not vanish: it fills the slots that follow."""
    excess = (wanted - size).cumsum()
    backlog = excess - np.minimum(0, np.minimum.accumulate(excess))
    return wanted - np.diff(backlog, prepend=0)


def _committed_end(running: Allocation, now: float) -> float:
    """When a running task will end: as its owner's earlier tasks predict, or else judging by its age."""
    is_predicted = running.likely_end < running.end - 1
    return running.likely_end if is_predicted else now + REMAINING_PER_AGE * (now - running.start)


def committed(snapshot: Snapshot) -> Snapshot:
    """The snapshot with only reservations, maintenance, and running tasks until their expected ends.

    A time limit says little of how long a task runs, so limits alone never cancel a plan.
    """
    now = snapshot.now
    ends = {
        (each.start, each.end): min(each.end, _committed_end(each, now))
        for each in snapshot.allocations
        if each.kind is Kind.TASK
    }
    allocations = [
        replace(each, end=ends[each.start, each.end]) if each.kind is Kind.TASK else each
        for each in snapshot.allocations
    ]
    groups = {
        key: group._replace(spans=[span._replace(end=ends.get(span[:2], span.end)) for span in group.spans])
        for key, group in snapshot.groups.items()
    }
    return replace(snapshot, allocations=allocations, pending=(), groups=groups)
