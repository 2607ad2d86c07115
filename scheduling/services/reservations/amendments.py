"""Deciding on a change that asks for more."""

from hardware.phrases import Phrase
from scheduling.core import access, events, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, NotFound
from scheduling.models import Amendment, EventKind, User
from scheduling.services.reservations import lifecycle, update

State = Amendment.State
CLOSED: dict[str, str] = {
    State.APPROVED: Phrase("approved"),
    State.REJECTED: Phrase("rejected"),
    State.WITHDRAWN: Phrase("withdrawn"),
    State.LAPSED: Phrase("lapsed"),
}


def approve_amendment(user: User, amendment_id: int, reason: str = "") -> Amendment:
    """If the new terms no longer fit, this is a Conflict, and the amendment goes on waiting."""
    return _close(user, amendment_id, State.APPROVED, reason)


def reject_amendment(user: User, amendment_id: int, reason: str = "") -> Amendment:
    return _close(user, amendment_id, State.REJECTED, reason)


def withdraw_amendment(user: User, amendment_id: int, reason: str = "") -> Amendment:
    return _close(user, amendment_id, State.WITHDRAWN, reason)


def _close(user: User, amendment_id: int, state: State, reason: str) -> Amendment:
    lifecycle.check_reason(reason)
    with ledger.locked() as now:
        if not (amendment := Amendment.objects.filter(pk=amendment_id).first()):
            raise NotFound(Phrase("There is no amendment {number}.", number=amendment_id))
        reservation = amendment.reservation
        if state is State.WITHDRAWN:
            access.require_inside(user, reservation, Phrase("withdraw {amendment}", amendment=amendment))
        else:
            access.require_approver(
                user, reservation.pool, Phrase("decide on {amendment}", amendment=amendment)
            )
        if amendment.state == state:
            return amendment
        if amendment.state != State.PENDING:
            raise Conflict(
                Phrase(
                    "Nothing is left to decide: {amendment} is {state}.",
                    amendment=amendment,
                    state=CLOSED[amendment.state],
                )
            )
        if state is State.APPROVED:
            update.grant(amendment, user, reason)
            reservation.refresh_from_db()
        else:
            message = Message(f"amendment_{state}")
            events.record(EventKind(f"amendment.{state}"), reservation, message, by=user, note=reason)
        amendment.state, amendment.closed_at = state, now
        amendment.save()
    return amendment
