"""Work that Compute Tide did not launch: which GPUs it occupies, and whose those are.

A workstation says which GPUs a process uses. A cluster says only how many a pod has, so a pod is counted
where it does least harm: in its own reservation, then on GPUs that nobody holds, and last on someone else's.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.parts import WHOLE
from scheduling.engine.resources import indices_of


class ExternalWork(NamedTuple):
    """One piece of outside work, as a backend or a reporter sees it."""

    key: str  # the same in every look, and unique within one
    node: int | None  # None while it waits for one
    gpus: int
    gpu_indices: Sequence[int] = ()  # empty where only the count is known
    reservation: int | None = None  # the one that it is entitled to use
    login: str | None = None  # of its process: None without a process, and "" if the owner is hidden
    namespace: str = ""
    name: str = ""
    cpus: int = 0
    memory_gib: int = 0
    pid: int | None = None  # with `process_start`, where the process can be stopped
    process_start: float | None = None
    protected: str = ""  # why its machine would refuse to stop it
    start: float | None = None  # with `end`, where a cluster's own scheduler has promised it this period
    end: float | None = None
    mig_profile: str = ""  # of the devices, if it asked for slices by name


class Attribution(NamedTuple):
    node: int
    gpu_indices: list[int]
    is_booked: bool  # it lies wholly inside its own reservation
    in_maintenance: bool
    conflicts_with: frozenset[int]  # reservations that are short of GPUs because of it
    displaces: frozenset[int]  # tasks that borrow GPUs which its reservation now wants back


class _NodeGpus:
    """One node's GPUs, by who holds them."""

    def __init__(
        self,
        node: int,
        fitted: Iterable[int],
        profiles: Mapping[int, str],
        allocations: Sequence[Allocation],
        now: float,
    ) -> None:
        self.node, self.unattributed = node, set(fitted)
        self.profiles = {index: profiles.get(index, "") for index in self.unattributed}
        self.reserved: dict[int, set[int]] = defaultdict(set)
        self.lent: dict[tuple[int, int], set[int]] = defaultdict(set)  # by lender and borrower
        self.parts: dict[int, set[int]] = {}  # by a reservation of part of a GPU: that GPU, until it is used
        self.in_tasks: set[int] = set()
        self.in_maintenance: set[int] = set()
        self.held_later: set[int] = set()
        holders = {each.id: each.holder for each in allocations}
        parents = {each.parent for each in allocations if each.parent is not None and each.start <= now}
        for allocation in allocations:
            indices = indices_of(allocation.devices)
            if allocation.start > now:
                self.held_later.update(indices)
            elif allocation.kind is Kind.RESERVATION:
                self.reserved[allocation.holder].update(indices)
                if allocation.share < WHOLE:
                    self.parts[allocation.holder] = set(() if allocation.id in parents else indices)
            elif allocation.kind is Kind.MAINTENANCE:
                self.in_maintenance.update(indices)
            else:
                self.in_tasks.update(indices)
                if allocation.parent is not None and allocation.preemptible:
                    self.lent[holders.get(allocation.parent, 0), allocation.holder].update(indices)

    def idle_in(self, reservation: int | None) -> set[int]:
        if reservation in self.parts:  # whatever its neighbours do
            return self.parts[reservation] & self.profiles.keys()
        return self.reserved.get(reservation or 0, set()) & self.unattributed - self.in_tasks

    def lent_by(self, reservation: int | None) -> set[int]:
        lent = (indices for (lender, _), indices in self.lent.items() if lender == reservation)
        return self.unattributed & set().union(*lent)

    def of_its_kind(self, work: ExternalWork) -> set[int]:
        """A node that has only slices of one profile may offer them as if they were GPUs."""
        like = {index for index, profile in self.profiles.items() if profile == work.mig_profile}
        return like or set(self.profiles)

    def is_booked(self, work: ExternalWork) -> bool:
        if work.reservation is None or work.reservation not in self.reserved:
            return False
        if work.gpu_indices:
            return self.reserved[work.reservation].issuperset(work.gpu_indices)
        usable = self.idle_in(work.reservation) | self.lent_by(work.reservation)
        return work.gpus <= len(usable & self.of_its_kind(work))

    def attribute(self, work: ExternalWork) -> Attribution:
        is_booked = self.is_booked(work)
        taken = set(work.gpu_indices or self._least_harmful(work, is_booked))
        self.unattributed -= taken
        if work.reservation in self.parts:
            self.parts[work.reservation] -= taken
        loans = self.lent.items() if is_booked else ()
        holders = {pk for pk, indices in self.reserved.items() if indices & taken}
        return Attribution(
            self.node,
            sorted(taken),
            is_booked,
            bool(taken & self.in_maintenance),
            frozenset(() if is_booked else holders - {work.reservation}),  # or they only share its GPU
            frozenset(task for (lender, task), lent in loans if lender == work.reservation and lent & taken),
        )

    def _least_harmful(self, work: ExternalWork, is_booked: bool) -> list[int]:
        without_task = self.unattributed - self.in_tasks
        unheld = without_task.difference(*self.reserved.values())
        choices = (
            self.idle_in(work.reservation),
            self.lent_by(work.reservation) if is_booked else set(),
            unheld - self.held_later,
            unheld,
            without_task,
            self.unattributed,
        )
        # Highest index first, since bookings fill a node from 0.
        in_order = dict.fromkeys(index for choice in choices for index in sorted(choice, reverse=True))
        return list(filter(self.of_its_kind(work).__contains__, in_order))[: work.gpus]


def attribute(
    found: Sequence[ExternalWork],
    fitted: Mapping[int, Iterable[int]],
    allocations: Iterable[Allocation],
    now: float,
    profiles: Mapping[int, Mapping[int, str]] = {},
) -> list[Attribution | None]:
    """One result for each piece of work, where earlier pieces choose first.

    `fitted` is each node's GPU indices, and `allocations` are those in force now or soon. Work that waits
    for a node gets None unless its reservation has room for it. `profiles` has MIG slices, by node and index.
    """
    by_node, nodes_of = defaultdict(list), defaultdict[int | None, list[int]](list)
    for allocation in allocations:
        by_node[allocation.node].append(allocation)
        if allocation.kind is Kind.RESERVATION:
            nodes_of[allocation.holder].append(allocation.node)
    nodes = {
        node: _NodeGpus(node, indices, profiles.get(node, {}), by_node[node], now)
        for node, indices in fitted.items()
    }
    results: list[Attribution | None] = [None] * len(found)
    unbooked = []
    known_first = sorted(enumerate(found), key=lambda each: (not each[1].gpu_indices, each[1].node is None))
    for position, work in known_first:
        candidates = nodes_of[work.reservation] if work.node is None else [work.node]
        if fitting := [nodes[pk] for pk in candidates if work.gpu_indices or nodes[pk].is_booked(work)]:
            idle = (node for node in fitting if len(node.idle_in(work.reservation)) >= work.gpus)
            results[position] = next(idle, fitting[0]).attribute(work)
        elif work.node is not None:
            unbooked.append((position, nodes[work.node]))
    for position, node in unbooked:
        results[position] = node.attribute(found[position])
    return results
