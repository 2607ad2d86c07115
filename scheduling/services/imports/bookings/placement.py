"""Fitting a sheet's bookings around what is booked already, and around each other. Nothing here writes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

from hardware.phrases import Phrase
from scheduling.core import snapshots
from scheduling.engine import booking
from scheduling.engine.fleet import Node
from scheduling.engine.messages import Message
from scheduling.models import Reservation
from scheduling.services.imports.bookings.plan import Entry, Outcome
from scheduling.services.reservations.allowance import PersonalAllowance
from scheduling.services.reservations.calendars import NAMED_BLOCKERS, PoolCalendar, refusal
from scheduling.services.reservations.draft_calendar import DraftCalendar


def place(entries: list[Entry], now: datetime, earlier: Mapping[int, Entry] = {}) -> None:
    """Give each entry a fit, or say why it has none. No reservation that exists is moved.

    A row that had a fit `earlier` tries the same nodes first, and one that collided then still does.
    """
    by_pool = defaultdict(list)
    for entry in entries:
        if entry.reservation:
            by_pool[entry.reservation.pool_id].append((entry, entry.reservation))
    for pool, rows in by_pool.items():
        draft = DraftCalendar(PoolCalendar(pool))
        draft.stored.read(min(each.start for _, each in rows).timestamp())
        allowance_of = cache(partial(PersonalAllowance, pool=rows[0][1].pool, now=now))
        # Those with the least choice go first, so that no row takes the one place that another needs.
        for entry, reservation in sorted(
            rows, key=lambda each: (not each[0].gpu_indices, not each[1].named_nodes)
        ):
            # Until it is saved, a row goes by its number, negated.
            before, request = earlier.get(entry.row), replace(snapshots.request(reservation), id=-entry.row)
            if entry.outcome is Outcome.PENDING:  # it holds nothing, so it is in nobody's way
                if misfit := booking.never_fits(request, draft.stored.empty):
                    entry.mark(Outcome.INVALID, misfit.sentence)
            elif before and before.outcome is Outcome.COLLIDES:
                entry.mark(before.outcome, before.detail)
            elif not _is_limited(reservation):
                _place(entry, request, draft, before, now)
            elif over_limit := allowance_of(reservation.owner).refusal(reservation):
                entry.mark(Outcome.COLLIDES, str(over_limit))
            else:
                _place(entry, request, draft, before, now)
                if entry.fit:
                    allowance_of(reservation.owner).suppose(reservation)


def _is_limited(reservation: Reservation) -> bool:
    """A stand-in holds the bookings of several applicants, so one person's limits would not do."""
    return reservation.pool.limits_each_person and not (reservation.for_class or reservation.applicant)


def _place(
    entry: Entry, request: booking.Request, draft: DraftCalendar, before: Entry | None, now: datetime
) -> None:
    if before and before.fit:
        same_nodes = _area(entry, draft, [each.node for each in before.fit.assignments])
        entry.fit = booking.fit_as_is(request, draft.as_is(request, same_nodes))
    if not entry.fit:
        area = _area(entry, draft, request.named_nodes) if request.named_nodes else None
        entry.fit = _search(entry, request, draft.as_is(request, area), now)
    if entry.fit:
        draft.book(request, entry.fit)


def _search(
    entry: Entry, request: booking.Request, calendar: booking.Calendar, now: datetime
) -> booking.Fit | None:
    nodes = calendar.nodes.values()
    if short := next((node for node in nodes if len(node.gpus) < len(entry.gpu_indices)), None):
        absent = min(set(entry.gpu_indices) - {gpu.index for gpu in short.gpus})
        entry.mark(
            Outcome.INVALID,
            Phrase(
                "{node} has no GPU {index} in service. The first is GPU 0.", node=short.name, index=absent
            ),
        )
    elif isinstance(found := booking.book(request, calendar, now.timestamp()), booking.Fit):
        return found
    elif misfit := booking.never_fits(request, calendar):
        entry.mark(Outcome.INVALID, misfit.sentence)
    else:
        entry.mark(Outcome.COLLIDES, _in_the_way(found))
    return None


def _area(entry: Entry, draft: DraftCalendar, ids: Sequence[int]) -> booking.Calendar:
    """These nodes, with only the GPUs that the row names, if it names any."""
    nodes = draft.stored.empty.nodes
    return booking.Calendar([_only(nodes[each], entry.gpu_indices) for each in ids if each in nodes], [])


def _only(node: Node, indices: tuple[int, ...]) -> Node:
    return replace(node, gpus=tuple(gpu for gpu in node.gpus if gpu.index in indices)) if indices else node


def _in_the_way(no_fit: booking.NoFit) -> str:
    rows = sorted({-each.holder for each in no_fit.blockers if each.holder < 0})
    stored = refusal(no_fit).facts["blockers"]
    names = [*(Phrase("row {number}", number=row) for row in rows), *(blocker["name"] for blocker in stored)]
    if len(names) > NAMED_BLOCKERS:
        names[NAMED_BLOCKERS:] = [Phrase("more")]
    return Message("in_the_way", names=names) if names else no_fit.sentence
