"""Amounts of a node, and sets of its GPUs. This is the only module that does bit arithmetic.

`gpus` is always a number, and `devices` is always a set. Other code treats a `Devices` value as opaque:
it may store one, compare two, test one for emptiness, and pass them to these functions.

Whatever is held is a set of devices and a `share` of each. A need is for whole GPUs or for part of one, and a
device of which any part is held is not free to a need of whole ones.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from math import ceil, inf
from typing import NamedTuple, Protocol

from scheduling.engine.parts import WHOLE, from_parts, is_part, to_parts

# Some of one node's GPUs. Bit `i` stands for the GPU with index `i`, as in the column `gpu_mask`.
Devices = int

NO_DEVICES: Devices = 0

Parts = tuple[tuple[int, int], ...]  # the indices of some devices, each with a number of its parts

count: Callable[[Devices], int] = int.bit_count
common: Callable[[Devices, Devices], Devices] = operator.and_
union: Callable[[Devices, Devices], Devices] = operator.or_


def without(devices: Devices, removed: Devices) -> Devices:
    return devices & ~removed


def union_of(sets: Iterable[Devices]) -> Devices:
    return reduce(union, sets, NO_DEVICES)


def devices_of(indices: Iterable[int]) -> Devices:
    return sum(1 << index for index in set(indices))


def indices_of(devices: Devices) -> list[int]:
    if devices.bit_count() == 1:
        return [devices.bit_length() - 1]
    return [index for index in range(devices.bit_length()) if devices >> index & 1]


def includes(devices: Devices, index: int) -> bool:
    return bool(devices >> index & 1)


def pick(free: Devices, gpus: int, preferred: Iterable[Devices] = ()) -> Devices:
    """Up to `gpus` of the free devices: from each preferred set in turn, then any, lowest index first."""
    if count(free) <= gpus:
        return free
    left = free
    for choice in preferred:
        choice &= left
        while choice and gpus:
            lowest = choice & -choice
            choice, left, gpus = choice ^ lowest, left ^ lowest, gpus - 1
    for _ in range(gpus):
        left &= left - 1  # takes the lowest
    return free ^ left


def cheapest(free: Devices, gpus: int, priced: Iterable[tuple[Devices, float]]) -> Devices:
    """Up to `gpus` of the free devices, where a device costs the prices of all the sets that include it."""
    if count(free) <= gpus:
        return free
    costs = dict.fromkeys(indices_of(free), 0.0)
    for devices, price in priced:
        for index in indices_of(devices & free):
            costs[index] += price
    return devices_of(sorted(costs, key=costs.__getitem__)[:gpus])


class Resources(NamedTuple):
    """What something needs of one node."""

    gpus: float = 0
    cpus: int = 0
    memory_gib: int = 0

    @property
    def share(self) -> int:
        """Of each device that meets it."""
        return to_parts(self.gpus) if 0 < self.gpus < 1 else WHOLE

    def plus(self, other: "Resources") -> "Resources":
        """A part is never split between two GPUs, so one that overflows the last GPU begins another."""
        gpus = self.gpus + other.gpus
        if is_part(other.gpus) and gpus > ceil(self.gpus):
            gpus = ceil(self.gpus) + other.gpus
        return Resources(gpus, self.cpus + other.cpus, self.memory_gib + other.memory_gib)


def suffice(devices: Devices, need: Resources) -> bool:
    """Whether the devices give the GPUs that are needed."""
    return devices.bit_count() >= need.gpus


# The classes below are never changed once made. A frozen dataclass takes four times as long to create,
# and one page may need ten thousand.


@dataclass(slots=True, unsafe_hash=True)
class Assignment:
    """Particular devices of one node, with CPUs and memory."""

    node: int
    devices: Devices
    cpus: int = 0
    memory_gib: int = 0
    share: int = WHOLE  # of each of the devices


class Held(Protocol):
    """An assignment or an allocation."""

    devices: Devices
    cpus: int
    memory_gib: int
    share: int


def gpus_of(held: Held, among: Devices = ~NO_DEVICES) -> float:
    """How many GPUs it holds, in all or among these devices."""
    devices = (held.devices & among).bit_count()
    return devices if held.share == WHOLE else from_parts(devices * held.share)


def amount_of(held: Held) -> Resources:
    return Resources(gpus_of(held), held.cpus, held.memory_gib)


def combined(assignments: Iterable[Assignment]) -> list[Assignment]:
    """One assignment for each node, with these ones' CPUs and memory, and the whole of their devices."""
    by_node: dict[int, Assignment] = {}
    for each in assignments:
        if seen := by_node.get(each.node):
            amounts = seen.cpus + each.cpus, seen.memory_gib + each.memory_gib
            each = Assignment(each.node, seen.devices | each.devices, *amounts)
        by_node[each.node] = each
    return list(by_node.values())


