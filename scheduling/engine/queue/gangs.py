"""The first moment at which all of a task's replicas fit together."""

from math import inf
from typing import NamedTuple

import numpy as np

from scheduling.engine import timeline
from scheduling.engine.queue.capacity import Assignments, Capacity, largest_first, when_empty
from scheduling.engine.queue.node_sets import NodeSet
from scheduling.engine.queue.packing import Floats
from scheduling.engine.queue.snapshot import PendingTask
from scheduling.engine.resources import NO_DEVICES, Assignment, FreeResources, Resources


class Slot(NamedTuple):
    start: float
    assignments: Assignments  # in no particular order


def first_slot(capacity: Capacity, task: PendingTask, after: float) -> Slot | None:
    """The earliest slot in any node set."""
    search = Search(capacity, task)
    slots = [slot for nodes in capacity.fleet.node_sets(task) if (slot := search.among(nodes, after))]
    return min(slots, key=lambda slot: slot.start) if slots else as_if_empty(capacity, task, after)


def as_if_empty(capacity: Capacity, task: PendingTask, after: float) -> Slot | None:
    """Wait for the nodes that the task would get in an empty fleet.

    This is the fallback for when the soonest nodes for one role leave none for the next.
    """
    if not (assignments := when_empty(capacity.fleet).fit(task)):
        return None
    timelines = (capacity.timelines[capacity.fleet.index_of[each.node]] for each in assignments)
    moments = sorted({after, *(each.end for on_node in timelines for each in on_node if each.end > after)})
    starts = (at for at in moments if capacity.free_until(assignments, at) >= at + task.limit_s)
    return next((Slot(at, assignments) for at in starts), None)


class Search:
    """Give each replica the node that is free soonest; if they are not free together, try from the last.

    n1  ███░░░░░██░░░░░░░░      From 0 the nodes offer 3 and 6, but n1 is not free for long
    n2  ██████░░░░░░░░░░░░      enough at 6. From 6 they offer 10 and 6, and both are free at 10.
    """

    def __init__(self, capacity: Capacity, task: PendingTask) -> None:
        self.capacity, self.task = capacity, task

    def among(self, nodes: NodeSet, after: float) -> Slot | None:
        while found := self._soonest_nodes(nodes, after):
            start, chosen = found
            if assignments := self._assign(nodes, chosen, start):
                return Slot(start, assignments)
            if start == after:  # slices that fit one by one, but not together
                break
            after = start
        return None

    def _soonest_nodes(
        self, nodes: NodeSet, after: float
    ) -> tuple[float, list[tuple[int, Resources]]] | None:
        """A node index and a need for each replica, and when the last of those nodes is free."""
        loads: dict[int, Resources] = {}
        chosen, latest, timelines = [], after, self.capacity.timelines
        for position in largest_first(self.task.roles):
            role = self.task.roles[position]
            need, bounds = role.need, self._lower_bounds(nodes, role.gpus, after)
            exact: set[int] = set()  # the positions in `bounds` that hold a true start
            for _ in range(role.replicas):
                while (at := int(bounds.argmin())) not in exact:
                    index, bound = int(nodes.indexes[at]), float(bounds[at])
                    load = loads[index].plus(need) if index in loads else need
                    bounds[at] = start = timeline.earliest(
                        nodes.candidates[index], load, timelines[index], bound, self.task.limit_s
                    )
                    exact.add(at)
                    if start == bound:
                        break
                if bounds[at] == inf:
                    return None
                index, latest = int(nodes.indexes[at]), max(latest, float(bounds[at]))
                loads[index] = loads[index].plus(need) if index in loads else need
                chosen.append((index, need))
                exact.remove(at)  # the node may have room for one more
                if not nodes.candidates[index].covers(loads[index].plus(need)):
                    bounds[at] = inf
        return latest, chosen

    def _lower_bounds(self, nodes: NodeSet, gpus: float, after: float) -> Floats:
        """For a replica's start on each of the nodes. They spare searching the timelines of most."""
        if gpus < 1 or nodes.least_asks is not None:  # a part may fit on a GPU that is in use
            return np.full(len(nodes.indexes), float(after))
        return np.maximum(self.capacity.occupancy.busy_until(gpus)[nodes.indexes], after)

    def _assign(
        self, nodes: NodeSet, chosen: list[tuple[int, Resources]], start: float
    ) -> Assignments | None:
        left: dict[int, FreeResources] = {}
        assignments: list[Assignment] = []
        end = start + self.task.limit_s
        for index, need in chosen:
            on_node = self.capacity.timelines[index]
            free = left.get(index) or timeline.free(
                nodes.candidates[index], timeline.during(on_node, start, end)
            )
            if not free.covers(need):
                return None
            # Take GPUs that are busy now over idle ones, so that the idle ones can still do long work.
            idle = timeline.free_devices(free.devices, timeline.during(on_node, self.capacity.now, start))
            assignments.append(self.capacity.assign(index, free, need, end, avoid=idle or NO_DEVICES))
            left[index] = free.minus(assignments[-1])
        return tuple(assignments)
