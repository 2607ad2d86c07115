"""The queue played forward with no arrivals: the real cycle, at each moment when something ends or begins."""

import heapq
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from math import inf

from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.queue.cycle import Cycle
from scheduling.engine.queue.decisions import Start
from scheduling.engine.queue.reserved import BLOCKED_FOR_S
from scheduling.engine.queue.shares import holding_more
from scheduling.engine.queue.snapshot import PendingTask, Snapshot, Span
from scheduling.engine.resources import gpus_of


class Playback:
    """Begins where a cycle has decided, with these of its waiting tasks. It changes nothing of the cycle.

    If `likely`, tasks end when they are likely to, and otherwise at their limits.
    """

    def __init__(self, cycle: Cycle, tasks: Iterable[PendingTask], *, likely: bool) -> None:
        self.first, self.policy, self.now, self.likely = cycle.snapshot, cycle.policy, cycle.now, likely
        self.pending = {task.id: task for task in tasks}
        self.pending |= {task.id: task for task in self.first.pending if task.id in cycle.started}
        queued = {task.group for task in self.pending.values() if task.reservation is None}
        self.groups = {key: self.first.groups[key] for key in {*self.first.groups, *queued}}
        self.groups |= {key: g._replace(as_of=self.now) for key, g in self.groups.items() if g.as_of is None}
        self.reservations = {
            key: each._replace(running=True) for key, each in self.first.reservations.items()
        }
        self.parents = cycle.interiors.of_reservation
        self.periods = {
            key: (min(each.start for each in self.parents[key]), max(each.end for each in self.parents[key]))
            for key in {task.reservation for task in self.pending.values() if task.reservation is not None}
        }
        self.order = count()  # breaks ties in `held`, which is a heap by the time of release
        self.held = sorted((self.release_of(each), next(self.order), each) for each in self.first.allocations)
        self.upcoming = [each for each in self.first.allocations if each.start > self.now]
        self.upcoming.sort(key=lambda each: -each.start)
        self.moments = sorted(self._other_moments(), reverse=True)
        self.starts: dict[int, float] = {}
        self._follow(cycle)

    def _other_moments(self) -> set[float]:
        moments = {task.not_before or -inf for task in self.pending.values()}
        moments |= {span.end for group in self.groups.values() for span in group.spans}
        if self.first.blocked or self.first.max_starts is not None:
            moments.add(self.now + BLOCKED_FOR_S)
        return {moment for moment in moments if moment > self.now}

    def run_s(self, task: PendingTask) -> float:
        return task.likely_s if self.likely else task.limit_s

    def release_of(self, allocation: Allocation) -> float:
        return min(allocation.end, allocation.likely_end) if self.likely else allocation.end

    def may_start_from(self, task: PendingTask) -> float:
        return (task.not_before or -inf) if task.reservation is None else self.periods[task.reservation][0]

    @property
    def size(self) -> int:
        """What the work of one step grows with."""
        return len(self.first.fleet.nodes) + len(self.groups) + len(self.held) + len(self.pending)

    def step(self) -> bool:
        """Run the next cycle. False if nothing more will happen."""
        moment = min(
            self.held[0][0] if self.held else inf,
            self.upcoming[-1].start if self.upcoming else inf,
            self.moments[-1] if self.moments else inf,
        )
        if moment == inf or not self.pending:
            return False
        if all(self.may_start_from(task) > moment for task in self.pending.values()):
            moment = min(map(self.may_start_from, self.pending.values()))
        self._advance(moment)
        cycle = Cycle(self.snapshot(), self.policy, earlier=self.cycle)
        cycle.decide()
        self._follow(cycle)
        return True

    def snapshot(self) -> Snapshot:
        return replace(
            self.first,
            now=self.now,
            allocations=[each for _, _, each in self.held],
            pending=list(self.pending.values()),
            groups=self.groups,
            reservations=self.reservations,
            blocked=self.first.blocked if self.now < self.first.now + BLOCKED_FOR_S else (),
            max_starts=None,
            personal_limits=self.cycle.people.limits,
        )

    def _advance(self, now: float) -> None:
        self.now = now
        while self.upcoming and self.upcoming[-1].start <= now:
            begun = self.upcoming.pop()
            self._count(begun, begun.start, 1)
        while self.held and self.held[0][0] <= now:
            end, _, over = heapq.heappop(self.held)
            self._count(over, end, -1)
            self._count_in_quota(over, end, -1)
        while self.moments and self.moments[-1] <= now:
            self.moments.pop()
        if self.periods:
            self.pending = {
                key: task
                for key, task in self.pending.items()
                if task.reservation is None or now < self.periods[task.reservation][1]
            }

    def _count(self, allocation: Allocation, since: float, sign: int) -> None:
        """Add an allocation to what its group has held from `since`, or take it off."""
        if allocation.group in self.groups:
            amounts = sign * gpus_of(allocation), sign * allocation.cpus
            group = self.groups[allocation.group]
            self.groups[allocation.group] = holding_more(group, self.policy, since, *amounts)

    def _count_in_quota(self, allocation: Allocation, since: float, sign: int) -> None:
        if allocation.group not in self.groups or self.groups[allocation.group].quota_gpus is None:
            return
        group = self.groups[allocation.group]
        change = Span(since, allocation.end, sign * gpus_of(allocation), allocation.preemptible)
        spans = [each for each in (*group.spans, change) if each.end > self.now]
        self.groups[allocation.group] = group._replace(spans=spans)

    def _follow(self, cycle: Cycle) -> None:
        self.cycle = cycle
        for start in cycle.decisions.starts:
            self._begin(self.pending.pop(start.task), start)
        self.pending |= cycle.decisions.with_changed_backfill(self.pending.values(), self.now)
        for key, budgets in cycle.budgets.by_group.items():
            self.groups[key] = self.groups[key]._replace(budgets=budgets)
        if evicted := {each.task for each in cycle.decisions.evictions}:
            self._evict(evicted)

    def _begin(self, task: PendingTask, start: Start) -> None:
        self.starts[task.id] = self.now
        for allocation in start.allocations(task, self.now):
            allocation.limit = self.cycle.people.key_on(task, allocation.node)
            heapq.heappush(self.held, (self.release_of(allocation), next(self.order), allocation))
            self._count(allocation, self.now, 1)
            self._count_in_quota(allocation, self.now, 1)

    def _evict(self, tasks: set[int]) -> None:
        for position, (_, order, each) in enumerate(self.held):
            if each.kind is Kind.TASK and each.holder in tasks:
                cut = replace(each, end=each.end_if_evicted(self.now))
                self._count_in_quota(each, cut.end, -1)
                self.held[position] = (self.release_of(cut), order, cut)
        heapq.heapify(self.held)
