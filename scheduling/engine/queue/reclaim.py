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

Mark = Callable[[Group], float]


def no_mark(group: Group) -> float:
    return inf


def lent_from(group: Group) -> float:
    """Without a ceiling nothing was lent, even if a lowered quota is exceeded."""
    return inf if group.ceiling_gpus is None else group.quota_gpus or 0


def guarantee(group: Group) -> float:
    return group.guaranteed_gpus


class Cleared(NamedTuple):
    """The fleet without the tasks that are leaving, or are beyond some mark."""

    capacity: Capacity
    absent: list[Allocation]
    gone_by: float  # if all were told now


class Claim(NamedTuple):
    assignments: Assignments
    start: float
    borrowers: list[int]  # that must be told to leave


class Reclaim:
    """`departing` occupy GPUs for a moment after their allocations have ended."""

    def __init__(self, holdings: Holdings, capacity: Capacity, departing: Sequence[Allocation]) -> None:
        self.holdings, self.capacity, self.departing, self.now = holdings, capacity, departing, capacity.now
        self._cleared: dict[Mark, Cleared] = {}

    def room(self, mark: Mark = lent_from) -> Capacity:
        return self._without(mark).capacity if self.holdings.is_used else self.capacity

    def claim(self, task: PendingTask, over_ceiling: float) -> Claim | None:
        """The fewest kinds of borrower are disturbed. `over_ceiling` GPUs must be its own group's."""
        for mark in (no_mark, lent_from, *[guarantee] * self.holdings.is_guaranteed(task)):
            capacity, absent, gone_by = self._without(mark)
            if not (absent or over_ceiling > 0) or not capacity.fit(task):
                continue
            if found := capacity.fit(replace(task, limit_s=task.limit_s + gone_by - self.now)):
                told = self._in_the_way(found, capacity, absent) - self.holdings.leaving
                if (own := self._own(task, over_ceiling, told)) is not None:
                    return Claim(found, gone_by, sorted(told | own))
        return None

    def evict(self, claim: Claim, task: PendingTask) -> None:
        if sum(map(self.holdings.gpus_of, claim.borrowers)) > task.gpus:  # the next task should take the rest
            self._cleared.clear()
            self.capacity.views.clear()
        for each in claim.borrowers:
            self.holdings.evict(each)

    def _in_the_way(self, found: Assignments, capacity: Capacity, absent: list[Allocation]) -> set[int]:
        told = set()
        for wanted in combined(found):
            left = capacity.idle_on(wanted.node)
            for each in found:
                left = left.minus(each) if each.node == wanted.node else left
            there = [
                each for each in absent if each.node == wanted.node and each.holder in self.holdings.loose
            ]
            there.sort(key=lambda each: (each.holder in self.holdings.leaving, each.start))
            told |= {each.holder for each in in_the_way(wanted, left, there)}
        return told

    def _own(self, task: PendingTask, gpus: float, told: set[int]) -> set[int] | None:
        """The group's newest preemptible tasks, until this many of its GPUs are on their way back."""
        holdings, more = self.holdings, set[int]()
        if gpus <= 0:
            return more
        own = [key for key, (first, *_) in holdings.loose.items() if first.group == task.group]
        going = told | holdings.leaving
        for key in sorted(own, key=lambda key: (key not in going, -holdings.loose[key][0].start, -key)):
            if gpus > 0 and holdings.gpus_of(key):
                gpus -= holdings.gpus_of(key)
                more.add(key)
        return more - going if gpus <= 0 else None

    def _without(self, mark: Mark) -> Cleared:
        if mark not in self._cleared:
            loose, avoid = self.holdings.loose, defaultdict[int, Devices](lambda: NO_DEVICES)
            staying = [each for key in self.holdings.beyond(mark) for each in loose[key]]
            absent = [*staying, *(each for key in self.holdings.leaving for each in loose[key])]
            absent = [each for each in absent if each.parent is None]
            for each in staying:
                avoid[each.node] = union(avoid[each.node], each.devices)
            gone_by = max((each.end_if_evicted(self.now) for each in absent), default=self.now)
            absent += self.departing
            capacity = self.capacity.without(absent, dict(avoid)) if absent else self.capacity
            self._cleared[mark] = Cleared(capacity, absent, gone_by)
        return self._cleared[mark]
