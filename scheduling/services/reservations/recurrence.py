"""Requesting a series: the same reservation every day or every week."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache, cached_property, partial
from typing import NoReturn

from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core import access, bulk, events, ledger, prices, snapshots
from scheduling.engine import booking
from scheduling.errors import Conflict, Invalid, Refusal
from scheduling.models import Reservation, ReservationState, Series, User
from scheduling.services.reservations import costs, create, lifecycle, request_limit, review, rules
from scheduling.services.reservations.allowance import Allowance, Balance
from scheduling.services.reservations.calendars import PoolCalendar, refusal
from scheduling.services.reservations.create import ReservationSpec

MAX_DATES = 100
STEPS = {Series.Every.DAY.value: timedelta(days=1), Series.Every.WEEK.value: timedelta(weeks=1)}
TOO_LONG = {
    Series.Every.DAY.value: Phrase("It lasts longer than a day, so the repeats would overlap."),
    Series.Every.WEEK.value: Phrase("It lasts longer than a week, so the repeats would overlap."),
}

Idempotently = Callable[[Callable[[], Series]], Series]


@dataclass(frozen=True, slots=True)
class Repeat:
    every: str  # one of Series.Every
    until: date  # the last day on which one may start, in the user's time zone
    skip_collisions: bool = False  # otherwise a date that collides is stored as a conflict


@dataclass
class Date:
    day: date
    reservation: Reservation | None  # None if the clocks skip it; without a pk if it was not stored
    refusal: Refusal | None = None  # why it cannot be asked for at all
    conflict: Conflict | None = None  # what it collides with
    automatic: bool = False
    is_skipped: bool = False  # it collides, and such dates were not wanted

    @property
    def fits(self) -> bool:
        return not (self.refusal or self.conflict)

    @property
    def is_left_out(self) -> bool:
        return self.is_skipped or self.refusal is not None


@dataclass
class Repeats:
    series: Series  # unsaved in a preview
    dates: list[Date] = field(default_factory=list)
    budget: list[Balance] = field(default_factory=list)  # with all the dates that fit
    week: Balance | None = None  # likewise, the owner's tightest

    @property
    def fitting(self) -> list[Date]:
        return [each for each in self.dates if each.fits]

    @property
    def colliding(self) -> list[Date]:
        """Those that are stored as conflicts."""
        return [each for each in self.dates if each.conflict and not each.is_left_out]

    @property
    def left_out(self) -> list[Date]:
        return [each for each in self.dates if each.is_left_out]

    @cached_property
    def cost(self) -> prices.Estimate | None:
        return costs.estimate([each.reservation for each in self.fitting if each.reservation])


def preview_series(user: User, spec: ReservationSpec, repeat: Repeat, *, by: User | None = None) -> Repeats:
    """Each date's fit, with the budget spent as if the dates before it had been approved."""
    now = timezone.now()
    first = create.draft(user, spec, access.find_project(user, spec.project), now)
    repeats = Repeats(Series(every=repeat.every, time_zone=user.time_zone), _dates(first, spec, repeat, user))
    calendar, allowance = PoolCalendar(first.pool_id), Allowance(first.group, now)
    if misfit := create.misfit(first, calendar):
        raise misfit
    wanted = [(each, each.reservation) for each in repeats.dates if each.reservation]
    calendar.read(first.start.timestamp(), wanted[-1][1].end.timestamp())
    is_approvers_own = _is_approvers_own(user, by, first.pool_id)
    for each, reservation in wanted:
        each.refusal = rules.refusal(reservation, now) or allowance.refusal(reservation)
        if each.refusal:
            continue
        answer = calendar.find(snapshots.request(reservation), now)
        if isinstance(answer, booking.NoFit):
            each.conflict, each.is_skipped = refusal(answer), repeat.skip_collisions
        else:
            each.automatic = is_approvers_own or rules.is_automatic(reservation)
            allowance.suppose(reservation)
    if over_cap := request_limit.refusal(user, len(repeats.dates) - len(repeats.left_out)):
        raise over_cap
    fitting = [reservation for each, reservation in wanted if each.fits]
    afresh = Allowance(first.group, now)
    repeats.budget, repeats.week = afresh.balances_of_all(fitting), afresh.tightest_week(*fitting)
    return repeats


