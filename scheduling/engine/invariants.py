"""The rules that no set of allocations may break.

This is the check on the planners, so on purpose it shares no code with their timeline.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.parts import WHOLE
from scheduling.engine.resources import Devices, common, includes, indices_of, without


@dataclass(frozen=True, slots=True)
class Capacity:
    devices: Devices
    cpus: int | None
    memory_gib: int | None
    parts: int = WHOLE  # of each device
    slices: Mapping[int, int] = field(default_factory=dict)  # by index, the parts of those that have fewer


def violations(
    allocations: Iterable[Allocation], capacities: Mapping[int, Capacity], since: float
) -> Iterator[str]:
    """Every breach, in words. A node may have been larger once, so its capacity counts only from `since`."""
    by_id = {each.id: each for each in allocations if each.start < each.end}
    families = defaultdict(list)
    for each in by_id.values():
        families[each.node, each.parent].append(each)
    for (node, parent_id), siblings in families.items():
        if parent_id is None:
            yield from _overlaps(siblings, capacities[node], since)
        elif (parent := by_id.get(parent_id)) is None:
            yield f"{_name(siblings[0])} lies inside an allocation that holds nothing"
        else:
            yield from _outside(siblings, parent)
            # A reservation that names no CPUs or memory sets its tasks no limit on them.
            capacity = Capacity(parent.devices, parent.cpus or None, parent.memory_gib or None, parent.share)
            yield from _overlaps(siblings, capacity, parent.start)


def _name(allocation: Allocation) -> str:
    return f"{allocation.kind} {allocation.holder} on node {allocation.node}"


def _outside(children: list[Allocation], parent: Allocation) -> Iterator[str]:
    for child in children:
        if child.kind is not Kind.TASK or parent.kind is not Kind.RESERVATION:
            yield f"{_name(child)} may not lie inside {_name(parent)}"
        elif child.node != parent.node or child.start < parent.start or child.end > parent.end:
            yield f"{_name(child)} is not within {_name(parent)}"


def _overlaps(siblings: list[Allocation], capacity: Capacity, since: float) -> Iterator[str]:
    """Use only rises when an allocation starts, so those are the moments to check."""
    active: list[Allocation] = []
    for new in sorted(siblings, key=lambda each: each.start):
        active = [other for other in active if other.end > new.start]
        for other in active:
            if WHOLE in (new.share, other.share) and (shared := common(other.devices, new.devices)):
                yield f"{_name(new)} shares GPUs {indices_of(shared)} with {other.kind} {other.holder}"
            elif Kind.MAINTENANCE in (new.kind, other.kind):
                yield f"{_name(new)} overlaps {other.kind} {other.holder}"
        active.append(new)
        if new.share != WHOLE or capacity.parts != WHOLE:
            yield from _excess_parts(new, active, capacity.parts)
        if new.end <= since or new.kind is Kind.MAINTENANCE:
            continue
        if missing := without(new.devices, capacity.devices):
            yield f"{_name(new)} holds GPUs {indices_of(missing)}, which are not there to hold"
        counted = [other for other in active if other.end > since]
        for index in capacity.slices.keys() & indices_of(new.devices) if capacity.slices else ():
            held, parts = sum(a.share for a in counted if includes(a.devices, index)), capacity.slices[index]
            if held > parts:
                yield f"{_name(new)} overcommits MIG slice {index}, with {held:,} of {parts:,} parts"
        if capacity.cpus is not None and sum(other.cpus for other in counted) > capacity.cpus:
            yield f"{_name(new)} overcommits {capacity.cpus} CPUs"
        if capacity.memory_gib is not None and sum(each.memory_gib for each in counted) > capacity.memory_gib:
            yield f"{_name(new)} overcommits {capacity.memory_gib} GiB of memory"


def _excess_parts(new: Allocation, active: list[Allocation], parts: int) -> Iterator[str]:
    for index in indices_of(new.devices):
        held = sum(each.share for each in active if includes(each.devices, index))
        if new.share < 1:
            yield f"{_name(new)} holds no part of its GPU {index}"
        elif held > parts:
            yield f"{_name(new)} overcommits GPU {index}: {held:,} of its {parts:,} parts are held"
