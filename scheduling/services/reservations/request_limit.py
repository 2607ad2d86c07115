"""The most requests and amendments that one person may have awaiting a decision."""

from django.conf import settings

from hardware.phrases import Phrase
from scheduling.errors import Conflict
from scheduling.models import Amendment, Reservation, User
from scheduling.models.reservation import UNDECIDED

LIMIT = "undecided"  # as the refusal's `limit` names it


def undecided(person: User) -> int:
    amendments = Amendment.objects.filter(requested_by=person, state=Amendment.State.PENDING)
    return Reservation.objects.filter(owner=person, state__in=UNDECIDED).count() + amendments.count()


def spare(person: User) -> int:
    return max(0, int(settings.TIDE_MAX_UNDECIDED_REQUESTS) - undecided(person))


def refusal(person: User, adding: int = 1) -> Conflict | None:
    if adding <= spare(person):
        return None
    most, waiting = settings.TIDE_MAX_UNDECIDED_REQUESTS, undecided(person)
    return Conflict(
        Phrase(
            "One person may have at most {most:,} undecided requests. "
            "{person} has {waiting:,}, and this would add {adding:,}. "
            "Cancel some, or wait for an approver to decide them.",
            most=most,
            person=person,
            waiting=waiting,
            adding=adding,
        ),
        limit=LIMIT,
    )


def amendment_refusal(person: User, reservation: Reservation) -> Conflict | None:
    """An amendment that replaces the person's own adds nothing."""
    replaces = reservation.amendments.filter(requested_by=person, state=Amendment.State.PENDING).exists()
    return None if replaces else refusal(person)
