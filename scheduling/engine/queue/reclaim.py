"""Taking GPUs back from borrowers, for a task that has more right to them.

A task within its quota plans as if there were no tasks beyond a quota. One within its guarantee plans as if
there were none beyond a guarantee. So a borrower delays either by its grace period, and no more.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from scheduling.engine.fleet import Allocation
from scheduling.engine.queue.borrowing import Holdings
from scheduling.engine.queue.capacity import Assignments, Capacity
from scheduling.engine.queue.reserved import in_the_way
from scheduling.engine.queue.snapshot import Group, PendingTask
from scheduling.engine.resources import NO_DEVICES, Devices, combined, union

Threshold = Callable[[Group], float]


def unlimited(group: Group) -> float:
    return inf


def lent_from(group: Group) -> float:
    """Without a ceiling nothing was lent, even if a lowered quota is exceeded."""
    return inf if group.ceiling_gpus is None else group.quota_gpus or 0


def guarantee(group: Group) -> float:
    return group.guaranteed_gpus


class Cleared(NamedTuple):
    """The fleet without the tasks that are leaving, or are beyond some threshold."""

    capacity: Capacity
    absent: list[Allocation]
    gone_by: float  # if all were told now


class Preemption(NamedTuple):
    assignments: Assignments
    start: float
    borrowers: list[int]  # that must be told to leave


class Reclaim:
    """`departing` occupy GPUs for a moment after their allocations have ended."""

    def __init__(self, holdings: Holdings, capacity: Capacity, departing: Sequence[Allocation]) -> None:
        self.holdings, self.capacity, self.departing, self.now = holdings, capacity, departing, capacity.now
        self._cleared: dict[Threshold, Cleared] = {}

    def room(self, threshold: Threshold = lent_from) -> Capacity:
        """The capacity as if the borrowers beyond a threshold had left."""
        return self._without(threshold).capacity if self.holdings.has_borrowing else self.capacity

    def plan(self, task: PendingTask, over_ceiling: float) -> Preemption | None:
        """Room from tasks that are leaving anyway, or else beyond a quota, or else beyond a guarantee.

        At least `over_ceiling` GPUs must come from the task's own group.
        """
        thresholds: list[Threshold] = [unlimited, lent_from]
        if self.holdings.is_guaranteed(task):
            thresholds.append(guarantee)
        for threshold in thresholds:
            capacity, absent, gone_by = self._without(threshold)
            if not (absent or over_ceiling > 0) or not capacity.fit(task):
                continue
            if found := capacity.fit(replace(task, limit_s=task.limit_s + gone_by - self.now)):
                evicted = self._in_the_way(found, capacity, absent) - self.holdings.leaving
                if (own := self._own(task, over_ceiling, evicted)) is not None:
                    return Preemption(found, gone_by, sorted(evicted | own))
        return None

    def evict(self, preemption: Preemption, task: PendingTask) -> None:
        if sum(map(self.holdings.gpus_of, preemption.borrowers)) > task.gpus:
            # Plan afresh, so that the next task takes the surplus before it evicts anyone else.
            self._cleared.clear()
            self.capacity.views.clear()
        for each in preemption.borrowers:
            self.holdings.evict(each)

    def _in_the_way(self, found: Assignments, capacity: Capacity, absent: list[Allocation]) -> set[int]:
        evicted = set()
        for wanted in combined(found):
            left = capacity.idle_on(wanted.node)
            for each in found:
                left = left.minus(each) if each.node == wanted.node else left
            there = [
                each for each in absent if each.node == wanted.node and each.holder in self.holdings.evictable
            ]
            there.sort(key=lambda each: (each.holder in self.holdings.leaving, each.start))
            evicted |= {each.holder for each in in_the_way(wanted, left, there)}
        return evicted

    def _own(self, task: PendingTask, gpus: float, evicted: set[int]) -> set[int] | None:
        """The group's newest preemptible tasks, until this many of its GPUs are on their way back."""
        holdings, more = self.holdings, set[int]()
        if gpus <= 0:
            return more
        own = [key for key, (first, *_) in holdings.evictable.items() if first.group == task.group]
        going = evicted | holdings.leaving
        for key in sorted(own, key=lambda key: (key not in going, -holdings.evictable[key][0].start, -key)):
            if gpus > 0 and holdings.gpus_of(key):
                gpus -= holdings.gpus_of(key)
                more.add(key)
        return more - going if gpus <= 0 else None

    def _without(self, threshold: Threshold) -> Cleared:
        if threshold not in self._cleared:
            by_task, avoid = self.holdings.evictable, defaultdict[int, Devices](lambda: NO_DEVICES)
            staying = [each for key in self.holdings.beyond(threshold) for each in by_task[key]]
            absent = [*staying, *(each for key in self.holdings.leaving for each in by_task[key])]
            absent = [each for each in absent if each.parent is None]
            for each in staying:
                avoid[each.node] = union(avoid[each.node], each.devices)
            gone_by = max((each.end_if_evicted(self.now) for each in absent), default=self.now)
            absent += self.departing
            capacity = self.capacity.without(absent, dict(avoid)) if absent else self.capacity
            self._cleared[threshold] = Cleared(capacity, absent, gone_by)
        return self._cleared[threshold]
