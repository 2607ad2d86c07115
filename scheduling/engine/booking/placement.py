"""Where a request goes when nothing else moves."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from scheduling.engine import resources, timeline
from scheduling.engine.booking import occupancy
from scheduling.engine.booking.calendar import Calendar
from scheduling.engine.booking.exclusivity import WHOLE_NODE, closes, fit
from scheduling.engine.booking.request import Request, uneven_needs
from scheduling.engine.fleet import Allocation, all_devices
from scheduling.engine.matching import Candidate
from scheduling.engine.parts import WHOLE, is_part
from scheduling.engine.resources import (
    Assignment,
    Devices,
    FreeResources,
    Resources,
    common,
    count,
    devices_of,
    gpus_of,
    includes,
    suffice,
)
from scheduling.engine.timeline import Timeline

PRUNE_ABOVE = 8  # candidates for each node that is needed; with fewer, pruning costs more than it saves

Choice = tuple[Candidate, Timeline]  # with the allocations that overlap the request there
Price = Callable[[Allocation], float | None]  # what it costs to displace an allocation; None if it must stay


@dataclass(frozen=True, slots=True)
class Fit:
    assignments: tuple[Assignment, ...]
    gpu_model: str
    moved: Mapping[int, tuple[Assignment, ...]] = field(default_factory=dict)  # whole, by reservation
    cut: tuple[int, ...] = ()  # the ids of preemptible allocations that must end at the request's start


class Offer(NamedTuple):
    """One node's part of a request, once the `displaced` allocations have gone. Lower ranks are better."""

    rank: tuple[float, ...]
    assignment: Assignment
    displaced: Sequence[Allocation]


class Demand(NamedTuple):
    """Resources that are needed on each of `nodes` of the candidates."""

    need: Resources
    nodes: int
    candidates: Sequence[Candidate]


Options = Mapping[str, Sequence[Demand]]  # for each GPU model, the demands that make up the request


class Placement(NamedTuple):
    gpu_model: str
    offers: Sequence[Offer]

    def rank(self) -> list[float]:
        return [sum(column) for column in zip(*(each.rank for each in self.offers), strict=True)]

    def displaced(self) -> tuple[Allocation, ...]:
        return tuple(chain.from_iterable(each.displaced for each in self.offers))

    def fit(self) -> Fit:
        """The placement as a decision, given that only preemptible tasks were displaced."""
        cut = tuple(sorted(each.id for each in self.displaced()))
        return Fit(tuple(each.assignment for each in self.offers), self.gpu_model, cut=cut)


def must_stay(allocation: Allocation) -> None:
    return None


def price_of_cutting(allocation: Allocation) -> float | None:
    return 1 + gpus_of(allocation) if allocation.preemptible else None


def price_of_colliding(request: Request) -> Price:
    """The seconds for which an allocation overlaps the request."""
    start, end = request.start, request.end
    return lambda each: (each.end if each.end < end else end) - (each.start if each.start > start else start)


def offer(
    candidate: Candidate, need: Resources, request: Request, overlapping: Timeline, price: Price
) -> Offer | None:
    """The cheapest way to meet a need on one node.

    Among equal costs, GPUs that others' outside work occupies come last, and the owner's own come first.
    Then the smallest GPUs win, and then the tightest fit: first the one that uses least of the time in which
    the node was empty, since only empty nodes can take the largest requests, and then the one that leaves
    fewest GPUs. A part goes to the fullest shared GPU that has room.
    """
    displaced: Sequence[Allocation] = ()
    node, free, cost = candidate.node, fit(candidate, need, overlapping), 0.0
    if free is None:
        if price is must_stay or not (way := _make_way(candidate, need, overlapping, price)):
            return None
        free, cost, displaced = way
        overlapping = excluding(overlapping, displaced)
    size, spare = (candidate.size_class, float(count(free))) if need.gpus else (0, len(node.gpus))
    if (share := need.share) < WHOLE:
        shared = _fullest_first(candidate, free, overlapping)
        devices, occupied, own = occupancy.choose(node, request, free, 1, list(shared))
        spare = shared.get(devices, spare)
    else:
        devices, occupied, own = occupancy.choose(node, request, free, int(need.gpus))
    rank = (cost, occupied, -own, candidate.last_choice, size, _empty_s(request, overlapping), spare, node.id)
    if need == WHOLE_NODE:
        taken = Assignment(node.id, all_devices(node.gpus), node.cpus or 0, node.memory_gib or 0)
    else:
        taken = Assignment(node.id, devices, need.cpus, need.memory_gib, share)
    return Offer(rank, taken, displaced)


