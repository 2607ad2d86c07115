"""The fleet's timelines from now on, and the best fit for a task in them."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import product, starmap
from math import inf, nan

import numpy as np
from numpy.typing import NDArray

from scheduling.engine import timeline
from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.parts import WHOLE, is_part
from scheduling.engine.queue.node_sets import Fleet, NodeSet
from scheduling.engine.queue.occupancy import Occupancy
from scheduling.engine.queue.packing import Arrivals, Floats, Idle, Mix, best_devices
from scheduling.engine.queue.snapshot import PendingTask, Role, Snapshot
from scheduling.engine.resources import (
    NO_DEVICES,
    Assignment,
    Devices,
    FreeResources,
    Resources,
    common,
    count,
    indices_of,
    suffice,
    without,
)

Assignments = tuple[Assignment, ...]

# What counts against a node. Keeping it in use for longer costs up to 1.
PER_IDLE_GPU = 0.01
EMPTY_NODE = 2
PER_LOST_GPU = 100  # of those that later arrivals could have used; see `packing`
PER_SIZE_CLASS = 1000
PER_AVOIDED_GPU = 100_000
LAST_CHOICE = 10**9


@lru_cache(maxsize=1024)
def largest_first(roles: tuple[Role, ...]) -> Sequence[int]:
    """The order in which to place roles, so that small replicas go into what large ones leave."""
    return sorted(range(len(roles)), key=lambda index: roles[index][1:], reverse=True)


def top_level(snapshot: Snapshot) -> list[Allocation]:
    return [each for each in snapshot.allocations if each.parent is None]


class Capacity:
    """A timeline for each node. They only fill during a cycle, so a refusal can be remembered.

    `avoid` gives, by node id, devices to take only when no others will do. A borrower may run up to the
    start of the reservations in `lenders`. What is left is kept usable for work like the `arrivals`.
    """

    def __init__(
        self,
        fleet: Fleet,
        now: float,
        allocations: Iterable[Allocation],
        avoid: Mapping[int, Devices] = {},
        lenders: Container[int] = (),
        arrivals: Arrivals | None = None,
        earlier: Occupancy | None = None,
    ) -> None:
        self.fleet, self.now, self.avoid, self.lenders = fleet, now, avoid, lenders
        self.arrivals = arrivals
        self.views: list[Capacity] = []  # made by `without`
        self.occupancy = Occupancy(fleet, now, allocations, earlier)  # before anything is taken
        self.timelines = self.occupancy.timelines[:]  # by node index
        self._sharers = [(index, each) for index, held in self.occupancy.sharers.items() for each in held]
        # These arrays describe the present moment. They rule nodes out and rank the rest.
        self.idle_gpus, self.idle_cpus, self.idle_memory_gib, self.drains_at = self.occupancy.idle()
        self._avoidance = np.zeros(len(self.timelines))
        for node, avoided in avoid.items():
            self._avoidance[fleet.index_of[node]] = count(avoided) * PER_AVOIDED_GPU
        self._penalties: dict[NodeSet, Floats] = {}
        self._losses: dict[tuple[Mix, NodeSet, Resources], Floats] = {}  # by node index; NaN if not known
        # The shortest time limits that have been refused: by a node set, and by each node for want of GPUs.
        self._no_room: dict[tuple[NodeSet, tuple[Role, ...], float], float] = {}
        self._no_gpus: dict[tuple[NodeSet, float, float], Floats] = {}

    @cached_property
    def idle_parts(self) -> Floats:
        """By node and device index, what is idle of the devices that are only partly so."""
        shares = [(index, at, a.share) for index, a in self._sharers for at in indices_of(a.devices)]
        nodes, devices, parts = np.array(shares, int).reshape(-1, 3).T
        idle, known = self.fleet.parts.copy(), devices < self.fleet.parts.shape[1]
        where = nodes[known], devices[known]
        idle[where] = np.where(idle[where], idle[where], WHOLE)
        np.subtract.at(idle, where, parts[known])
        return idle.clip(0)

    @property
    def _has_parts(self) -> bool:
        return bool(self._sharers) or self.fleet.has_parts

    @property
    def is_full(self) -> bool:
        return not (np.count_nonzero(self.idle_gpus) or (self._has_parts and self.idle_parts.any()))

    def has_idle_gpus(self, nodes: NodeSet) -> bool:
        shared = self._has_parts and self.idle_parts[nodes.indexes].any()
        return bool(shared or np.count_nonzero(self.idle_gpus[nodes.indexes]))

    def idle_on(self, node: int) -> FreeResources:
        index = self.fleet.index_of[node]
        present = [each for each in self.timelines[index] if each.start <= self.now]
        return timeline.free(self.fleet.whole[index], present)

    def without(self, absent: Iterable[Allocation], avoid: Mapping[int, Devices]) -> "Capacity":
        """A view that lacks these allocations, and follows what is taken here from now on."""
        gone = set(map(id, absent))
        others = (each for on_node in self.timelines for each in on_node if id(each) not in gone)
        view = Capacity(self.fleet, self.now, others, avoid, self.lenders, self.arrivals, self.occupancy)
        self.views.append(view)
        return view

    def take(
        self, assignments: Assignments, start: float, end: float, likely_end: float = inf
    ) -> list[Allocation]:
        for view in self.views:
            view.take(assignments, start, end, likely_end)
        taken = [Allocation.of(each, start, end, Kind.TASK) for each in assignments]
        for each in taken:
            index = self.fleet.index_of[each.node]
            self.timelines[index] = self.timelines[index][:]  # the occupancy keeps its own
            timeline.add(self.timelines[index], each)
            if start <= self.now:
                if each.share == WHOLE:
                    self.idle_gpus[index] -= count(each.devices)
                else:
                    self._take_part(index, each)
                self.idle_cpus[index] -= each.cpus
                self.idle_memory_gib[index] -= each.memory_gib
                if each.devices:
                    self.drains_at[index] = max(self.drains_at[index], min(end, likely_end))
                for losses in self._losses.values():
                    losses[index] = nan
        return taken

    def _take_part(self, index: int, allocation: Allocation) -> None:
        for device in indices_of(allocation.devices):
            if not self.idle_parts[index, device]:
                self.idle_gpus[index] -= 1
                self.idle_parts[index, device] = WHOLE
            self.idle_parts[index, device] -= allocation.share
        self._sharers.append((index, allocation))

    def fit(self, task: PendingTask, lent_s: float = inf) -> Assignments | None:
        """An assignment for every replica from now until the time limit, or None.

        With `lent_s`, the allocations of lenders count only if they begin within that time.
        """
        for nodes in self.fleet.node_sets(task):
            key = (nodes, task.roles, lent_s)
            if task.limit_s >= self._no_room.get(key, inf):
                continue
            if assignments := self._fit_in(nodes, task, lent_s):
                return assignments
            self._no_room[key] = task.limit_s
        return None

    def _fit_in(self, nodes: NodeSet, task: PendingTask, lent_s: float) -> Assignments | None:
        end, mix = self.now + task.limit_s, self._mix(task)
        left: dict[int, FreeResources] = {}
        by_role: list[list[Assignment]] = [[] for _ in task.roles]
        for position in largest_first(task.roles):
            role, assigned = task.roles[position], by_role[position]
            need = role.need
            if (key := (nodes, role.gpus, lent_s)) not in self._no_gpus:
                self._no_gpus[key] = np.full(len(self.timelines), inf)
            refused_s = self._no_gpus[key]
            for index in self._best_first(nodes, role, refused_s, task, mix):
                if (free := left.get(index)) is None:
                    free = timeline.free(nodes.candidates[index], self._in_the_way(index, end, lent_s))
                    if not suffice(free.able(need), need):
                        refused_s[index] = task.limit_s
                while len(assigned) < role.replicas and free.covers(need):
                    avoid = self.avoid.get(self.fleet.nodes[index].id, NO_DEVICES)
                    assigned.append(self.assign(index, free, need, end, avoid, mix))
                    left[index] = free = free.minus(assigned[-1])
                if len(assigned) == role.replicas:
                    break
            else:
                return None
        return tuple(each for assigned in by_role for each in assigned)

    def _mix(self, task: PendingTask) -> Mix | None:
        if self.arrivals is None:
            return None
        return self.arrivals.mix(task.requirements.pools[0], *self.fleet.least_per_gpu)

    def assign(
        self,
        index: int,
        free: FreeResources,
        need: Resources,
        end: float,
        avoid: Devices,
        mix: Mix | None = None,
    ) -> Assignment:
        """Take the smallest devices, and for a part those that pack best.

        Among equals, take those that are next allocated soonest after `end`, to leave the longest gaps whole.
        """
        choices = [without(each, avoid) for each in self.fleet.by_size[index]]
        if free.gives_part(need):
            choices = list(starmap(common, product(choices, best_devices(free, need, mix))))
        soonest = [each.devices for each in self.timelines[index] if each.start >= end]
        preferred = (common(choice, each) for choice in choices for each in (*soonest, choice))
        return free.assign(self.fleet.nodes[index].id, need, preferred)

    def _best_first(
        self, nodes: NodeSet, role: Role, refused_s: Floats, task: PendingTask, mix: Mix | None
    ) -> Iterator[int]:
        """The nodes that might take a replica: those with the smallest GPUs, and then those that lose least.

        Otherwise the order leaves most nodes whole, soonest. Nodes in use come before empty ones. First among
        them are those likely to stay in use for about as long as the task anyway, and then the fullest.
        """
        able = refused_s > task.limit_s
        if role.cpus:
            able &= self.idle_cpus >= role.cpus
        if role.memory_gib:
            able &= self.idle_memory_gib >= role.memory_gib
        if (shares := _shares(nodes, role)) is None:
            (positions,) = (able & (self.idle_gpus >= role.gpus))[nodes.indexes].nonzero()
            idle = self.idle_gpus[indexes := nodes.indexes[positions]]
        else:  # a node counts as having only the GPU that fits most tightly
            whole, parts = self.idle_gpus[nodes.indexes], self.idle_parts[nodes.indexes]
            tightest = np.where(parts >= shares[:, None], parts / WHOLE, inf).min(axis=1)
            (positions,) = (able[nodes.indexes] & ((whole > 0) | (tightest < inf))).nonzero()
            indexes, idle = nodes.indexes[positions], np.where(tightest < inf, tightest, whole)[positions]
        if not len(indexes) or (
            shares is None and role.replicas > 1 and idle.sum() < role.replicas * role.gpus
        ):
            return
        if nodes not in self._penalties:
            self._penalties[nodes] = self._avoidance[nodes.indexes] + nodes.last_choice * LAST_CHOICE
        cost = idle * PER_IDLE_GPU + self._penalties[nodes][positions]
        if role.gpus:
            in_use_s = self.drains_at[indexes] - self.now
            cost += np.where(in_use_s > 0, 1 - np.minimum(in_use_s / task.expected_s, 1), EMPTY_NODE)
            if nodes.size_classes is not None:
                cost += nodes.size_classes[positions] * PER_SIZE_CLASS
        if mix:
            cost += self._loss(mix, nodes, role.need, positions, shares) * PER_LOST_GPU
        yield int(indexes[cost.argmin()])  # the best is usually taken, which spares sorting the rest
        yield from indexes[cost.argsort(kind="stable")[1:]].tolist()

    def _loss(
        self, mix: Mix, nodes: NodeSet, need: Resources, positions: NDArray[np.intp], shares: Floats | None
    ) -> Floats:
        """For the set's nodes at these positions. A node's loss is kept until something starts on it."""
        if (key := (mix, nodes, need)) not in self._losses:
            self._losses[key] = np.full(len(self.timelines), nan)
        losses = self._losses[key]
        if len(stale := positions[np.isnan(losses[nodes.indexes[positions]])]):
            rows = nodes.indexes[stale]
            idle = Idle(self.idle_gpus, self.idle_parts, self.idle_cpus, self.idle_memory_gib).rows(rows)
            if shares is None:
                losses[rows] = mix.loss(idle, need)
            else:
                losses[rows] = mix.loss_by_device(idle, need, shares[stale]).min(axis=1)
        return losses[nodes.indexes[positions]].round(9)  # so that rounding errors break no tie

    def _in_the_way(self, index: int, end: float, lent_s: float) -> list[Allocation]:
        overlapping = timeline.during(self.timelines[index], self.now, end)
        if lent_s == inf:
            return overlapping
        return [
            each
            for each in overlapping
            if each.start < self.now + lent_s
            or each.kind is not Kind.RESERVATION
            or each.holder not in self.lenders
        ]

    def free_until(self, assignments: Assignments, start: float) -> float:
        """From `start`, the first moment at which one of these assignments is not free."""
        by_node = defaultdict(list)
        for each in assignments:
            by_node[self.fleet.index_of[each.node]].append(each)
        return min(
            timeline.held_until(self.fleet.whole[index], held, self.timelines[index], start)
            for index, held in by_node.items()
        )


def _shares(nodes: NodeSet, role: Role) -> Floats | None:
    """The least that a replica would take of one GPU at each of the nodes. None if it takes no part."""
    if role.gpus and nodes.least_asks is not None:
        return nodes.least_asks
    return np.full(len(nodes.indexes), float(role.need.share)) if is_part(role.gpus) else None


@lru_cache(maxsize=1)
def when_empty(fleet: Fleet) -> Capacity:
    """The fleet with nothing on it. Callers share the result, so they may `fit` but must not `take`."""
    return Capacity(fleet, 0, ())
