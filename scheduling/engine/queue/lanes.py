"""Rough starts for the end of a queue that is too long to play through.

Tasks take their turns, each on the GPUs that come free first. That ignores which node a GPU is on,
backfill, and other sets of nodes that overlap.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from math import ceil, inf
from typing import NamedTuple

from scheduling.engine.fleet import Allocation
from scheduling.engine.queue.node_sets import NodeSet
from scheduling.engine.queue.people import People
from scheduling.engine.queue.playback import Playback
from scheduling.engine.queue.quotas import Quotas
from scheduling.engine.queue.shares import Shares
from scheduling.engine.queue.snapshot import PendingTask
from scheduling.engine.resources import gpus_of

MAX_LANES = 100_000  # stands for a number of CPUs that is unknown


class Load(NamedTuple):
    start: float
    end: float
    width: float


class Lanes:
    """When each of some interchangeable GPUs, or CPUs, is next free."""

    def __init__(self, size: float, now: float, loads: list[Load]) -> None:
        self.free = [now] * ceil(min(max(size, 1), MAX_LANES))
        self.loads = sorted((each for each in loads if each.width), reverse=True)

    def earliest(self, width: float, after: float) -> float:
        while (start := self._free_from(width, after)) >= (self.loads[-1].start if self.loads else inf):
            load = self.loads.pop()
            self.take(load.width, self._free_from(load.width, load.start), load.end - load.start)
        return start

    def take(self, width: float, start: float, length_s: float) -> None:
        """Part of a lane is held as a whole one for that part of the time."""
        if lanes := min(ceil(width), len(self.free)):
            del self.free[:lanes]
            at = bisect_left(self.free, end := start + length_s * width / ceil(width))
            self.free[at:at] = [end] * lanes

    def _free_from(self, width: float, after: float) -> float:
        return max(after, self.free[min(ceil(width), len(self.free)) - 1]) if width else after


class RoughStarts:
    """Carries on from where a playback stands."""

    def __init__(self, playback: Playback) -> None:
        self.playback, self.fleet, self.now = playback, playback.first.fleet, playback.now
        self.shares = Shares(playback.groups, self.now, playback.policy)
        self.quotas, self.people = Quotas(playback.groups), People(playback.snapshot())
        self.lanes: dict[tuple[NodeSet | int, bool], Lanes] = {}  # by nodes or reservation, and for GPUs

    def __iter__(self) -> Iterator[tuple[int, float]]:
        """Each task that can start, and when."""
        inside, deferred, queued = defaultdict(list), list[PendingTask](), list[PendingTask]()
        for task in self.playback.pending.values():
            if task.reservation is not None:
                inside[task.reservation].append(task)
            else:
                (deferred if self.playback.may_start_from(task) > self.now else queued).append(task)
        holders = [task for task in queued if task.backfill_since is not None]
        turns = self.shares.turns(task for task in queued if task.backfill_since is None)
        owned = (self.playback.policy.in_order(tasks, self.now) for tasks in inside.values())
        for tasks in (holders, turns, sorted(deferred, key=self.playback.may_start_from), *owned):
            yield from ((task.id, start) for task in tasks if (start := self._add(task)) < inf)

    def _add(self, task: PendingTask) -> float:
        after, run_s = max(self.now, self.playback.may_start_from(task)), self.playback.run_s(task)
        if not (own := self.people.only_quota(task)):
            return self._start(task, after, run_s)
        if (start := self._start(task, own.earliest(task.gpus, after, run_s), run_s)) < inf:
            own.add_in_turn(start, start + run_s, task.gpus)
        return start

    def _start(self, task: PendingTask, after: float, run_s: float) -> float:
        if task.reservation is not None:
            start = self._take(task, (task.reservation,), after, run_s)
            return start if start < self.playback.periods[task.reservation][1] else inf
        if (after := self.quotas.earliest(task, after)) == inf:
            return inf
        start = self._take(task, self.fleet.node_sets(task), after, run_s)
        self.shares.charge(task, run_s)
        self.quotas.charge_in_turn(task, start, start + run_s)
        return start

    def _take(
        self, task: PendingTask, places: tuple[NodeSet | int, ...], after: float, run_s: float
    ) -> float:
        width = task.gpus or task.cpus
        choices = [self._lanes_of(place, bool(task.gpus)) for place in places]
        starts = [lanes.earliest(width, after) for lanes in choices]
        choices[starts.index(start := min(starts))].take(width, start, run_s)
        return start

    def _lanes_of(self, place: NodeSet | int, of_gpus: bool) -> Lanes:
        def width(allocation: Allocation) -> float:
            return gpus_of(allocation) if of_gpus else allocation.cpus

        if (place, of_gpus) not in self.lanes:
            held = self.playback.held
            if isinstance(place, NodeSet):
                nodes = {self.fleet.nodes[index].id for index in place.candidates}
                size = place.gpus if of_gpus else sum(each.cpus for each in place.candidates.values())
                on_them = [(end, a) for end, _, a in held if a.node in nodes and a.parent is None]
            else:
                parents = {each.id: each for each in self.playback.parents[place]}
                size = sum(width(each) or (0 if of_gpus else inf) for each in parents.values())
                on_them = [(end, a) for end, _, a in held if a.parent in parents]
            loads = [Load(max(a.start, self.now), end, width(a)) for end, a in on_them]
            self.lanes[place, of_gpus] = Lanes(size, self.now, loads)
        return self.lanes[place, of_gpus]
