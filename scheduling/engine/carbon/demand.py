"""The room that each task has to plan in, given all other work.

A new plan avoids the hours that other tasks are expected to fill, and leaves room for urgent ones. An
existing plan keeps its windows unless committed work needs their GPUs: see `load.committed`.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from hardware.grid.series import Floats
from scheduling.engine.carbon.load import SLOT_S, Load, PlannedRun, committed
from scheduling.engine.carbon.plans import Flexible
from scheduling.engine.fleet import Kind
from scheduling.engine.queue import PendingTask, Snapshot, Span
from scheduling.engine.queue.node_sets import NodeSet


class Demand:
    def __init__(
        self,
        snapshot: Snapshot,
        running: Sequence[PendingTask],
        flexible: Mapping[int, Flexible],
        replanned: Container[int],
        until: float,
    ) -> None:
        self.until = until
        found = (
            _planned_run(task, flexible.get(task.id), snapshot) for task in (*snapshot.pending, *running)
        )
        self.planned = {each.task.id: each for each in found if each}
        queued = [t for t in snapshot.pending if t.id not in self.planned and t.id not in replanned]
        # Unbroken runs pack better if all that are revised give back their room first.
        revised = [key for key in self.planned if key in replanned and not flexible[key].progress]
        self._given_back = {key: self.planned.pop(key) for key in revised}
        self.snapshot = replace(_without(snapshot, running), pending=queued)
        self.load = Load(self.snapshot, until, self.planned.values())
        self._committed: Load | None = None  # made only if a plan is in doubt
        self._earlier: PlannedRun | None = None
        self.displaced = False  # whether the task being planned has lost some of its earlier windows

    @contextmanager
    def replanning(self, task: PendingTask) -> Iterator[None]:
        """Free the room of the task's earlier plan. Within the block, the task has first claim on it."""
        self._earlier, self.displaced = self.planned.pop(task.id, None), False
        if self._earlier:
            self._change(self._earlier, -1)
        else:
            self._earlier = self._given_back.get(task.id)
        yield
        self._earlier = None

    def for_task(
        self, task: PendingTask, nodes: NodeSet, max_taken: float, until: float
    ) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The slots up to `until`: their edges, the GPUs taken in each, and whether each is full.

        A slot is full if other work takes more than `max_taken` GPUs in it.
        """
        slots = ceil((until - self.load.origin) / SLOT_S)
        taken, full = self.load.taken(nodes)[:slots], self.load.full(task, nodes, max_taken, slots)
        if self._earlier and self._earlier.nodes is nodes:
            kept = np.zeros(slots, bool)
            for window in self._earlier.windows:
                kept[self.load.span(*window)] = True
            if (kept & full).any():
                self._committed = self._committed or Load(
                    committed(self.snapshot), self.until, self.planned.values()
                )
                taken = np.where(kept, self._committed.taken(nodes)[:slots], taken)
                full = np.where(kept, self._committed.full(task, nodes, nodes.gpus - task.gpus, slots), full)
                self.displaced = bool((kept & full).any())
        return self.load.edges[: slots + 1], taken, full

    def book(self, run: PlannedRun) -> None:
        self.planned[run.task.id] = run
        self._change(run, 1)

    def join_queue(self, task: PendingTask, nodes: NodeSet) -> float | None:
        """Count a task that is left to the queue. Returns the time at which its quotas let it start."""
        if (start := self.load.quotas.join_queue(task)) is not None:
            self.load.take(nodes, start, start + task.expected_s, task.gpus)
        return start

    def _change(self, run: PlannedRun, sign: int) -> None:
        for load in filter(None, (self.load, self._committed)):
            load.book(run, sign)


def _planned_run(task: PendingTask, terms: Flexible | None, snapshot: Snapshot) -> PlannedRun | None:
    """None for a task that simply waits in the queue."""
    if not terms:
        return None
    now, plan = snapshot.now, terms.plan
    if plan and plan.site is not None:
        site, windows = plan.site, plan.windows
        if len(windows) < 2:  # its run is as long however late it begins
            windows = ((start := max(now, plan.start), start + terms.work_s(task, now)),)
    elif terms.running_since is not None:
        site, windows = None, ((now, now + terms.work_s(task, now)),)
    else:
        return None
    nodes = next((each for each in snapshot.fleet.node_sets(task) if site in (None, each.site)), None)
    return PlannedRun(task, nodes, windows) if nodes else None


def _without(snapshot: Snapshot, running: Sequence[PendingTask]) -> Snapshot:
    """Take out the allocations of running tasks that can pause, since their plans count instead."""
    tasks, groups = {task.id: task for task in running}, dict(snapshot.groups)
    others, periods = [], {}
    for each in snapshot.allocations:
        if each.kind is Kind.TASK and each.holder in tasks:
            periods[each.holder] = each.start, each.end
        else:
            others.append(each)
    for key, period in periods.items():
        task = tasks[key]
        if (group := groups.get(task.group)) and group.quota_gpus is not None:
            groups[task.group] = group._replace(spans=[*group.spans, Span(*period, -task.gpus)])
    return replace(snapshot, allocations=others, groups=groups)
