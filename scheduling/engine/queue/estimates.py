"""When pending tasks would start if every task ran to its time limit and nothing else arrived."""

from math import ceil, inf, log2

import numpy as np
from numpy.typing import NDArray

from scheduling.engine import timeline
from scheduling.engine.queue.capacity import Capacity
from scheduling.engine.queue.gangs import first_slot
from scheduling.engine.queue.snapshot import PendingTask, Role
from scheduling.engine.resources import common, count, without

# The search for the first task, which people look at most, may try this many nodes in vain. The n-th gets
# an n-th of that and a few more, so the cost of all estimates grows with the queue and not with its square.
MAX_MISSES = 1000
MIN_MISSES = 3


class Forecast:
    """Adds tasks to the timelines, one after another. It uses up the Capacity that it is given.

    Two shortcuts keep that linear, and both err towards later. On each node, tasks start in the order in
    which they are added. And a node that had no room for a task before some time is taken to have none
    before then for tasks of much the same size and length.
    """

    def __init__(self, capacity: Capacity) -> None:
        self.capacity, self.added, nodes = capacity, 0, len(capacity.timelines)
        self.max_gpus = max(map(count, capacity.fleet.devices), default=0)
        self.free_from = np.empty((self.max_gpus + 1, nodes))  # by count of GPUs, then by node index
        self.floors: dict[tuple[float, ...], NDArray[np.float64]] = {}
        for index in range(nodes):
            self._advance(index, capacity.now)

    def add(self, task: PendingTask, after: float) -> float | None:
        """The task's estimated start."""

        def floors(role: Role) -> NDArray[np.float64]:
            sizes = (ceil(log2(int(n) + 1)) for n in (role.cpus, role.memory_gib, task.limit_s))
            if (kind := (role.gpus, *sizes)) not in self.floors:
                self.floors[kind] = np.zeros(len(self.capacity.timelines))
            return np.maximum(self.floors[kind], self.free_from[int(role.gpus)], out=self.floors[kind])

        self.added += 1
        if not (
            slot := first_slot(self.capacity, task, after, floors, MIN_MISSES + MAX_MISSES // self.added)
        ):
            return None
        self.capacity.take(slot.assignments, slot.start, slot.start + task.limit_s)
        for node in {each.node for each in slot.assignments}:
            self._advance(self.capacity.fleet.index_of[node], slot.start)
        return slot.start

    def _advance(self, index: int, moment: float) -> None:
        """Forget the node's timeline up to this moment, and note when each count of its GPUs is next free."""
        timelines = self.capacity.timelines
        timelines[index] = timeline.during(timelines[index], moment, inf)
        idle, ends = self.capacity.fleet.devices[index], []
        for each in timelines[index]:
            if each.start > moment:
                break
            ends += [each.end] * count(common(each.devices, idle))
            idle = without(idle, each.devices)
        times = [moment] * (1 + count(idle)) + sorted(ends)
        self.free_from[:, index] = times + [inf] * (self.max_gpus + 1 - len(times))
