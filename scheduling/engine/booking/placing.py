"""Where a request goes when nothing else moves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scheduling.engine.booking.calendar import Calendar, excludes, overflow, part_of, room
from scheduling.engine.booking.request import Request, Seat, Share
from scheduling.engine.fleet import Hold, Part, indices_of, mask_of

Price = Callable[[Hold], float | None]  # what it costs to displace a hold; None if it must stay


@dataclass(frozen=True, slots=True)
class Fit:
    parts: tuple[Part, ...]
    gpu_model: str
    moved: Mapping[int, tuple[Part, ...]] = field(default_factory=dict)  # all the parts of each that moves
    cut: tuple[int, ...] = ()  # the ids of preemptible holds that must end at the request's start


class Offer(NamedTuple):
    """A place for one share, once the `displaced` holds have gone. Lower ranks are better."""

    rank: tuple[float, ...]
    part: Part
    displaced: Sequence[Hold]


def must_stay(hold: Hold) -> None:
    return None


def price_of_cutting(hold: Hold) -> float | None:
    return 1 + hold.gpus.bit_count() if hold.preemptible else None


def offer(seat: Seat, share: Share, request: Request, holds: Sequence[Hold], price: Price) -> Offer | None:
    """The cheapest way to put a share among the holds that overlap it.

    Among equals the snuggest wins: the one that breaks into the least time in which the node was
    empty, since only empty nodes can take the largest requests, and then the one that leaves fewest GPUs.
    """
    free, cost, displaced = room(seat, share, holds), 0.0, []
    if free is None:
        if price is must_stay or not (way := _make_way(seat, share, holds, price)):
            return None
        free, cost, displaced = way
        holds = [hold for hold in holds if not any(hold is gone for gone in displaced)]
    spare = free.bit_count() if share.gpus else len(seat.node.gpus)
    rank = (cost, seat.shunned, _empty_s(request, holds), spare, seat.node.id)
    return Offer(rank, part_of(seat, share, free), displaced)


def _empty_s(request: Request, holds: Sequence[Hold]) -> float:
    empty_s, reached = 0.0, request.start
    for hold in holds:
        if hold.start > reached:
            empty_s += hold.start - reached
        if hold.end > reached:
            reached = hold.end
    return empty_s + max(0, request.end - reached)


def _make_way(
    seat: Seat, share: Share, holds: Sequence[Hold], price: Price
) -> tuple[int, float, list[Hold]] | None:
    """The GPUs to take, the cost, and the holds to displace."""
    prices = {id(hold): cost for hold in holds if (cost := price(hold)) is not None}
    gpus = room(seat, share, [hold for hold in holds if id(hold) not in prices])
    if gpus is None:
        return None
    if gpus.bit_count() > share.gpus:
        gpus = _cheapest(gpus, share.gpus, [(hold.gpus, prices.get(id(hold), 0)) for hold in holds])
    gone = [hold for hold in holds if excludes(hold, seat.node, share, gpus)]
    if share.cpus or share.memory_gib:
        left = [hold for hold in holds if not any(hold is each for each in gone)]
        while crowd := overflow(seat.node, share, left):
            gone.append(min((h for h in crowd if id(h) in prices), key=lambda hold: prices[id(hold)]))
            left.remove(gone[-1])
    return gpus, sum(prices[id(hold)] for hold in gone), gone


def _cheapest(gpus: int, count: int, priced: list[tuple[int, float]]) -> int:
    costs = dict.fromkeys(indices_of(gpus), 0.0)
    for held, cost in priced:
        held &= gpus
        while held:
            index = held.bit_length() - 1
            costs[index] += cost
            held ^= 1 << index
    return mask_of(sorted(costs, key=costs.__getitem__)[:count])


def best_offers(
    request: Request, seats: Sequence[Seat], rivals: Callable[[Seat], Sequence[Hold]], price: Price
) -> list[Offer] | None:
    """An offer for each share, on different nodes.

    Taking the larger shares first loses nothing, as a node that can take one can take any later one.
    """
    chosen: list[Offer] = []
    for share, needed in request.tiers():
        taken = {each.part.node for each in chosen}
        offers = (offer(s, share, request, rivals(s), price) for s in seats if s.node.id not in taken)
        chosen += sorted(filter(None, offers), key=lambda each: each.rank)[: needed - len(chosen)]
        if len(chosen) < needed:
            return None
    return chosen


def cheapest_place(request: Request, calendar: Calendar, price: Price) -> tuple[str, list[Offer]] | None:
    """The GPU model and the offers that displace least."""

    def rivals(seat: Seat) -> list[Hold]:
        return calendar.rivals(seat.node, request, request.start, request.end)

    places = [
        (model, offers)
        for model, seats in calendar.seats(request).items()
        if (offers := best_offers(request, seats, rivals, price))
    ]
    return min(places, key=lambda place: _total_rank(place[1]), default=None)


def _total_rank(offers: list[Offer]) -> list[float]:
    return [sum(column) for column in zip(*(each.rank for each in offers), strict=True)]


def _fit(request: Request, calendar: Calendar, price: Price) -> Fit | None:
    if not (place := cheapest_place(request, calendar, price)):
        return None
    model, offers = place
    cut = tuple(sorted(hold.id for each in offers for hold in each.displaced))
    return Fit(tuple(each.part for each in offers), model, cut=cut)


def fit_as_is(request: Request, calendar: Calendar) -> Fit | None:
    """What `book` answers if nothing need move or be cut. Needs only the holds that overlap it."""
    return _fit(request, calendar, must_stay)


def fit_by_cutting(request: Request, calendar: Calendar) -> Fit | None:
    return _fit(request, calendar, price_of_cutting)


def best_effort(request: Request, calendar: Calendar) -> tuple[Part, ...]:
    """Where to draw a request that holds nothing: where it collides least. Empty if it could never fit."""
    place = cheapest_place(request, calendar, must_stay) or cheapest_place(
        request, calendar, overlap(request)
    )
    return tuple(each.part for each in place[1]) if place else ()


def overlap(request: Request) -> Price:
    return lambda hold: min(hold.end, request.end) - max(hold.start, request.start)
