"""Run a scenario's tasks round its bookings, on a clock that jumps from one event to the next."""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from math import inf
from typing import Protocol

from scheduling.engine.carbon.plans import Plan
from scheduling.engine.fleet import Allocation
from scheduling.engine.queue import (
    Cycle,
    Decisions,
    Fleet,
    Group,
    PendingTask,
    QueuePolicy,
    Snapshot,
    Span,
    Start,
)
from scheduling.engine.queue.packing import Arrivals
from scheduling.engine.queue.shares import holding_more
from scheduling.engine.resources import gpus_of
from scheduling.replay.bookings import Bookings
from scheduling.replay.learning import Estimator, Learning
from scheduling.replay.placements import Placement
from scheduling.replay.resumables import Resumables
from scheduling.replay.scenario import Scenario
from scheduling.replay.submissions import as_submitted

Progress = Callable[[int, int], None]  # how many are done, of how many


class Deferral(Protocol):
    plans: dict[int, Plan]  # by task

    def __call__(
        self, snapshot: Snapshot, resumables: Resumables
    ) -> tuple[Sequence[PendingTask], set[int], float]:
        """Runs before each cycle. Gives the tasks that may start, those to pause, and when to run next."""


class TaskReplay:
    """A task's id is its position in `scenario.tasks`. An `estimator` says what each is told on arrival."""

    def __init__(
        self,
        scenario: Scenario,
        defer: Deferral | None = None,
        policy: QueuePolicy | None = None,
        estimator: Estimator | None = None,
    ) -> None:
        self.scenario, self.defer, self.estimator = scenario, defer, estimator
        self.policy = policy or scenario.policy
        self.learning = Learning([task.owner or task.group for task in scenario.tasks])
        self.untold: set[int] = set()  # the tasks that have come since the last cycle
        self.told: dict[int, float] = {}
        self.fleet = Fleet(scenario.nodes)
        self.names = {node.id: node.name for node in scenario.nodes}
        self.group_ids: dict[str, int] = defaultdict(count().__next__)
        self.arriving = deque(as_submitted(scenario, self.fleet, self.group_ids))
        self.ids = count(1)
        self.bookings = Bookings(scenario, self.ids)
        self.booked: list[tuple[float, int, float]] = []  # when a group's reserved GPUs change, and how
        self.pending: dict[int, PendingTask] = {}
        self.endings: list[tuple[float, int, PendingTask, list[int]]] = []
        self.allocations: dict[int, Allocation] = {}
        self.groups = defaultdict(Group, dict.fromkeys(self.group_ids.values(), Group()))
        self.groups |= {self.group_ids[name]: terms for name, terms in scenario.groups.items()}
        self.evicted: set[int] = set()
        self.cycle: Cycle | None = None  # the latest
        self.placements: list[Placement] = []
        self.resumables = Resumables(scenario)
        self.arrivals = Arrivals()
        self.gives_up_at: dict[int, float] = {}  # for the tasks with a `wait_s` that have yet to start

    def run(self, progress: Progress = lambda done, total: None) -> list[Placement]:
        total, wake = len(self.arriving) + len(self.bookings.arriving), inf
        while (
            self.arriving or self.pending or self.bookings.arriving or self.resumables.running or self.evicted
        ):
            now = min(
                self.arriving[0].submitted if self.arriving else inf,
                self.endings[0][0] if self.endings else inf,
                self.bookings.next_arrival,
                self.booked[0][0] if self.booked else inf,
                wake,
                *self.gives_up_at.values(),
            )
            if now == inf:
                raise RuntimeError(f"{len(self.pending)} tasks are left waiting on an empty fleet.")
            self.end_what_is_over(now)
            self.follow_bookings(now)
            self.admit_arrivals(now)
            wake = self.plan(now) if self.pending or self.resumables.running else inf
            wake = now if self.give_up(now) and self.pending else wake  # room may have been kept for one
            progress(total - len(self.arriving) - len(self.pending) - len(self.bookings.arriving), total)
        return self.placements

    def end_what_is_over(self, now: float) -> None:
        while self.endings and self.endings[0][0] <= now:
            end, _, task, keys = heapq.heappop(self.endings)
            self.hold_more(task.group, end, -task.gpus, -task.cpus)
            self.learning.end(task, end, evicted=task.id in self.evicted)
            for key in keys:
                del self.allocations[key]
            if paused := self.resumables.end(task.id, end):
                self.pending[task.id] = paused
            elif task.id in self.evicted and task.least_run_s is None:  # it begins again
                self.pending[task.id] = replace(task, backfill_since=None)
            self.evicted.discard(task.id)

    def follow_bookings(self, now: float) -> None:
        """Reservations count towards their group's share while they run."""
        while self.bookings.next_arrival <= now:
            if request := self.bookings.decide_next(self.allocations.values()):
                group = self.group_ids[self.scenario.requests[request.id].group]
                heapq.heappush(self.booked, (request.start, group, request.gpus))
                heapq.heappush(self.booked, (request.end, group, -request.gpus))
        while self.booked and self.booked[0][0] <= now:
            _, group, gpus = heapq.heappop(self.booked)
            self.hold_more(group, now, gpus)

    def hold_more(self, group: int, since: float, gpus: float, cpus: int = 0) -> None:
        self.groups[group] = holding_more(self.groups[group], self.policy, since, gpus, cpus)

    def admit_arrivals(self, now: float) -> None:
        while self.arriving and self.arriving[0].submitted <= now:
            task = self.arriving.popleft()
            self.pending[task.id] = task
            self.learning.admit(task)
            self.untold.add(task.id)
            for role in task.roles:
                self.arrivals.add(task.requirements.pools[0], role.need)
            if (wait_s := self.scenario.tasks[task.id].wait_s) is not None:
                self.gives_up_at[task.id] = task.submitted + wait_s

    def give_up(self, now: float) -> bool:
        giving_up = [task for task, at in self.gives_up_at.items() if at <= now]
        for task in giving_up:
            del self.gives_up_at[task], self.pending[task]
        return bool(giving_up)

    def plan(self, now: float) -> float:
        tasks = list(self.pending.values())
        self.learning.predict(tasks, self.allocations.values(), now)
        booked = self.bookings.unfinished(now)
        for each in booked:
            each.group = self.group_ids[self.scenario.requests[each.holder].group]
        held = [*self.allocations.values(), *booked]
        self.update_spans(held)
        snapshot, wake = Snapshot(now, self.fleet, held, tasks, self.groups, arrivals=self.arrivals), inf
        if self.defer:
            pending, pausing, wake = self.defer(snapshot, self.resumables)
            if pausing:
                self.pause(pausing, now)
                return now
            snapshot = replace(snapshot, pending=pending)
            wake = min([wake, *(t.not_before for t in pending if t.not_before and t.not_before > now)])
        self.cycle = Cycle(snapshot, self.policy, earlier=self.cycle)
        decisions = self.cycle.decide()
        self.tell(snapshot, decisions)
        self.pending |= decisions.with_changed_backfill(tasks, now)
        for start in decisions.starts:
            self.begin(start, now)
        if evicted := {each.task for each in decisions.evictions}:
            self.evicted |= evicted
            self.pause(evicted, now)
        return wake

    def update_spans(self, held: list[Allocation]) -> None:
        for name, terms in self.scenario.groups.items():
            if terms.quota_gpus is not None:
                key = self.group_ids[name]
                spans = [Span(a.start, a.end, gpus_of(a), a.preemptible) for a in held if a.group == key]
                self.groups[key] = self.groups[key]._replace(spans=spans)

    def pause(self, tasks: set[int], now: float) -> None:
        """Bring the ends of their present runs forward."""
        names = {self.scenario.tasks[task].name for task in tasks}
        self.placements = [
            each._replace(end=now) if each.end > now and each.name in names else each
            for each in self.placements
        ]
        self.endings = sorted((now, *each[1:]) if each[1] in tasks else each for each in self.endings)

    def tell(self, snapshot: Snapshot, decisions: Decisions) -> None:
        """Estimate the starts of new arrivals. That has a cycle of its own, so it changes no decision.

        As in a tick, a deferred task is told its planned start.
        """
        arrived, self.untold = self.untold, set()
        if not self.estimator:
            return
        self.told |= {start.task: snapshot.now for start in decisions.starts if start.task in arrived}
        plans = self.defer.plans if self.defer else {}
        self.told |= {t: plans[t].start for t in arrived if t in plans and plans[t].start > snapshot.now}
        if waiting := [
            task
            for task in arrived
            if task not in self.told and self.gives_up_at.get(task, inf) > snapshot.now
        ]:
            allocations = self.learning.revised(snapshot.allocations, snapshot.now)
            cycle = Cycle(replace(snapshot, allocations=allocations), self.policy, earlier=self.cycle)
            cycle.decide()
            starts = self.estimator(cycle, waiting)
            self.told |= {task: starts[task] for task in waiting if task in starts}

    def begin(self, start: Start, now: float) -> None:
        task, truth = self.pending.pop(start.task), self.scenario.tasks[start.task]
        end, keys = min(now + self.resumables.needed_s(task.id), start.end), []
        self.resumables.begin(
            task, self.fleet.nodes[self.fleet.index_of[start.assignments[0].node]].site, now
        )
        for each in start.allocations(task, now):
            each.id = next(self.ids)
            self.allocations[each.id] = each
            keys.append(each.id)
            where = self.names[each.node], each.devices
            self.placements.append(
                Placement(truth.name, *where, now, end, self.told.get(task.id), each.share)
            )
        self.hold_more(task.group, now, task.gpus, task.cpus)
        self.learning.begin(task, now)
        self.gives_up_at.pop(task.id, None)
        heapq.heappush(self.endings, (end, task.id, task, keys))
