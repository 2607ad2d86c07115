"""What a booking adds to the timeline's rules: when it cannot share a node with just anything."""

from collections.abc import Sequence
from dataclasses import replace

from scheduling.engine import timeline
from scheduling.engine.fleet import Allocation, Kind, Node
from scheduling.engine.matching import Candidate
from scheduling.engine.resources import Devices, Resources, gpus_of
from scheduling.engine.timeline import Timeline

WHOLE_NODE = Resources()  # a need of nothing books the whole of a device that has no GPUs


def closes(allocation: Allocation, node: Node, need: Resources) -> bool:
    """Whether the allocation by itself keeps the need off the node.

    For a need without GPUs, an allocation of all that the node is known to have does so. A device with
    unknown CPUs and memory therefore takes one booking at a time.
    """
    if allocation.kind is Kind.MAINTENANCE or need == WHOLE_NODE or node.is_delegated:
        return True
    return (
        not need.gpus
        and gpus_of(allocation) >= len(node.gpus)
        and allocation.cpus >= (node.cpus or 0)
        and allocation.memory_gib >= (node.memory_gib or 0)
    )


def with_closures(allocations: Timeline, node: Node, need: Resources) -> Timeline:
    """The node's timeline, with whatever closes the node to this need shown as maintenance."""
    if need.gpus and not node.is_delegated:
        return allocations
    return [replace(a, kind=Kind.MAINTENANCE) if closes(a, node, need) else a for a in allocations]


def fit(candidate: Candidate, need: Resources, overlapping: Sequence[Allocation]) -> Devices | None:
    """`timeline.fit` for a booking."""
    node = candidate.node
    if (not need.gpus or node.is_delegated) and any(closes(each, node, need) for each in overlapping):
        return None
    return timeline.fit(candidate, need, overlapping)
