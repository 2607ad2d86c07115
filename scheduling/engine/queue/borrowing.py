"""Guaranteed GPUs, and tasks that hold more than is their group's by right.

    0 ── guarantee ── quota ── ceiling      what a group holds

Only preemptible tasks go past the quota, or use GPUs that are guaranteed to others. A group's newest
preemptible tasks are the ones that count as beyond a threshold, so nothing about a loan is stored.
What cannot be evicted is called firm.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import inf

from hardware.phrases import Phrase
from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.queue.snapshot import Group, PendingTask, Snapshot
from scheduling.engine.resources import gpus_of


def check_terms(group: Group) -> tuple[str, str] | None:
    """Which of a group's guarantee, quota and ceiling is out of order, and why."""
    quota, ceiling = group.quota_gpus, group.ceiling_gpus
    if quota is not None and group.guaranteed_gpus > quota:
        return "guarantee", Phrase(
            "The guarantee cannot be more than the quota of {quota:,.0f}.", quota=quota
        )
    if ceiling is not None and quota is None:
        return "ceiling", Phrase("A ceiling is for borrowing beyond a quota, so it needs one.")
    if ceiling is not None and quota is not None and ceiling < quota:
        return "ceiling", Phrase(
            "The ceiling includes the quota, so it cannot be less than {quota:,.0f}.", quota=quota
        )
    return None


def most_gpus(group: Group, preemptible: bool) -> float:
    """The most that the group may hold with tasks of this kind."""
    most = group.ceiling_gpus if preemptible and group.ceiling_gpus is not None else group.quota_gpus
    return inf if most is None else most


class Holdings:
    """What each group holds now on nodes that we schedule, with what this cycle has granted."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.groups, self.fleet, self.now = snapshot.groups, snapshot.fleet, snapshot.now
        self.guarantees = {key: g.guaranteed_gpus for key, g in self.groups.items() if g.guaranteed_gpus}
        has_ceilings = any(group.ceiling_gpus is not None for group in self.groups.values())
        self.has_borrowing = bool(self.guarantees) or has_ceilings
        self.held = defaultdict[int | None, float](int)  # without those that are leaving
        self.firm: dict[int | None, list[tuple[float, float]]] = defaultdict(list)  # each end, and its GPUs
        self.firm_gpus = defaultdict[int | None, float](int)
        self.evictable: dict[int, list[Allocation]] = defaultdict(list)  # by task
        self.awaited = defaultdict[int, float](int)  # by guaranteed tasks with a backfill reservation
        self.leaving: set[int] = set()
        self.kept: tuple[PendingTask, float] | None = None  # a task that guarantees hold back, and its start
        for each in snapshot.allocations if self.has_borrowing else ():
            if each.start <= self.now and each.node in self.fleet.own_nodes:
                self._count(each)

    def _count(self, each: Allocation) -> None:
        if each.kind is Kind.TASK and each.preemptible and each.group is not None:
            self.evictable[each.holder].append(each)
            if each.is_leaving(self.now):
                self.leaving.add(each.holder)
                return
        elif each.parent is None:
            self._hold_firm(each.group, each.end, gpus_of(each))
        self.held[each.group] += gpus_of(each)

    def _hold_firm(self, group: int | None, end: float, gpus: float) -> None:
        self.firm[group].append((end, gpus))
        self.firm_gpus[group] += gpus

    def charge(self, task: PendingTask, end: float) -> None:
        if self.has_borrowing:
            self.held[task.group] += task.gpus
            if not task.preemptible:
                self._hold_firm(task.group, end, task.gpus)
            if self.kept and self.kept[0].id == task.id:
                self.kept = None

    def gpus_of(self, task: int) -> float:
        return sum(map(gpus_of, self.evictable[task]))

    def evict(self, task: int) -> None:
        self.leaving.add(task)
        self.held[self.evictable[task][0].group] -= self.gpus_of(task)

    def is_guaranteed(self, task: PendingTask) -> bool:
        taken = self.held[task.group] + self.awaited[task.group]
        return 0 < task.gpus <= self.guarantees.get(task.group, 0) - taken

    def is_past_quota(self, group: int) -> bool:
        return self.held[group] > most_gpus(self.groups[group], preemptible=False)

    def on_own_nodes(self, task: PendingTask) -> PendingTask | None:
        """The task without the pools that another scheduler runs, unless that leaves none."""
        asked, nodes = task.requirements.pools, self.fleet.pools
        pools = tuple(pool for pool in asked if nodes.get(pool) and not nodes[pool][0].is_delegated)
        if pools and pools != asked:
            return replace(task, requirements=task.requirements._replace(pools=pools))
        return task if pools else None

    def beyond(self, threshold: Callable[[Group], float]) -> list[int]:
        """The preemptible tasks that take their groups past a threshold, newest first."""
        held, found = self.held.copy(), []
        for key in sorted(self.evictable, key=lambda key: (-self.evictable[key][0].start, -key)):
            group, gpus = self.evictable[key][0].group, self.gpus_of(key)
            if key in self.leaving or not gpus or group is None:
                continue
            if held[group] > threshold(self.groups[group]):
                held[group] -= gpus
                found.append(key)
        return found

    # A task that cannot be evicted must leave every other group its guarantee.

    def _is_bound(self, task: PendingTask) -> bool:
        if not self.guarantees or task.preemptible or not task.gpus:
            return False
        return self.on_own_nodes(task) is not None

    def _fits(self, firm_gpus: dict[int | None, float], *tasks: PendingTask) -> bool:
        after = defaultdict[int | None, float](int, firm_gpus)
        for task in tasks:
            after[task.group] += task.gpus
        if all(after[task.group] <= self.guarantees.get(task.group, 0) for task in tasks):
            return True
        unused = sum(max(0, gpus - after[key]) for key, gpus in self.guarantees.items())
        return sum(after.values()) + unused <= self.fleet.own_gpus

    def could_ever_start(self, task: PendingTask) -> bool:
        return not self._is_bound(task) or self._fits({}, task)

    def leaves_guarantees(self, task: PendingTask) -> bool:
        if not self._is_bound(task):
            return True
        if not self._fits(self.firm_gpus, task):
            return False
        keeper, since = self.kept or (task, inf)
        if keeper.id == task.id or self.now + task.limit_s <= since:
            return True
        return self._fits(self._firm_at(since), keeper, task)

    def _firm_at(self, moment: float) -> dict[int | None, float]:
        return {key: sum(gpus for end, gpus in ends if end > moment) for key, ends in self.firm.items()}

    def keep_room(self, task: PendingTask) -> float:
        """When enough will have ended for the task to leave the guarantees. Others must then leave it room.

        Otherwise small tasks would take the GPUs that are not guaranteed as they come free, for ever.
        """
        if not self._is_bound(task) or self._fits(self.firm_gpus, task):
            return self.now
        *ends, last = sorted({end for each in self.firm.values() for end, _ in each})
        start = [*ends, last][bisect_left(ends, True, key=lambda end: self._fits(self._firm_at(end), task))]
        self.kept = self.kept or (task, start)
        return start
