"""Whether a task fits on real nodes, as the queue would judge it."""

from dataclasses import replace

from scheduling.engine.queue import PendingTask, Role, Snapshot
from scheduling.engine.queue.capacity import Assignments, Capacity, top_level, when_empty
from scheduling.engine.queue.node_sets import NodeSet


class Feasibility:
    def __init__(self, snapshot: Snapshot) -> None:
        self.fleet, self.now = snapshot.fleet, snapshot.now
        self._present = Capacity(self.fleet, self.now, top_level(snapshot))
        self._large_enough: dict[tuple[NodeSet, tuple[Role, ...]], bool] = {}
        self._found: dict[tuple[NodeSet, tuple[Role, ...], float], Assignments | None] = {}

    def node_sets(self, task: PendingTask) -> list[NodeSet]:
        """The node sets that could hold the task if they were empty. The first is its home."""
        node_sets = self.fleet.node_sets(task)
        for nodes in node_sets:
            if (nodes, task.roles) not in self._large_enough:
                fits = self.now_in(nodes, task) or when_empty(self.fleet).fit(self._confined(task, nodes))
                self._large_enough[nodes, task.roles] = bool(fits)
        return [nodes for nodes in node_sets if self._large_enough[nodes, task.roles]]

    def now_in(self, nodes: NodeSet, task: PendingTask) -> Assignments | None:
        """Where the task could start at once. A resumable task needs room only for its least run."""
        if task.least_run_s and task.least_run_s < task.limit_s:
            task = replace(task, limit_s=task.least_run_s)
        if (key := (nodes, task.roles, task.limit_s)) not in self._found:
            self._found[key] = self._present.fit(self._confined(task, nodes))
        return self._found[key]

    def take(self, nodes: NodeSet, task: PendingTask) -> None:
        if found := self.now_in(nodes, task):
            self._present.take(found, self.now, self.now + task.limit_s)
            self._found.clear()

    def _confined(self, task: PendingTask, nodes: NodeSet) -> PendingTask:
        return task if len(self.fleet.node_sets(task)) == 1 else replace(task, site=nodes.site)
