"""What the engine knows of machines and of the ledger.

Times are epoch seconds and periods are half-open.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby, repeat
from math import inf
from operator import attrgetter
from typing import NamedTuple, Self, TypeVar

from hardware import mig
from hardware.taints import Taint
from scheduling.engine.parts import WHOLE, slice_parts
from scheduling.engine.resources import Assignment, Devices, devices_of

T = TypeVar("T")
LimitKey = tuple[int, str | int]  # a person, and the id of a pool or of a class's reservation


@dataclass(frozen=True, slots=True)
class Gpu:
    index: int
    model: str
    vendor: str = ""
    memory_gib: float | None = None
    parts: int = WHOLE  # fewer of a MIG slice, and inside a reservation that holds only part of it
    mig_profile: str = ""

    @classmethod
    def of(cls, index: int, model: str, vendor: str = "", memory_gib: float | None = None) -> Self:
        """A board or a MIG slice, as its model says."""
        return cls(index, model, vendor, memory_gib, slice_parts(model), mig.profile_of(model))


class Occupant(NamedTuple):
    """Outside work on a node's GPUs, without a booking."""

    devices: Devices
    user: int | None
    until: float  # a guess: a booking that starts later need not avoid it


@dataclass(slots=True)  # not frozen, for the speed of making thousands
class Node:
    """A node that takes work. Unknown CPUs or memory are None, and are not enforced."""

    id: int
    name: str
    pool: str
    site: str
    gpus: tuple[Gpu, ...] = ()  # only those in service
    cpus: int | None = None
    memory_gib: int | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()  # without its own pool's, which all work sent there tolerates
    reservable: bool = True
    projects: frozenset[int] | None = None  # the only projects that may use it; None is all
    shares_gpus: bool = False  # its cluster time-slices them, so a pod can be given only one
    occupants: tuple[Occupant, ...] = ()
    is_delegated: bool = False  # to its cluster's own scheduler, which places tasks and reserves whole nodes
    # Where a cluster picks the board, it can keep only one size of part from overfilling it.
    only_part: int | None = None  # WHOLE if it can give no part
    gives_whole_gpus: bool = True  # to a replica. It cannot if the cluster may put parts beside that


def all_devices(gpus: Iterable[Gpu]) -> Devices:
    return devices_of(gpu.index for gpu in gpus)


def from_gpus(nodes: Iterable[Node], compute: Callable[[tuple[Gpu, ...]], T]) -> Iterator[tuple[Node, T]]:
    """Each node with `compute(node.gpus)`, which is worked out once for each run of like nodes."""
    for gpus, alike in groupby(nodes, attrgetter("gpus")):
        yield from zip(alike, repeat(compute(gpus)))


class Kind(StrEnum):
    RESERVATION = "reservation"
    TASK = "task"
    MAINTENANCE = "maintenance"


@dataclass(slots=True, unsafe_hash=True)  # not frozen, for the speed of making thousands
class Allocation:
    """Part of a node, held over a period by a reservation, task or maintenance window."""

    id: int
    kind: Kind
    holder: int  # the id of the reservation, task or window
    node: int
    devices: Devices
    cpus: int
    memory_gib: int
    start: float
    end: float
    parent: int | None = None  # the reservation's allocation that this one lies inside
    preemptible: bool = False  # a task that a new reservation may cut short
    grace_s: int = 0  # the warning that such a task is owed
    share: int = WHOLE  # of each of the devices
    # Only the queue's snapshots have these.
    group: int | None = None  # the one that it counts against
    limit: LimitKey | None = None  # the personal limit that it counts against
    likely_end: float = inf  # of a task, if that has been predicted

    @classmethod
    def of(cls, held: Assignment, start: float, end: float, kind: Kind, holder: int = 0, id: int = 0) -> Self:
        amounts = held.devices, held.cpus, held.memory_gib
        return cls(id, kind, holder, held.node, *amounts, start, end, share=held.share)

    def end_if_evicted(self, now: float) -> float:
        return min(self.end, now + self.grace_s)

    def is_leaving(self, now: float) -> bool:
        """Whether it is within its grace period, so that evicting it would gain nothing."""
        return self.end - self.grace_s <= now

    @property
    def assignment(self) -> Assignment:
        return Assignment(self.node, self.devices, self.cpus, self.memory_gib, self.share)