def _fullest_first(candidate: Candidate, among: Devices, overlapping: Timeline) -> dict[Devices, float]:
    """Each of these devices that is shared, with the fraction of it that is free."""
    partly_free = sorted(timeline.free(candidate, overlapping).partly_free, key=itemgetter(1))
    return {devices_of([index]): parts / WHOLE for index, parts in partly_free if includes(among, index)}


def excluding(allocations: Timeline, gone: Sequence[Allocation]) -> Timeline:
    ids = {each.id for each in gone}
    return [each for each in allocations if each.id not in ids]


def _empty_s(request: Request, overlapping: Timeline) -> float:
    empty_s, reached = 0.0, request.start
    for each in overlapping:
        if each.start > reached:
            empty_s += each.start - reached
        if each.end > reached:
            reached = each.end
    return empty_s + max(0, request.end - reached)


def _make_way(
    candidate: Candidate, need: Resources, overlapping: Timeline, price: Price
) -> tuple[Devices, float, list[Allocation]] | None:
    """The devices to take, the cost, and the allocations to displace."""
    prices, priced, staying = {}, [], []
    for each in overlapping:
        if (cost := price(each)) is None:
            staying.append(each)
        else:
            prices[each.id] = cost
            priced.append((each.devices, cost))
    if (devices := fit(candidate, need, staying)) is None:
        return None
    devices = resources.cheapest(devices, math.ceil(need.gpus), priced)
    gone = [a for a in overlapping if common(a.devices, devices) or closes(a, candidate.node, need)]
    if is_part(need.gpus):
        gone = _sharers_to_displace(candidate.parts(), devices, need, gone, prices)
    if need.cpus or need.memory_gib:
        left = excluding(overlapping, gone)
        while crowd := _first_overflow(candidate, need, left):
            gone.append(min((each for each in crowd if each.id in prices), key=lambda each: prices[each.id]))
            left.remove(gone[-1])
    return devices, sum(prices[each.id] for each in gone), gone


def _sharers_to_displace(
    parts: Mapping[int, int], device: Devices, need: Resources, sharers: Timeline, prices: Mapping[int, float]
) -> Timeline:
    """The sharers that must leave a device for the need to fit. The costliest stay while there is room."""
    size = tuple((index, parts[index]) for index in resources.indices_of(device))
    capacity = FreeResources(resources.NO_DEVICES, math.inf, math.inf, partly_free=size)
    staying: Timeline = []
    for each in sorted(sharers, key=lambda each: prices.get(each.id, math.inf), reverse=True):
        if timeline.fit(capacity, need, [*staying, each]) is not None:
            staying.append(each)
    return excluding(sharers, staying)


def _first_overflow(candidate: Candidate, need: Resources, overlapping: Timeline) -> list[Allocation]:
    """The allocations that hold the CPUs, or else the memory, when the need first stops fitting."""
    if timeline.fit(candidate, need, overlapping) is not None:
        return []
    present: list[Allocation] = []
    for new in overlapping:
        present = [*(each for each in present if each.end > new.start), new]
        if need.cpus and sum(each.cpus for each in present) + need.cpus > candidate.cpus:
            return [each for each in present if each.cpus]
        if need.memory_gib and sum(a.memory_gib for a in present) + need.memory_gib > candidate.memory_gib:
            return [each for each in present if each.memory_gib]
    return []


