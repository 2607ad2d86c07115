"""What would fit instead. Nothing here counts on a move, so `book` accepts every answer.

These searches need all the allocations from the request's start onwards. Preemptible tasks are ignored.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum

from scheduling.engine import timeline
from scheduling.engine.booking.calendar import Calendar
from scheduling.engine.booking.exclusivity import WHOLE_NODE, with_closures
from scheduling.engine.booking.placement import Choice
from scheduling.engine.booking.request import Request, most_spread, uneven_needs
from scheduling.engine.fleet import Allocation, Node
from scheduling.engine.matching import Candidate
from scheduling.engine.resources import NO_DEVICES, Resources, count
from scheduling.engine.timeline import Timeline

MINUTE_S = 60  # times that are offered can be typed into a form
SHORTEST_OFFER_S = 15 * MINUTE_S


class Change(StrEnum):
    LATER = "later"
    FEWER = "fewer"
    SHORTER = "shorter"
    ELSEWHERE = "elsewhere"  # another pool, which takes another calendar


def _next_start(
    candidate: Candidate, rivals: Timeline, need: Resources, start: float, length_s: float
) -> float:
    """`start` if the need fits then, or else the first whole minute at which it does."""
    while start < (found := timeline.earliest(candidate, need, rivals, start, length_s)) < math.inf:
        start = math.ceil(found / MINUTE_S) * MINUTE_S
        if start == found:
            break
    return found


def _choices(request: Request, calendar: Calendar) -> Iterator[list[Choice]]:
    """For each GPU model that would do, the candidates with their timelines from the request's start on."""
    rivals = calendar.rivals(request, request.start)
    if calendar.preemptible:
        rivals = {node: [each for each in rivals[node] if not each.preemptible] for node in rivals}
    for candidates in calendar.candidates(request).values():
        yield [(each, rivals[each.node.id]) for each in candidates]


def _tiers(request: Request, choices: list[Choice]) -> Iterator[tuple[Resources, int, list[Choice]]]:
    """Each distinct need, how many nodes must meet it, and the choices that are large enough."""
    if needs := uneven_needs(request, [candidate for candidate, _ in choices]):
        tiers = [(need, 1, [choice]) for need, choice in zip(needs, choices, strict=True)]
    else:
        tiers = [(need, nodes, choices) for need, nodes in request.tiers()]
    for need, nodes, among in tiers:
        yield need, nodes, [(c, with_closures(rivals, c.node, need)) for c, rivals in among if c.covers(need)]


def earliest(request: Request, calendar: Calendar) -> Request | None:
    """The request at its first start that fits, from its own onwards. None if it could never fit."""
    start = min((_first_start(request, each) for each in _choices(request, calendar)), default=math.inf)
    if math.isinf(start):
        return None
    return replace(request, start=start, end=start + request.end - request.start)


def _first_start(request: Request, choices: list[Choice]) -> float:
    """If a need must be met on n nodes, nothing starts before the n-th node's next start: leap there."""
    start, length_s = request.start, request.end - request.start
    tiers = []
    for need, nodes, able in _tiers(request, choices):
        if len(able) < nodes:
            return math.inf
        tiers.append((need, nodes, able, [(-math.inf, index) for index in range(len(able))]))
    while True:
        leap = start
        for need, nodes, able, starts in tiers:
            while starts[0][0] < start:
                index = starts[0][1]
                heapq.heapreplace(starts, (_next_start(*able[index], need, start, length_s), index))
            soonest = [heapq.heappop(starts) for _ in range(nodes)]
            leap = max(leap, soonest[-1][0])
            for entry in soonest:
                heapq.heappush(starts, entry)
        if leap == start:
            return start
        start = leap


def latest_end(request: Request, calendar: Calendar) -> float:
    """How long the request could last from its start: the start itself if not at all, or infinity."""
    ends = [request.start]
    for choices in _choices(request, calendar):
        end = math.inf
        for need, nodes, able in _tiers(request, choices):
            lasts = [timeline.free_until(each, need, rivals, request.start) for each, rivals in able]
            end = min(end, sorted(lasts)[-nodes] if len(lasts) >= nodes else request.start)
        ends.append(end)
    return max(ends)


def next_free_slot(
    node: Node, allocations: Iterable[Allocation], after: float, length_s: float
) -> tuple[float, float]:
    """The first stretch of at least this length in which nothing is on the node. It may be endless."""
    firm = sorted((each for each in allocations if not each.preemptible), key=timeline.IN_ORDER)
    candidate, rivals = Candidate.of(node, NO_DEVICES), with_closures(firm, node, WHOLE_NODE)
    start = _next_start(candidate, rivals, WHOLE_NODE, after, length_s)
    return start, timeline.free_until(candidate, WHOLE_NODE, rivals, start)


def fewest_nodes(gpus: float, candidates: Sequence[Candidate]) -> int | None:
    """How many of these nodes it takes to spread so many GPUs evenly."""
    sizes = sorted((count(each.devices) for each in candidates), reverse=True)
    counts = range(math.ceil(gpus / sizes[0]), min(math.ceil(gpus), len(sizes)) + 1)
    return next((nodes for nodes in counts if most_spread(sizes, nodes) >= gpus), None)


def shorter(request: Request, calendar: Calendar) -> Request | None:
    end = latest_end(request, calendar)
    if end >= request.end:
        return None
    end -= end % MINUTE_S
    return replace(request, end=end) if end - request.start >= SHORTEST_OFFER_S else None


def fewer(request: Request, calendar: Calendar) -> Request | None:
    """The most GPUs that fit, on as many nodes or fewer. No node is asked for more than before."""
    most, least = int(request.need(0).gpus), request.need(request.nodes - 1)._replace(gpus=1)
    best = (0, 0)
    for choices in _choices(request, calendar) if request.gpus > 1 else ():
        free = (
            timeline.fit(each, least, timeline.during(rivals, request.start, request.end))
            for each, rivals in choices
        )
        sizes = sorted((min(most, count(each)) for each in free if each), reverse=True)[: request.nodes]
        # Among nodes with equally many free, taking them all gives most.
        for nodes in {size: nodes for nodes, size in enumerate(sizes, start=1)}.values():
            best = max(best, (min(most_spread(sizes, nodes), int(request.gpus) - 1), -nodes))
    gpus, nodes = best[0], -best[1]
    if not gpus:
        return None
    nodes = min(nodes, gpus)
    return replace(
        request, gpus=gpus, nodes=nodes, cpus=least.cpus * nodes, memory_gib=least.memory_gib * nodes
    )


def alternatives(request: Request, calendar: Calendar) -> dict[Change, Request]:
    """For a request that does not fit: the nearest that do, each differing from it in one way."""
    found = {
        Change.LATER: earliest(request, calendar),
        Change.FEWER: fewer(request, calendar),
        Change.SHORTER: shorter(request, calendar),
    }
    return {change: other for change, other in found.items() if other and other != request}