@dataclass(slots=True)
class FreeResources:
    """What is on offer at one node. CPUs or memory that are unknown are infinite."""

    devices: Devices  # those that are wholly free
    cpus: float
    memory_gib: float
    partly_free: Parts = field(default=(), kw_only=True)
    # For work whose share depends on the device, such as a slice of memory. Its need is then an upper bound.
    asks: Parts = field(default=(), kw_only=True)

    @classmethod
    def inside(cls, held: Held) -> "FreeResources":
        """What a reservation offers its tasks. One that names no CPUs or memory sets no limit on them."""
        amounts = held.cpus or inf, held.memory_gib or inf
        if held.share == WHOLE:
            return cls(held.devices, *amounts)
        return cls(
            NO_DEVICES, *amounts, partly_free=tuple((at, held.share) for at in indices_of(held.devices))
        )

    def gives_part(self, need: Resources) -> bool:
        """Whether the need is met here with a share of one device."""
        return 0 < need.gpus < 1 or (need.gpus == 1 and bool(self.asks))

    def parts(self) -> dict[int, int]:
        """What is free of each device, by index."""
        return dict.fromkeys(indices_of(self.devices), WHOLE) | dict(self.partly_free)

    def shares(self, need: Resources) -> dict[int, int]:
        """By index, the devices with room for a need of one part, and the share that it would take."""
        most, asks = need.share, dict(self.asks)
        shares = ((index, asks.get(index, most), left) for index, left in self.parts().items())
        return {index: share for index, share, left in shares if share <= min(left, most)}

    def able(self, need: Resources) -> Devices:
        """The devices among which the need can choose."""
        return devices_of(self.shares(need)) if self.gives_part(need) else self.devices

    def covers(self, need: Resources) -> bool:
        gpus, cpus, memory_gib = need
        devices = self.able(need) if self.asks or 0 < gpus < 1 else self.devices
        return devices.bit_count() >= gpus and self.cpus >= cpus and self.memory_gib >= memory_gib

    def has_devices(self, held: Held) -> bool:
        """Whether its share of its very devices is free."""
        left = dict(self.partly_free)
        return all(left.get(index, 0) >= held.share for index in indices_of(held.devices & ~self.devices))

    def has(self, held: Held) -> bool:
        return self.has_devices(held) and self.cpus >= held.cpus and self.memory_gib >= held.memory_gib

    def assign(self, node: int, need: Resources, preferred: Iterable[Devices] = ()) -> Assignment:
        """Meet a need that these resources cover."""
        devices = pick(self.able(need), ceil(need.gpus), preferred)
        share = self.shares(need)[indices_of(devices)[0]] if self.gives_part(need) else WHOLE
        return Assignment(node, devices, need.cpus, need.memory_gib, share)

    def minus(self, held: Held) -> "FreeResources":
        devices, partly_free = self.devices & ~held.devices, self.partly_free
        if partly_free or held.share < WHOLE:
            left = (
                (at, parts - held.share * includes(held.devices, at)) for at, parts in self.parts().items()
            )
            partly_free = tuple((at, parts) for at, parts in left if 0 < parts < WHOLE)
        cpus, memory_gib = self.cpus - held.cpus, self.memory_gib - held.memory_gib
        return FreeResources(devices, cpus, memory_gib, partly_free=partly_free, asks=self.asks)
