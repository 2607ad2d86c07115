"""What is free when, for bookings, the queue and the carbon planner.

A node's timeline is the list of its allocations, in order of start. `capacity` is what the caller could
use of the node if its timeline were empty. Maintenance leaves nothing free, whatever it was recorded to hold.
"""

from bisect import insort
from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import inf
from operator import attrgetter
from typing import TypeVar

from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.parts import WHOLE
from scheduling.engine.resources import (
    NO_DEVICES,
    Devices,
    FreeResources,
    Held,
    Parts,
    Resources,
    includes,
    indices_of,
    suffice,
    union,
    union_of,
    without,
)

Timeline = list[Allocation]
Amount = TypeVar("Amount", int, float)

IN_ORDER = attrgetter("start", "end", "devices", "holder")
MAINTENANCE = Kind.MAINTENANCE
NOTHING = Resources()
CLOSED = FreeResources(NO_DEVICES, -1, -1)  # does not cover even a need of nothing


def by_node(nodes: Iterable[int], allocations: Iterable[Allocation]) -> dict[int, Timeline]:
    """The timelines of these nodes."""
    timelines: dict[int, Timeline] = {node: [] for node in nodes}
    for each in allocations:
        if each.node in timelines and each.start < each.end:
            timelines[each.node].append(each)
    for timeline in timelines.values():
        if len(timeline) > 1:
            timeline.sort(key=IN_ORDER)
    return timelines


def add(timeline: Timeline, allocation: Allocation) -> None:
    insort(timeline, allocation, key=IN_ORDER)


def during(timeline: Iterable[Allocation], start: float, end: float) -> Timeline:
    return [each for each in timeline if each.end > start and each.start < end]


def peak(spans: Iterable[tuple[float, float, Amount]]) -> Amount:
    """The largest total at any moment, of amounts that each last from a start to an end."""
    changes: dict[float, Amount] = {}
    for start, end, amount in spans:
        changes[start] = changes.get(start, 0) + amount
        changes[end] = changes.get(end, 0) - amount
    return max(accumulate(map(changes.__getitem__, sorted(changes))), default=0)


def free_devices(devices: Devices, overlapping: Iterable[Allocation]) -> Devices | None:
    """The devices that none of these allocations holds, or None if one of them closes the node."""
    taken = NO_DEVICES
    for each in overlapping:
        if each.kind is MAINTENANCE:
            return None
        taken = union(taken, each.devices)
    return without(devices, taken)


def free(capacity: FreeResources, overlapping: Sequence[Allocation]) -> FreeResources:
    """What is free all through a period, given the allocations that overlap it."""
    if (devices := free_devices(capacity.devices, overlapping)) is None:
        return CLOSED
    cpus, memory_gib = capacity.cpus, capacity.memory_gib
    # Never below zero: a node that has shrunk under its allocations still suits a need of no CPUs.
    if cpus < inf and (spans := [(a.start, a.end, a.cpus) for a in overlapping if a.cpus]):
        cpus = max(0, cpus - peak(spans))
    if memory_gib < inf and (spans := [(a.start, a.end, a.memory_gib) for a in overlapping if a.memory_gib]):
        memory_gib = max(0, memory_gib - peak(spans))
    partly_free = _partly_free(capacity, overlapping)
    return FreeResources(devices, cpus, memory_gib, partly_free=partly_free, asks=capacity.asks)


def _partly_free(capacity: FreeResources, overlapping: Sequence[Allocation]) -> Parts:
    """What is left of each shared device at its busiest moment."""
    shared = [each.devices for each in overlapping if each.share < WHOLE]
    if not shared and not capacity.partly_free:
        return ()
    parts, left = capacity.parts(), []
    for index in sorted(parts.keys() & {*indices_of(union_of(shared)), *dict(capacity.partly_free)}):
        held = peak((a.start, a.end, a.share) for a in overlapping if includes(a.devices, index))
        if held < parts[index]:
            left.append((index, parts[index] - held))
    return tuple(left)


def fit(capacity: FreeResources, need: Resources, overlapping: Sequence[Allocation]) -> Devices | None:
    """The devices among which the need can choose if it fits beside these allocations, or else None."""
    if capacity.asks or 0 < need.gpus < 1:
        return left.able(need) if (left := free(capacity, overlapping)).covers(need) else None
    devices = free_devices(capacity.devices, overlapping)
    if devices is None or not suffice(devices, need):
        return None
    if (need.cpus or need.memory_gib) and not free(capacity, overlapping).covers(need):
        return None
    return devices


def earliest(
    capacity: FreeResources, need: Resources, timeline: Timeline, after: float, length_s: float
) -> float:
    """The first moment from `after` at which the need fits for `length_s`, or infinity."""
    start = after if capacity.covers(need) else inf
    whole = NOTHING if capacity.asks or need.gpus < 1 else need  # a part may fit beside any one allocation
    while start < inf:
        overlapping = []
        for each in timeline:
            if each.start >= start + length_s:
                break
            if each.end <= start:
                continue
            if suffice(without(capacity.devices, each.devices), whole):
                overlapping.append(each)
            else:  # it leaves too few GPUs by itself
                start = each.end
                overlapping = [other for other in overlapping if other.end > start]
        overlapping.sort(key=attrgetter("end"), reverse=True)
        devices = capacity.devices
        for each in overlapping:
            if not suffice(devices := without(devices, each.devices), whole):
                start = each.end  # it and those that outlast it leave too few GPUs
                break
        else:
            if fit(capacity, need, overlapping) is not None:
                return start
            start = overlapping[-1].end
    return inf


def free_until(capacity: FreeResources, need: Resources, timeline: Timeline, start: float) -> float:
    """How long the need fits from `start`: `start` itself if not at all, or infinity."""
    overlapping = []
    for each in timeline:
        if each.end > start:
            overlapping.append(each)
            if fit(capacity, need, overlapping) is None:
                return max(start, each.start)
    return inf


def held_until(capacity: FreeResources, wanted: Sequence[Held], timeline: Timeline, start: float) -> float:
    """`free_until` for these very devices, all together."""
    overlapping = []
    for each in timeline:
        if each.end > start:
            overlapping.append(each)
            left = free(capacity, overlapping)
            for held in wanted:
                if not left.has(held):
                    return max(start, each.start)
                left = left.minus(held)
    return inf
