"""Each node's timeline, and what is idle on it at one moment."""

from collections.abc import Iterable
from math import inf

import numpy as np

from scheduling.engine import timeline
from scheduling.engine.fleet import Allocation
from scheduling.engine.parts import WHOLE
from scheduling.engine.queue.node_sets import Fleet
from scheduling.engine.queue.packing import Floats
from scheduling.engine.resources import common, count, without
from scheduling.engine.timeline import Timeline

# A node's row begins with the four columns of `idle`.
FIRST_END, LAST_END, OUTDATED_AT, COLUMNS = range(4, 8)


class Occupancy:
    """It never changes. Given an `earlier` one of the same fleet, it works out only the nodes that differ.

    Allocations are compared by identity, so one that is to differ must be replaced. Only a likely end that
    has passed may be revised in place.
    """

    def __init__(
        self, fleet: Fleet, now: float, allocations: Iterable[Allocation], earlier: "Occupancy | None" = None
    ) -> None:
        self.fleet, self.now, size = fleet, now, len(fleet.nodes)
        self._by_id: dict[int, Allocation] = {id(each): each for each in allocations}
        # These three are by node index. Sharers are the allocations that now hold part of a GPU.
        self.timelines: list[Timeline] = earlier.timelines[:] if earlier else [[]] * size
        self.sharers: dict[int, list[Allocation]] = earlier.sharers.copy() if earlier else {}
        self._rows: Floats = earlier._rows.copy() if earlier else np.full((size, COLUMNS), -inf)
        self._update(earlier._by_id if earlier else {})

    def idle(self) -> Floats:
        """New arrays by node index: whole GPUs, CPUs, memory, and when its last busy GPU is likely free."""
        return self._rows.T[:FIRST_END].copy()

    def busy_until(self, gpus: float) -> Floats:
        """By node index, a moment before which this many whole GPUs are not free. They may not be then."""
        columns = self._rows.T
        ends = np.where(gpus < self.fleet.device_counts, columns[FIRST_END], columns[LAST_END])
        return np.where(columns[0] < gpus, ends, -inf)

    def _update(self, before: dict[int, Allocation]) -> None:
        nodes, index_of, held = self.fleet.nodes, self.fleet.index_of, self._by_id
        added = [held[key] for key in held.keys() - before.keys()]
        changed = {each.node for each in added} | {before[key].node for key in before.keys() - held.keys()}
        outdated = (self._rows[:, OUTDATED_AT] <= self.now).nonzero()[0].tolist()
        indexes = {*outdated, *(index_of[node] for node in changed if node in index_of)}
        kept = [each for index in indexes for each in self.timelines[index] if id(each) in held]
        timelines = timeline.by_node((nodes[index].id for index in indexes), kept + added)
        for index, on_node in zip(indexes, timelines.values(), strict=True):
            self._rows[index] = self._set_timeline(index, on_node)

    def _set_timeline(self, index: int, on_node: Timeline) -> tuple[float, ...]:
        """Gives the node's row: it ends with the moment from which it may be wrong."""
        self.timelines[index] = on_node
        self.sharers.pop(index, None)
        fleet, now, drains_at, outdated_at = self.fleet, self.now, -inf, inf
        devices, cpus, memory_gib = fleet.devices[index], fleet.cpus[index], fleet.memory_gib[index]
        ends = []  # of the allocations that hold its whole GPUs
        for each in on_node:
            if each.start > now:
                outdated_at = min(outdated_at, each.start)
                break
            if common(each.devices, fleet.devices[index]):
                ends.append(each.end)
            devices = without(devices, each.devices)
            cpus -= each.cpus
            memory_gib -= each.memory_gib
            end = each.likely_end if now < each.likely_end < each.end else each.end
            if each.likely_end < outdated_at:
                outdated_at = each.likely_end
            if end > drains_at and each.devices:
                drains_at = end
            if each.share < WHOLE:
                self.sharers.setdefault(index, []).append(each)
        ends = sorted(ends) or [now]
        return count(devices), cpus, memory_gib, drains_at, ends[0], ends[-1], outdated_at