def request_series(
    user: User,
    spec: ReservationSpec,
    repeat: Repeat,
    *,
    by: User | None = None,
    idempotently: Idempotently = lambda make: make(),
) -> Repeats:
    """Store the dates that may be asked for, and say why the others were not. Refuses if there is none.

    `idempotently` is given the step that stores them, and may return an earlier series instead.
    """
    try:
        repeats = preview_series(user, spec, repeat, by=by)
    except Refusal as refused:  # a retry still gets its series, even if that could not be requested now
        return Repeats(idempotently(partial(_raise, refused)))
    series = idempotently(partial(_store, repeats, user, spec, by))
    if series is not repeats.series:
        return Repeats(series)
    is_approvers_own = cache(partial(_is_approvers_own, user, by))
    # One by one, so that others get the lock in between. The tick would finish what a crash left.
    for each in repeats.dates:
        if (reservation := each.reservation) and reservation.pk:
            review.settle_afresh(reservation)
            if reservation.state == ReservationState.PENDING and is_approvers_own(reservation.pool_id):
                with suppress(Conflict):  # it was overtaken, and waits like any other request
                    lifecycle.act(user, reservation.pk, lifecycle.Action.APPROVE)
                    reservation.refresh_from_db()
            each.automatic = reservation.is_holding
            each.conflict = (
                (each.conflict or Conflict(reservation.remark)) if reservation.conflict_cause else None
            )
    return repeats


def _is_approvers_own(user: User, by: User | None, pool_id: str) -> bool:
    """An approver who asks for a series for themselves thereby approves all its dates."""
    return by in (None, user) and access.Rights(user).approves(pool_id)


def _raise(refused: Refusal) -> NoReturn:
    raise refused


def _store(repeats: Repeats, user: User, spec: ReservationSpec, by: User | None) -> Series:
    """All the dates or none, as pending requests."""
    with ledger.locked() as now:
        repeats.series.save()
        project, wanted = access.join_project(user, spec.project, by), []
        allowance = Allowance(project.group, now)
        for each in repeats.dates:
            if each.reservation and not each.is_left_out:
                each.reservation.project, each.reservation.series = project, repeats.series
                each.refusal = _objection(each.reservation, allowance)
                if not each.refusal:
                    wanted.append(each.reservation)
        if not wanted:
            first = repeats.dates[0]
            raise first.refusal or first.conflict or Conflict(Phrase("No date could be requested."))
        if over_cap := request_limit.refusal(user, len(wanted)):
            raise over_cap
        requested = [create.request_event(reservation, by) for reservation in wanted]
        bulk.create(wanted)
        events.record_all(requested)
    return repeats.series


def _objection(reservation: Reservation, allowance: Allowance) -> Refusal | None:
    """For what may have changed since the preview."""
    try:
        create.check_period(reservation.start, reservation.end, allowance.now)
    except Invalid as over:
        return over
    return allowance.refusal(reservation)


def _dates(first: Reservation, spec: ReservationSpec, repeat: Repeat, user: User) -> list[Date]:
    if not (step := STEPS.get(repeat.every)):
        raise Invalid.at("every", Phrase("Repeat every day or every week."))
    start, end = spec.start.astimezone(user.zone), spec.end.astimezone(user.zone)
    if end - start > step:  # by the clock face, as the repeats are
        raise Invalid.at("every", TOO_LONG[repeat.every])
    if not 0 <= (repeat.until - start.date()) // step < MAX_DATES:
        last = start.date() + (MAX_DATES - 1) * step
        raise Invalid.at(
            "until",
            Phrase(
                "This must be from {first:%Y-%m-%d} to {last:%Y-%m-%d}: a series has at most {most} dates.",
                first=start.date(),
                last=last,
                most=MAX_DATES,
            ),
        )
    skipped = Invalid.at("start", Phrase("The clocks go forward that day, and skip its start or its end."))
    return [
        Date(day, _at(first, *period)) if period else Date(day, None, skipped)
        for day, period in booking.occurrences(start, end, user.zone, step, repeat.until).items()
    ]


def _at(first: Reservation, start: datetime, end: datetime) -> Reservation:
    repeat = copy(first)
    repeat.start, repeat.end = max(start, first.start), end
    return repeat
