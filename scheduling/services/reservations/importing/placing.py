"""Fitting a sheet's bookings around what is booked already, and around each other. Nothing here writes."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from scheduling.engine import booking
from scheduling.engine.fleet import Hold, Kind, Node
from scheduling.models import Reservation
from scheduling.services.reservations.importing.plan import Entry, Outcome
from scheduling.services.reservations.room import NAMED_BLOCKERS, Room, as_request, refusal


def place(entries: list[Entry], now: datetime) -> None:
    """Give each entry a fit, or say why it has none. No reservation that exists is moved."""
    by_pool = defaultdict(list)
    for entry in entries:
        if entry.reservation:
            by_pool[entry.reservation.pool_id].append((entry, entry.reservation))
    for pool, drafts in by_pool.items():
        room = Room(pool)
        holds = room.holds(now.timestamp())
        # Those with the least choice go first, so that no row takes the one place that another needs.
        for entry, draft in sorted(
            drafts, key=lambda each: (not each[0].gpu_indices, not each[1].named_nodes)
        ):
            holds += _place(entry, draft, room, holds, now)


def _place(entry: Entry, draft: Reservation, room: Room, holds: list[Hold], now: datetime) -> list[Hold]:
    """Until it is saved, a row holds its GPUs under its number, negated."""
    request = replace(as_request(draft), id=-entry.row)
    rivals = [hold for hold in holds if hold.end > request.start and hold.start < request.end]
    if request.named_nodes:
        nodes = [_only(node, entry.gpu_indices) for node in room.nodes if node.id in request.named_nodes]
        if short := next((node for node in nodes if len(node.gpus) < len(entry.gpu_indices)), None):
            absent = min(set(entry.gpu_indices) - {gpu.index for gpu in short.gpus})
            entry.mark(Outcome.INVALID, f"{short.name} has no GPU {absent} in service. The first is GPU 0.")
            return []
        calendar = booking.Calendar(nodes, rivals)
    else:
        calendar = room.empty.with_holds(rivals)
    fit = booking.fit_as_is(request, calendar)
    if not fit and (misfit := booking.never_fits(request, list(calendar.nodes.values()))):
        entry.mark(Outcome.INVALID, misfit.sentence)
        return []
    found = fit or booking.book(request, calendar, now.timestamp())
    if isinstance(found, booking.NoFit):
        entry.mark(Outcome.COLLIDES, _in_the_way(found))
        return []
    entry.fit = found
    return [
        Hold(
            request.id,
            Kind.RESERVATION,
            request.id,
            p.node,
            p.gpus,
            p.cpus,
            p.memory_gib,
            request.start,
            request.end,
        )
        for p in found.parts
    ]


def _only(node: Node, indices: tuple[int, ...]) -> Node:
    return replace(node, gpus=tuple(gpu for gpu in node.gpus if gpu.index in indices)) if indices else node


def _in_the_way(no_fit: booking.NoFit) -> str:
    rows = sorted({-hold.holder for hold in no_fit.blockers if hold.holder < 0})
    stored = refusal(no_fit).facts["blockers"]
    names = [*(f"row {row}" for row in rows), *(blocker["name"] for blocker in stored)]
    if len(names) > NAMED_BLOCKERS:
        names[NAMED_BLOCKERS:] = ["more"]
    return f"In the way: {', '.join(names)}." if names else no_fit.sentence
