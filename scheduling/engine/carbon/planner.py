"""Give each flexible task the site and the windows with the least forecast emissions that have room.

A task that is not resumable gets one window. Tasks are planned one at a time, around the plans of all the
others. The queue then sees only `not_before` and `site`, and a running task whose plan starts later pauses.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import ceil, inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardware.grid.series import DAY, HOUR
from scheduling.engine.carbon import prices
from scheduling.engine.carbon.demand import Demand
from scheduling.engine.carbon.feasibility import Feasibility
from scheduling.engine.carbon.grids import Curve, Grid
from scheduling.engine.carbon.load import SLOT_S, PlannedRun
from scheduling.engine.carbon.plans import Flexible, Plan, Rules, Verdict, is_urgent
from scheduling.engine.carbon.search_space import SearchSpace, Survival
from scheduling.engine.carbon.windows import Price, Window, cheapest
from scheduling.engine.queue import PendingTask, Snapshot
from scheduling.engine.queue.node_sets import NodeSet


class Option(NamedTuple):
    score: float
    nodes: NodeSet
    windows: tuple[Window, ...]
    grams: float


class Planner:
    """`grids` is by site, and `watts` gives the power of one of each node's GPUs, by node id.

    `running` are the flexible tasks that are running, as they would wait if they paused. `limits_used` has,
    for the resumable tasks that finished lately, the part of its limit that each needed.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        flexible: Mapping[int, Flexible],
        grids: Mapping[str, Grid],
        watts: Mapping[int, float],
        rules: Rules,
        running: Sequence[PendingTask] = (),
        limits_used: Sequence[float] = (),
    ) -> None:
        self.snapshot, self.fleet, self.now = snapshot, snapshot.fleet, snapshot.now
        self.flexible, self.grids, self.watts, self.rules = flexible, grids, watts, rules
        self.running, self.survival = running, Survival(limits_used)
        self._mean_watts: dict[NodeSet, float] = {}
        self.feasibility = Feasibility(snapshot)

    def plan(self, tasks: Sequence[PendingTask]) -> dict[int, Plan]:
        """Plan the tasks that cannot wait, then those that had a plan, then new ones.

        Within each kind the longest go first, since they fit in the fewest gaps.
        """
        every = [SearchSpace(task, self.flexible[task.id], self.now) for task in tasks]
        until = DAY + max((each.end for each in every), default=self.now)
        self.curves = {site: Curve(grid.outlook, self.now, until) for site, grid in self.grids.items()}
        self.demand = Demand(self.snapshot, self.running, self.flexible, {task.id for task in tasks}, until)
        every.sort(key=lambda each: (not each.terms.plan, -each.work_s, each.task.id))
        every.sort(key=lambda each: bool(each.starts[-1] > self.now + SLOT_S))
        plans = {}
        for space in every:
            with self.demand.replanning(space.task):
                plans[space.task.id] = self._plan(space)._replace(yielded=self.demand.displaced)
        return plans

    def _plan(self, space: SearchSpace) -> Plan:
        task, terms = space.task, space.terms
        node_sets = self.feasibility.node_sets(task)
        if not (task.gpus if terms.energy_kwh is None else terms.energy_kwh):
            return self._at_once(space, [], Verdict.NO_ENERGY)
        if not node_sets or not self._has_data(node_sets[0]):
            return self._at_once(space, node_sets, Verdict.NO_DATA)

        comparable = [nodes for nodes in node_sets if self._compares(nodes, node_sets[0])]
        usual = self._queue_choice(task, comparable)
        unbroken = ((self.now, self.now + space.work_s),)
        at_once = self._grams(space, usual, unbroken)
        if terms.plan and terms.plan.verdict is Verdict.MOVED and terms.running_since is None:
            # It was sent there and did not start: a quota, or a task ahead of it, is in the way.
            return self._at_once(space, node_sets, Verdict.NO_ROOM, at_once)

        can_wait = len(space.starts) > 1
        worthwhile = at_once - self._least_gain(terms, at_once * space.divided_s / space.work_s)
        found = [self._best_in(nodes, space, usual) for nodes in comparable]
        best = min([each for each in found if each.grams < worthwhile] or found, key=lambda each: each.score)
        is_usual = best.nodes is usual and best.windows == unbroken
        is_shift = best.score < inf and not is_usual
        if is_shift and (best.grams < worthwhile or (can_wait and self._gives_way(space, usual))):
            return self._shifted(space, best, usual, node_sets[0], at_once)
        is_waiting = terms.running_since is None
        if (
            is_waiting
            and not is_usual
            and any(self._least_grams(nodes, space) < worthwhile for nodes in comparable)
        ):
            return self._at_once(space, node_sets, Verdict.NO_ROOM, at_once)
        return self._at_once(space, node_sets, Verdict.NO_GAIN if can_wait else Verdict.NO_TIME, at_once)

    def _queue_choice(self, task: PendingTask, node_sets: Sequence[NodeSet]) -> NodeSet:
        """Where the task would go without a plan: the first node set with room now, or else its home."""
        return next((nodes for nodes in node_sets if self.feasibility.now_in(nodes, task)), node_sets[0])

    def _least_gain(self, terms: Flexible, at_once: float) -> float:
        """A task that is already shifted needs little gain, or it would start just before the best hour."""
        if terms.plan and terms.plan.verdict in (Verdict.DEFERRED, Verdict.PAUSES):
            return at_once * prices.IMPATIENCE_PER_HOUR
        return max(self.rules.min_gain_grams, at_once * self.rules.min_gain_pct / 100)

    def _gives_way(self, space: SearchSpace, nodes: NodeSet) -> bool:
        """Whether the task should wait, even for no gain, to leave room for urgent tasks.

        Shifted work fills the clean hours up to that room, so a task that arrives in one would use it up.
        """
        task, size = space.task, nodes.gpus
        taken = self.demand.load.taken(nodes)[: ceil(space.work_s / SLOT_S)]
        kept = int(size * self.rules.urgent_room_pct / 100)
        if not (kept and task.gpus) or taken.max() <= max(0, size - kept - task.gpus):
            return False
        if space.terms.progress:
            return True
        day = self.curves[nodes.site].means(self.now + SLOT_S * np.arange(DAY / SLOT_S + 1), space.work_s)
        return bool(day[0] < day[day < inf].mean() * (1 - self.rules.min_gain_pct / 100) - 1e-6)

    def _best_in(self, nodes: NodeSet, space: SearchSpace, usual: NodeSet) -> Option:
        task, is_resumable, curve = space.task, bool(space.terms.progress), self.curves[nodes.site]
        # A task too large to leave room for urgent work may still have the nodes to itself.
        max_taken = max(0, nodes.gpus - ceil(nodes.gpus * self.rules.urgent_room_pct / 100) - task.gpus)
        # A resumable task may use that room until an urgent task wants it.
        edges, taken, full = self.demand.for_task(
            task, nodes, nodes.gpus - task.gpus if is_resumable else max_taken, space.end
        )
        if must_yield := is_resumable and nodes in self._wanted_urgently:
            soon = self.demand.load.span(self.now, self.now + HOUR)
            full[soon] |= self.demand.load.taken(nodes)[: len(full)][soon] > max_taken
        intensity, hours = curve.at(edges[:-1]), (edges[:-1] - self.now) / HOUR
        if is_resumable:
            used = (taken + task.gpus) / max(1, nodes.gpus)
            rates = prices.with_pauses(intensity, used, hours, self.grids[nodes.site].error)
        else:
            rates = prices.unbroken(intensity, taken / max(1, nodes.gpus), hours)
        price = Price.of(edges, np.where(full, prices.NO_ROOM, rates))
        allowed = curve.is_known(space.starts)
        # A resumable task takes over from those that pause at the same moment, and have yet to leave.
        allowed[0] = bool((is_resumable and nodes is usual) or self.feasibility.now_in(nodes, task))
        pausing = space.pausing(float(intensity.mean()), at_any_time=must_yield)
        cost, windows = cheapest(price, space.starts, allowed, space.work(self.survival), pausing)
        if not windows or self._overlaps(windows, full):
            return Option(inf, nodes, (), inf)
        kilowatts = self._kilowatts(space, nodes)
        return Option(cost * kilowatts, nodes, windows, self._grams(space, nodes, windows))

    @cached_property
    def _wanted_urgently(self) -> set[NodeSet]:
        """The node sets that share a node with those of an urgent task that has no room."""
        if not (urgent := list(filter(is_urgent, self.snapshot.pending))):
            return set()
        feasibility, wanted = Feasibility(self.snapshot), set[int]()  # before any of them is given room
        for task in urgent:
            node_sets = feasibility.node_sets(task)
            if not any(feasibility.now_in(nodes, task) for nodes in node_sets):
                wanted.update(*(nodes.candidates for nodes in node_sets[:1]))
        tasks = (*self.running, *self.snapshot.pending)
        return {
            nodes
            for task in tasks
            for nodes in self.fleet.node_sets(task)
            if wanted & nodes.candidates.keys()
        }

    def _overlaps(self, windows: tuple[Window, ...], slots: NDArray[np.bool_]) -> bool:
        return any(slots[self.demand.load.span(*window)].any() for window in windows)

    def _least_grams(self, nodes: NodeSet, space: SearchSpace) -> float:
        """The least that the task could emit on these nodes if they always had room."""
        curve = self.curves[nodes.site]
        pausing = space.pausing(float(curve.hours.values.mean()))
        schedule = cheapest(
            curve.price, space.starts, curve.is_known(space.starts), space.work(self.survival), pausing
        )
        return self._grams(space, nodes, schedule.windows)

    def _shifted(
        self, space: SearchSpace, best: Option, usual: NodeSet, home: NodeSet, at_once: float
    ) -> Plan:
        task, progress, start = space.task, space.terms.progress, best.windows[0][0]
        is_new = not progress or (progress.used_s is None and progress.running_since is None)
        could_start = (
            is_new and not self.snapshot.paused and not self.demand.load.quotas.exceeded(task, self.now)
        )
        self.demand.book(PlannedRun(task, best.nodes, best.windows))
        if start > self.now:
            verdict = Verdict.DEFERRED
        else:
            verdict = Verdict.PAUSES if best.nodes is usual else Verdict.MOVED
            self._start_now(space, best.nodes)
        return Plan(
            verdict,
            self.now,
            start,
            best.nodes.site,
            best.grams,
            at_once,
            home=self.fleet.nodes[home.indexes[0]].pool,
            passed_up_home=could_start and bool(self.feasibility.now_in(home, task)),
            windows=best.windows,
        )

    def _at_once(
        self, space: SearchSpace, node_sets: list[NodeSet], verdict: Verdict, grams: float | None = None
    ) -> Plan:
        task, unbroken = space.task, ((self.now, self.now + space.work_s),)
        if node_sets:
            nodes = self._queue_choice(task, node_sets)
            if space.terms.progress:
                self.demand.book(PlannedRun(task, nodes, unbroken))
            if space.terms.progress or self.demand.join_queue(task, nodes) == self.now:
                self._start_now(space, nodes)
        if space.terms.running_since is not None:
            verdict = Verdict.RUNS_ON
        return Plan(verdict, self.now, self.now, None, grams, grams, windows=unbroken)

    def _start_now(self, space: SearchSpace, nodes: NodeSet) -> None:
        if space.terms.running_since is None:
            self.feasibility.take(nodes, space.task)

    def _grams(self, space: SearchSpace, nodes: NodeSet, windows: tuple[Window, ...]) -> float:
        return self._kilowatts(space, nodes) * self.curves[nodes.site].price.over(windows) / HOUR

    def _kilowatts(self, space: SearchSpace, nodes: NodeSet) -> float:
        if stated_kwh := space.terms.energy_kwh:
            return stated_kwh * HOUR / space.terms.whole_s(space.task)
        if nodes not in self._mean_watts:
            self._mean_watts[nodes] = float(
                np.mean([self.watts[each.node.id] for each in nodes.candidates.values()])
            )
        return space.task.gpus * self._mean_watts[nodes] / 1000 * self.grids[nodes.site].pue or 1e-9

    def _has_data(self, nodes: NodeSet) -> bool:
        return (curve := self.curves.get(nodes.site)) is not None and bool(curve.known[0])

    def _compares(self, nodes: NodeSet, home: NodeSet) -> bool:
        return self._has_data(nodes) and (
            self.rules.across_bases or self.grids[nodes.site].basis == self.grids[home.site].basis
        )