def options_for(request: Request, calendar: Calendar) -> Options:
    """Larger needs are served first, which loses nothing: a node that suits one suits all that follow."""
    tiers = request.tiers()
    before = [0, *(nodes for _, nodes in tiers)]

    def demands(candidates: Sequence[Candidate]) -> list[Demand]:
        if needs := uneven_needs(request, candidates):
            return [Demand(need, 1, [each]) for need, each in zip(needs, candidates, strict=True)]
        return [Demand(need, nodes - before[tier], candidates) for tier, (need, nodes) in enumerate(tiers)]

    return {model: demands(candidates) for model, candidates in calendar.candidates(request).items()}


def best_offers(
    request: Request, demands: Sequence[Demand], rivals: Callable[[int], Timeline], price: Price
) -> list[Offer] | None:
    """An offer for every need, each on a different node. `rivals` gives the allocations in a node's way."""
    chosen: list[Offer] = []
    taken: set[int] = set()
    for need, nodes, candidates in demands:
        choices = [(each, rivals(each.node.id)) for each in candidates if each.node.id not in taken]
        best = sorted(_contenders(choices, need, nodes, request, price), key=lambda each: each.rank)[:nodes]
        if len(best) < nodes:
            return None
        chosen += best
        taken.update(each.assignment.node for each in best)
    return chosen


def _contenders(
    choices: Sequence[Choice], need: Resources, nodes: int, request: Request, price: Price
) -> list[Offer]:
    """Offers that include the `nodes` best. A candidate that must cost more than those is skipped."""
    has_few = len(choices) < PRUNE_ABOVE * nodes
    choices = choices if has_few else _without_twins(choices, nodes)
    if has_few or price is must_stay:
        return [found for each, rivals in choices if (found := offer(each, need, request, rivals, price))]
    offers: list[Offer] = []
    cheapest: list[float] = []  # negated, so that the costliest of them is on top
    for least, index in sorted((_least_cost(*each, need, price), at) for at, each in enumerate(choices)):
        if len(cheapest) == nodes and least > -cheapest[0]:
            break
        if found := offer(choices[index][0], need, request, choices[index][1], price):
            offers.append(found)
            (heapq.heappush if len(cheapest) < nodes else heapq.heappushpop)(cheapest, -found.rank[0])
    return offers


def _without_twins(choices: Sequence[Choice], nodes: int) -> list[Choice]:
    """Empty nodes that are alike rank by their ids, which is their order, so only the first few can win."""
    kept, seen = [], Counter[tuple[object, ...]]()
    for choice in choices:
        each, rivals = choice
        if not rivals:
            node = each.node
            kind = each.devices, each.cpus, each.memory_gib, each.last_choice, each.size_class
            if seen[key := (kind, len(node.gpus), node.occupants)] == nodes:
                continue
            seen[key] += 1
        kept.append(choice)
    return kept


def _least_cost(candidate: Candidate, overlapping: Timeline, need: Resources, price: Price) -> float:
    """A lower bound on an offer's cost: the price of the costliest allocation that must be displaced."""
    if is_part(need.gpus):
        return 0
    free = candidate.devices
    priced = [(math.inf if (cost := price(each)) is None else cost, each.devices) for each in overlapping]
    for cost, devices in sorted(priced, reverse=True):
        if not suffice(free := resources.without(free, devices), need):
            return cost
    return 0


def cheapest_placement(
    request: Request, options: Options, calendar: Calendar, price: Price
) -> Placement | None:
    rivals = calendar.rivals(request, request.start, request.end)
    placements = [
        Placement(model, offers)
        for model, demands in options.items()
        if (offers := best_offers(request, demands, rivals.__getitem__, price))
    ]
    return min(placements, key=Placement.rank, default=None)
