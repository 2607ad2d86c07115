"""Trying out bookings before they are written."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import count

from scheduling.core import snapshots
from scheduling.engine import booking, timeline
from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.resources import Assignment, Resources
from scheduling.models import Reservation, ReservationState
from scheduling.services.reservations.calendars import PoolCalendar, horizon

FIRST_DRAFT_ID = 2**62  # above that of any stored allocation


class DraftCalendar:
    """A pool's calendar as it would be after the bookings so far. The stored calendar is not changed.

    An `area` is an empty calendar of some of the pool's nodes, to which a question is limited.
    """

    def __init__(self, stored: PoolCalendar) -> None:
        self.stored = stored
        self.assignments: dict[int, Sequence[Assignment]] = {}  # by reservation, those moved aside included
        self._by_node: dict[int, dict[int, Allocation]] = defaultdict(dict)  # then by reservation
        self._task_ends: dict[int, float] = {}
        self._ids = count(FIRST_DRAFT_ID)

    def as_is(self, request: booking.Request, area: booking.Calendar | None = None) -> booking.Calendar:
        area = area or self.stored.empty
        return area.with_allocations(self._allocations(request.start, request.end, area))

    def around(self, request: booking.Request, now: datetime, area: booking.Calendar) -> booking.Calendar:
        return area.with_allocations(self._allocations(*horizon(request, now), area), self.stored.movable)

    def book(self, request: booking.Request, fit: booking.Fit) -> None:
        """Follow the engine's decision: shorten tasks, move other reservations, and place the request."""
        if fit.cut:
            present = self._allocations(request.start, request.end, self.stored.empty)
            self._task_ends |= {each.holder: request.start for each in present if each.id in fit.cut}
        for pk, assignments in fit.moved.items():
            other = self.stored.movable[pk]
            self.put(pk, assignments, other.start, other.end)
        self.put(request.id, fit.assignments, request.start, request.end)

    def put(self, reservation: int, assignments: Sequence[Assignment], start: float, end: float) -> None:
        """Give a reservation these assignments, in place of any that it had."""
        for each in self.assignments.get(reservation, ()):
            self._by_node[each.node].pop(reservation, None)
        self.assignments[reservation] = assignments
        for each in assignments:
            drafted = Allocation.of(each, start, end, Kind.RESERVATION, reservation, next(self._ids))
            self._by_node[each.node][reservation] = drafted

    def _allocations(self, start: float, end: float, area: booking.Calendar) -> list[Allocation]:
        stored = self.stored.allocations(start, end, area.nodes)
        found = [
            each
            for each in stored
            if each.holder not in self.assignments or each.kind is not Kind.RESERVATION
        ]
        if self._task_ends:
            found = timeline.during(map(self._shortened, found), start, end)
        drafted = (
            each for node in self._by_node.keys() & area.nodes for each in self._by_node[node].values()
        )
        return found + timeline.during(drafted, start, end)

    def _shortened(self, each: Allocation) -> Allocation:
        is_cut = each.kind is Kind.TASK and each.holder in self._task_ends
        return replace(each, end=min(each.end, self._task_ends[each.holder])) if is_cut else each


def tentative_placement(request: booking.Request, stored: PoolCalendar) -> list[list[int]]:
    """Where to show a request that holds nothing: clear of older requests too, if there is room."""
    calendar = stored.as_is(request.start, request.end)
    if (fit := booking.fit_as_is(request, calendar)) and (older := _older_requests(request, stored.pool)):
        draft = DraftCalendar(stored)
        for pk, start, end, gpus, placed in older:
            held = [Assignment(node, devices, share=Resources(gpus).share) for node, devices in placed]
            draft.put(pk, held, start.timestamp(), end.timestamp())
        fit = booking.fit_as_is(request, draft.as_is(request)) or fit
    assignments = fit.assignments if fit else booking.best_effort(request, calendar)
    return [[each.node, each.devices] for each in assignments]


def _older_requests(
    request: booking.Request, pool: str
) -> Sequence[tuple[int, datetime, datetime, float, list[list[int]]]]:
    rows = Reservation.objects.filter(
        pool=pool,
        state=ReservationState.PENDING,
        start__lt=snapshots.moment(request.end),
        end__gt=snapshots.moment(request.start),
    )
    older = rows.filter(id__lt=request.id) if request.id else rows
    return list(older.values_list("id", "start", "end", "gpus", "tentative_placement"))
