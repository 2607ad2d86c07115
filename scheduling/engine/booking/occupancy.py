"""Keeping reservations off GPUs that outside work occupies. It is a preference, and refuses nothing."""

from collections.abc import Iterable, Mapping, Sequence

from scheduling.engine.booking.request import Request
from scheduling.engine.fleet import Node
from scheduling.engine.resources import Assignment, Devices, common, count, pick, union_of, without


def choose(
    node: Node, request: Request, free: Devices, gpus: int, preferred: Sequence[Devices] = ()
) -> tuple[Devices, int, int]:
    """The best of the free devices, how many of them others occupy, and how many the owner does."""
    if not node.occupants:
        return pick(free, gpus, preferred), 0, 0
    own, others = _occupied(node, request)
    devices = pick(free, gpus, [without(each, others) for each in (own, *preferred, free)])
    return devices, count(common(devices, others)), count(common(devices, own))


def occupied_gpus(request: Request, assignments: Iterable[Assignment], nodes: Mapping[int, Node]) -> int:
    """How many of the assigned GPUs are occupied by others than the request's owner."""
    known = (each for each in assignments if each.node in nodes)
    return sum(count(common(each.devices, _occupied(nodes[each.node], request)[1])) for each in known)


def _occupied(node: Node, request: Request) -> tuple[Devices, Devices]:
    """By the request's owner, and by others."""
    present = [each for each in node.occupants if request.start < each.until]
    own = [each for each in present if each.user is not None and each.user == request.owner]
    return union_of(each.devices for each in own), union_of(
        each.devices for each in present if each not in own
    )
