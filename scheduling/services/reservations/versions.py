"""Acting on a reservation only if it is still what the caller saw.

A version is the id of an event, so `events.latest()` serves as the version of everything on a page.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Prefetch

from hardware.phrases import Phrase
from scheduling.core import access, ledger
from scheduling.engine.messages import Message, sentences
from scheduling.errors import Conflict
from scheduling.models import Event, EventKind, Reservation, User

EDITS = (
    EventKind.RESERVATION_CHANGED,
    EventKind.RESERVATION_EDITED,
    EventKind.AMENDMENT_REQUESTED,
    EventKind.AMENDMENT_APPROVED,
)
MAX_EDITS_NAMED = 3
PREFETCH = Prefetch("events", Event.objects.filter(kind__in=EDITS).only("kind", "reservation"))


class Stale(Conflict):
    """The reservation was edited after the caller read it."""


def of(reservation: Reservation) -> int:
    """The id of its latest edit, or 0. In a list, use `PREFETCH`."""
    return max((event.pk for event in reservation.events.all() if event.kind in EDITS), default=0)


def require_unchanged(reservation: Reservation, version: int) -> None:
    """Call it under the lock."""
    if edits := reservation.events.filter(kind__in=EDITS, id__gt=version)[:MAX_EDITS_NAMED]:
        what = sentences(*(event.message for event in reversed(edits)))
        message = Message("stale", what=what)
        raise Stale(message, version=of(reservation))


@contextmanager
def unchanged_since(user: User, reservation_id: int, version: int | None) -> Iterator[None]:
    """The lock, for a change that is refused if the reservation was edited after `version`."""
    with ledger.locked():
        if version is not None and (reservation := Reservation.objects.filter(pk=reservation_id).first()):
            access.require_inside(user, reservation, Phrase("change {reservation}", reservation=reservation))
            require_unchanged(reservation, version)
        yield
