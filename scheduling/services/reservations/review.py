"""Rechecking undecided requests: they are pending while they fit, and in conflict while they do not."""

import time
from datetime import datetime
from functools import cache

from django.db.models import Case, QuerySet, Sum, When
from django.utils import timezone

from scheduling.core import events, ledger, snapshots
from scheduling.core.batch import reporting
from scheduling.engine import booking
from scheduling.engine.messages import Message
from scheduling.models import ConflictCause, EventKind, Reservation, Scheduler
from scheduling.models import ReservationState as State
from scheduling.models.reservation import UNDECIDED
from scheduling.services.reservations import rules, transitions
from scheduling.services.reservations.allowance import Allowance
from scheduling.services.reservations.calendars import PoolCalendar, refusal
from scheduling.services.reservations.draft_calendar import tentative_placement

SECONDS_PER_TICK = 0.5


def review_requests() -> None:
    """After any change, look at every undecided request again. A long round is spread over several ticks."""
    round_ = Scheduler.get().reviewed_event
    if not _unreviewed(round_).exists():
        if (latest := events.latest()) == round_:
            return
        Scheduler.set(reviewed_event=(round_ := latest))
    deadline, calendar_of, done = time.monotonic() + SECONDS_PER_TICK, cache(PoolCalendar), []
    for reservation in _unreviewed(round_):
        with reporting(reservation):
            bring_up_to_date(reservation, calendar_of(reservation.pool_id))
        if reservation.is_holding:
            calendar_of.cache_clear()
        done.append(reservation.pk)
        if time.monotonic() > deadline:
            break
    if done:
        with ledger.locked():
            Reservation.objects.filter(id__in=done).update(reviewed_event=round_)


def progress() -> int:
    """Changes as a round goes on. A review may change a tentative placement, which records no event."""
    return Reservation.objects.filter(state__in=UNDECIDED).aggregate(sum=Sum("reviewed_event"))["sum"] or 0


def settle(reservation: Reservation, calendar: PoolCalendar) -> None:
    """Put an undecided request in the state that the ledger gives it now. Call it under the lock."""
    now = ledger.now()
    request = snapshots.request(reservation, now)
    fit = calendar.find(request, now)
    if isinstance(fit, booking.NoFit):
        if reservation.state == State.PENDING:
            transitions.mark_conflict({reservation: refusal(fit).message}, ConflictCause.NO_ROOM)
        elif reservation.conflict_cause == ConflictCause.NO_ROOM:
            reservation.remark = refusal(fit).message
    elif reservation.conflict_cause == ConflictCause.DISPLACED and _is_within_limits(reservation, now):
        transitions.approve({reservation: fit}, Message("room_again"))
    elif reservation.conflict_cause in (ConflictCause.NO_ROOM, ConflictCause.DISPLACED):
        message = Message("room_now")
        transitions.reopen(EventKind.RESERVATION_REOPENED, reservation, message)
    if isinstance(fit, booking.Fit) and _needs_no_approver(reservation, now):
        transitions.approve({reservation: fit}, Message("approved_automatically"))
    if reservation.is_undecided:
        reservation.tentative_placement = tentative_placement(request, calendar)
        reservation.reviewed_event = events.latest()
        reservation.save(update_fields=["tentative_placement", "remark", "reviewed_event"])


def _needs_no_approver(reservation: Reservation, now: datetime) -> bool:
    return (
        reservation.state == State.PENDING
        and rules.is_automatic(reservation)
        and _is_within_limits(reservation, now)
    )


def _is_within_limits(reservation: Reservation, now: datetime) -> bool:
    """While it held nothing, its group may have spent the hours on something else."""
    return not Allowance(reservation.group, now).refusal(reservation)


def _unreviewed(round_: int) -> QuerySet[Reservation]:
    """Displaced reservations come first, so that they get any room that appears. Then the oldest."""
    rows = Reservation.objects.filter(state__in=UNDECIDED, end__gt=timezone.now(), reviewed_event__lt=round_)
    rows = rows.select_related("pool", "group")
    return rows.order_by(Case(When(conflict_cause=ConflictCause.DISPLACED, then=0), default=1), "id")


def bring_up_to_date(reservation: Reservation, calendar: PoolCalendar) -> None:
    """Most requests are as they were, and finding that out needs no lock."""
    if not _is_settled(reservation, calendar):
        settle_afresh(reservation)


def settle_afresh(reservation: Reservation) -> None:
    with ledger.locked() as now:
        reservation.refresh_from_db()
        if reservation.is_undecided and now < reservation.end:
            settle(reservation, PoolCalendar(reservation.pool_id))


def _is_settled(reservation: Reservation, calendar: PoolCalendar) -> bool:
    now = timezone.now()
    request = snapshots.request(reservation, now)
    if reservation.tentative_placement != tentative_placement(request, calendar):
        return False
    if reservation.conflict_cause == ConflictCause.FLAGGED:
        return True
    fit = calendar.find(request, now)
    if isinstance(fit, booking.Fit):
        return reservation.state == State.PENDING and not _needs_no_approver(reservation, now)
    return reservation.conflict_cause == ConflictCause.DISPLACED or reservation.remark == refusal(fit).message
