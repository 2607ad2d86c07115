"""The tick's steps that start and end reservations on time, and remind members of the end."""

from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from scheduling.backends.registry import backends_with
from scheduling.core import events, ledger
from scheduling.core.batch import change_each
from scheduling.engine.messages import Message
from scheduling.models import EventKind, Reservation
from scheduling.models import ReservationState as State
from scheduling.models.reservation import LIVE
from scheduling.services.reservations import transitions

ENDING_SOON = timedelta(minutes=30)
CONFIRMED_WITHIN = timedelta(minutes=1)


def end_reservations() -> None:
    change_each(Reservation.objects.filter(state__in=LIVE, end__lte=timezone.now()), _end)


def start_reservations() -> None:
    now = timezone.now()
    due = Reservation.objects.filter(state=State.APPROVED, start__lte=now, end__gt=now)
    # Until it starts it can still be moved, should its cluster refuse it.
    unconfirmed = Q(pool__backend__in=backends_with(has_own_scheduler=True), confirmation=None)
    change_each(due.exclude(unconfirmed & Q(start__gt=now - CONFIRMED_WITHIN)), transitions.start)


def _end(reservation: Reservation) -> None:
    kind, message = EventKind.RESERVATION_ENDED, Message("ended_on_time")
    if reservation.is_undecided:
        kind, message = EventKind.RESERVATION_EXPIRED, Message("expired")
    elif not reservation.started_at:
        message = Message("missed_period")
    transitions.close(kind, reservation, message)


def announce_endings() -> None:
    """Once for each end that a reservation has, so again after an extension."""
    now = timezone.now()
    ending = Reservation.objects.filter(state=State.RUNNING, end__gt=now, end__lte=now + ENDING_SOON)
    change_each(ending.filter(Q(announced_end=None) | ~Q(announced_end=F("end"))), _announce)


def _announce(reservation: Reservation) -> None:
    reservation.announced_end = reservation.end
    reservation.save(update_fields=["announced_end"])
    minutes = max(1, round((reservation.end - ledger.now()) / timedelta(minutes=1)))
    message = Message("ending_soon", minutes=minutes)
    events.record(EventKind.RESERVATION_ENDING_SOON, reservation, message)
