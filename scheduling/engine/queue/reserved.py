"""The inside of reservations. Each of their allocations is treated as a small node, with the same id."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from operator import attrgetter

from scheduling.engine.fleet import Allocation, Kind, Node, T
from scheduling.engine.parts import WHOLE
from scheduling.engine.queue.capacity import Assignments, Capacity
from scheduling.engine.queue.decisions import Start
from scheduling.engine.queue.node_sets import Fleet
from scheduling.engine.queue.snapshot import PendingTask, Snapshot
from scheduling.engine.resources import Assignment, FreeResources, combined, common, includes, union_of

BLOCKED_FOR_S = 60  # assumed of an occupant whose end nobody knows


def blocking(occupied: Assignment, now: float) -> Allocation:
    return Allocation.of(occupied, now, now + BLOCKED_FOR_S, Kind.TASK)


def as_node(allocation: Allocation, node: Node, owned: bool) -> Node:
    """A reservation that names no CPUs or memory may use as many as the node has."""
    gpus = tuple(gpu for gpu in node.gpus if includes(allocation.devices, gpu.index))
    return replace(
        node,
        id=allocation.id,
        gpus=gpus if allocation.share == WHOLE else tuple(replace(g, parts=allocation.share) for g in gpus),
        cpus=allocation.cpus or node.cpus,
        memory_gib=allocation.memory_gib or node.memory_gib,
        projects=None if owned else node.projects,  # the owner was admitted on approval
    )


def in_the_way(
    wanted: Assignment, left: FreeResources, borrowers: Iterable[Allocation]
) -> Iterator[Allocation]:
    """Those that do not fit in what `wanted` leaves of a node. The first have most right to stay."""
    for each in borrowers:
        overflows = each.cpus > left.cpus or each.memory_gib > left.memory_gib
        if overflows or (common(each.devices, wanted.devices) and not left.has_devices(each)):
            yield each
        else:
            left = left.minus(each)


def _grouped(items: Iterable[T], key: Callable[[T], int]) -> dict[int, list[T]]:
    groups = defaultdict(list)
    for each in items:
        groups[key(each)].append(each)
    return groups


class Interiors:
    """The allocations of reservations, which are parents, and the tasks inside them, which are children."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.now = snapshot, snapshot.now

    # Most cycles need none of these, and a calendar may be long.

    @cached_property
    def parents(self) -> dict[int, Allocation]:
        """By id."""
        held = self.snapshot.allocations if self.snapshot.reservations else ()
        nodes = self.snapshot.fleet.index_of
        return {each.id: each for each in held if each.kind is Kind.RESERVATION and each.node in nodes}

    @cached_property
    def of_reservation(self) -> dict[int, list[Allocation]]:
        return _grouped(self.parents.values(), attrgetter("holder"))

    @cached_property
    def children(self) -> dict[int, list[Allocation]]:
        return _grouped((a for a in self.snapshot.allocations if a.parent is not None), attrgetter("parent"))

    @cached_property
    def blocked(self) -> dict[int, list[Assignment]]:
        return _grouped(self.snapshot.blocked, attrgetter("node"))

    def running(self, reservation: int) -> list[Allocation]:
        state = self.snapshot.reservations.get(reservation)
        parents = self.of_reservation.get(reservation, ()) if state and state.running else ()
        return [each for each in parents if each.start <= self.now]

    def for_owner(self, parents: Sequence[Allocation]) -> Capacity:
        fleet = self._fleet(parents, owned=True)
        return Capacity(fleet, self.now, self._occupants(parents), arrivals=self.snapshot.arrivals)

    def without_borrowers(self, fleet: Fleet, parents: Sequence[Allocation]) -> Capacity:
        """As if borrowers had left. GPUs that are idle, or that one is leaving anyway, are taken first."""
        staying = {
            each.id: union_of(c.devices for c in self._borrowers(each.id) if not c.is_leaving(self.now))
            for each in parents
        }
        own = (child for child in self._children(parents) if not child.preemptible)
        return Capacity(fleet, self.now, own, avoid=staying)

    def for_borrowers(self, parents: Sequence[Allocation]) -> Capacity:
        """Each parent's end is an endless allocation of a lender, so that a borrower may run up to it."""
        ends = [replace(each, node=each.id, start=each.end, end=inf) for each in parents]
        fleet, lenders = self._fleet(parents, owned=False), {each.holder for each in parents}
        return Capacity(fleet, self.now, [*self._occupants(parents), *ends], lenders=lenders)

    def start(self, task: PendingTask, assignments: Assignments, end: float) -> Start:
        """Turn assignments on parents into assignments on the real nodes."""
        parents = [self.parents[each.node] for each in assignments]
        return Start(
            task.id,
            tuple(replace(each, node=self.parents[each.node].node) for each in assignments),
            min(end, *(parent.end for parent in parents)),
            tuple(parent.id for parent in parents),
            borrowed=task.reservation is None,
        )

    def in_the_way(self, assignments: Assignments, cleared: Capacity) -> list[Allocation]:
        """The newest borrowers, until these devices, CPUs and memory suffice."""
        evicted: list[Allocation] = []
        for wanted in combined(assignments):
            borrowers = sorted(self._borrowers(wanted.node), key=lambda c: (c.is_leaving(self.now), c.start))
            evicted += in_the_way(wanted, cleared.idle_on(wanted.node), borrowers)
        return evicted

    def _fleet(self, parents: Iterable[Allocation], owned: bool) -> Fleet:
        fleet = self.snapshot.fleet
        nodes = (as_node(each, fleet.nodes[fleet.index_of[each.node]], owned) for each in parents)
        return Fleet(nodes, fleet.clusters)

    def _borrowers(self, parent: int) -> list[Allocation]:
        return [child for child in self.children.get(parent, ()) if child.preemptible]

    def _children(self, parents: Iterable[Allocation]) -> Iterator[Allocation]:
        return (replace(child, node=each.id) for each in parents for child in self.children.get(each.id, ()))

    def _occupants(self, parents: Sequence[Allocation]) -> Iterator[Allocation]:
        yield from self._children(parents)
        for each in parents:
            for busy in self.blocked.get(each.node, ()):
                yield blocking(Assignment(each.id, busy.devices, share=busy.share), self.now)
