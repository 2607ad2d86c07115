"""Every change of a reservation's state, for one reservation or many. The caller holds the ledger lock."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from scheduling.core import bulk, events, ledger
from scheduling.engine import booking
from scheduling.engine.messages import Message
from scheduling.models import Amendment, ConflictCause, EventKind, Reservation, User
from scheduling.models import ReservationState as State
from scheduling.models.reservation import HOLDING, UNDECIDED
from scheduling.services.reservations import placement


class Move(NamedTuple):
    sources: tuple[State, ...]
    target: State


NOT_STARTED = (*UNDECIDED, State.APPROVED)
MOVES = {
    EventKind.RESERVATION_APPROVED: Move(UNDECIDED, State.APPROVED),
    EventKind.RESERVATION_STARTED: Move((State.APPROVED,), State.RUNNING),
    EventKind.RESERVATION_ENDED: Move(HOLDING, State.ENDED),
    EventKind.RESERVATION_REJECTED: Move(NOT_STARTED, State.REJECTED),
    EventKind.RESERVATION_CANCELLED: Move(NOT_STARTED, State.CANCELLED),
    EventKind.RESERVATION_EXPIRED: Move(UNDECIDED, State.EXPIRED),
    EventKind.RESERVATION_CONFLICT: Move(NOT_STARTED, State.CONFLICT),  # a flag may replace an earlier cause
    EventKind.RESERVATION_REOPENED: Move((State.CONFLICT,), State.PENDING),
    EventKind.RESERVATION_REQUESTED: Move((State.CONFLICT,), State.PENDING),  # an edit outgrew its approval
}
SAVED_FIELDS = (
    *("state", "conflict_cause", "remark", "start", "end", "decided_at", "started_at", "closed_at"),
    *("given_model", "given_memory_gib", "tentative_placement"),
)


def approve(
    fits: Mapping[Reservation, booking.Fit], message: str, by: User | None = None, note: str = ""
) -> None:
    now = ledger.now()
    for each in fits:
        each.decided_at = each.decided_at or now
        if each.start < now < each.end:
            each.start = now
    placement.assign(fits)
    _move(EventKind.RESERVATION_APPROVED, dict.fromkeys(fits, message), by, note)


def start(reservation: Reservation, by: User | None = None, note: str = "") -> None:
    reservation.started_at = ledger.now()
    _move(EventKind.RESERVATION_STARTED, {reservation: Message("reservation_started")}, by, note)


def close(
    kind: EventKind, reservation: Reservation, message: str, by: User | None = None, note: str = ""
) -> None:
    close_all(kind, [reservation], message, by, note)


def close_all(
    kind: EventKind, reservations: Sequence[Reservation], message: str, by: User | None = None, note: str = ""
) -> None:
    """End, reject, cancel or expire them."""
    now = ledger.now()
    _release(reservations)
    for each in reservations:
        each.closed_at = now
        if each.started_at:
            each.end = min(each.end, now)
        if kind is EventKind.RESERVATION_REJECTED:
            each.decided_at = each.decided_at or now
    _move(kind, dict.fromkeys(reservations, message), by, note)


def mark_conflict(
    remarks: Mapping[Reservation, str], cause: ConflictCause, by: User | None = None, note: str = ""
) -> None:
    _release(remarks)
    if cause is not ConflictCause.DISPLACED:  # only a displaced one is still owed such GPUs
        for each in remarks:
            each.forget_given_gpus()
    _move(EventKind.RESERVATION_CONFLICT, remarks, by, note, cause)


def reopen(kind: EventKind, reservation: Reservation, message: str, by: User | None = None) -> None:
    reservation.forget_given_gpus()
    _move(kind, {reservation: message}, by)


def _release(reservations: Iterable[Reservation]) -> None:
    if holding := [each for each in reservations if each.is_holding]:
        waiting = Amendment.objects.filter(reservation__in=holding, state=Amendment.State.PENDING)
        waiting.update(state=Amendment.State.LAPSED, closed_at=ledger.now())
        placement.release(holding)


def _move(
    kind: EventKind, messages: Mapping[Reservation, str], by: User | None, note: str = "", cause: str = ""
) -> None:
    """Save each reservation in its new state, and record its message as an event."""
    if not messages:
        return
    sources, target = MOVES[kind]
    for each, message in messages.items():
        if each.state not in sources:
            raise ledger.LedgerFault(f"{kind} does not apply to {each}, which is {each.state}.")
        each.state, each.conflict_cause = target, cause
        if not each.started_at:  # once it has started, the remark says what it has lost
            each.remark = message if cause else ""
    bulk.update(Reservation, SAVED_FIELDS, list(map(attrgetter(*SAVED_FIELDS, "pk"), messages)))
    events.record_all([events.draft(kind, each, text, by=by, note=note) for each, text in messages.items()])
