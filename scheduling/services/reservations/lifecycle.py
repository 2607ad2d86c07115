"""What people do to a reservation."""

from datetime import datetime
from enum import StrEnum

from django.utils.translation import pgettext_lazy

from hardware.phrases import Phrase, sentences
from scheduling.core import access, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid, NotFound
from scheduling.models import Amendment, ConflictCause, EventKind, Reservation, ReservationState, User
from scheduling.services.reservations import approval, placement, transitions, versions

MAX_REASON = 2000


class Action(StrEnum):
    """The values are the contract's, with `cancel` added."""

    APPROVE = "approve"
    REJECT = "reject"
    START = "running"
    END = "ended"
    FLAG = "conflict"
    CANCEL = "cancel"

    @property
    def verb(self) -> str:
        return self.name.lower()


EVENTS = {
    Action.APPROVE: EventKind.RESERVATION_APPROVED,
    Action.REJECT: EventKind.RESERVATION_REJECTED,
    Action.START: EventKind.RESERVATION_STARTED,
    Action.END: EventKind.RESERVATION_ENDED,
    Action.FLAG: EventKind.RESERVATION_CONFLICT,
    Action.CANCEL: EventKind.RESERVATION_CANCELLED,
}
MOVES = {action: transitions.MOVES[kind] for action, kind in EVENTS.items()}
FOR_MEMBERS = (Action.END, Action.CANCEL)
# Not phrases, which have no context: "start" and "end" are also the names of fields.
VERBS = {
    Action.APPROVE: pgettext_lazy("verb", "approve"),
    Action.REJECT: pgettext_lazy("verb", "reject"),
    Action.START: pgettext_lazy("verb", "start"),
    Action.END: pgettext_lazy("verb", "end"),
    Action.FLAG: pgettext_lazy("verb", "flag"),
    Action.CANCEL: pgettext_lazy("verb", "cancel"),
}
STATES: dict[str, str] = {
    ReservationState.PENDING: Phrase("pending"),
    ReservationState.CONFLICT: Phrase("conflict"),
    ReservationState.APPROVED: Phrase("approved"),
    ReservationState.RUNNING: Phrase("running"),
    ReservationState.ENDED: Phrase("ended"),
    ReservationState.REJECTED: Phrase("rejected"),
    ReservationState.CANCELLED: Phrase("cancelled"),
    ReservationState.EXPIRED: Phrase("expired"),
}


def allowed_actions(rights: access.Rights, reservation: Reservation) -> list[Action]:
    approves, inside = rights.approves(reservation.pool_id), rights.is_inside(reservation)
    return [a for a in _possible(reservation) if approves or (inside and a in FOR_MEMBERS)]


def act(
    user: User, reservation_id: int, action: Action, reason: str = "", *, seen: int | None = None
) -> Reservation:
    """Repeating the action that led to the present state changes nothing. The reason stays private.

    `seen` is `events.latest()` as it was when the user was shown the terms.
    """
    check_reason(reason)
    with ledger.locked() as now:
        reservation = get(reservation_id)
        if action in FOR_MEMBERS:
            access.require_inside(user, reservation, _doing(action, reservation))
        else:
            access.require_approver(user, reservation.pool, _doing(action, reservation))
        # Flagging one that is in conflict for want of room keeps it from being approved when room appears.
        is_unflagged_conflict = reservation.conflict_cause not in ("", ConflictCause.FLAGGED)
        if action in _possible(reservation) or (action is Action.FLAG and is_unflagged_conflict):
            if action is Action.APPROVE and seen is not None:
                versions.require_unchanged(reservation, seen)
            _apply(reservation, action, now, user, reason)
        elif reservation.state != MOVES[action].target:
            raise _wrong_state(reservation, action)
    return reservation


def check_reason(reason: str) -> None:
    if len(reason) > MAX_REASON:
        raise Invalid.at("reason", Phrase("A reason may have at most {most:,} characters.", most=MAX_REASON))


def get(reservation_id: int) -> Reservation:
    try:
        return Reservation.objects.select_related("pool", "group").get(pk=reservation_id)
    except Reservation.DoesNotExist:
        raise NotFound(Phrase("There is no reservation {number}.", number=reservation_id)) from None


def _possible(reservation: Reservation) -> list[Action]:
    return [
        action for action, (sources, target) in MOVES.items() if reservation.state in set(sources) - {target}
    ]


def _doing(action: Action, reservation: Reservation) -> str:
    return Phrase("{verb} {reservation}", verb=str(VERBS[action]), reservation=reservation)


def _wrong_state(reservation: Reservation, action: Action) -> Conflict:
    doing, state = _doing(action, reservation), STATES[reservation.state]
    verbs = [str(VERBS[each]) for each in _possible(reservation)]
    hint = Phrase("You could {verbs:or} it.", verbs=verbs) if verbs else Phrase("Make a new request instead.")
    return Conflict(
        sentences(Phrase("Cannot {doing}: its state is {state}.", doing=doing, state=state), hint)
    )


def _apply(reservation: Reservation, action: Action, now: datetime, user: User, reason: str) -> None:
    if action in (Action.APPROVE, Action.START) and reservation.end <= now:
        raise Conflict(
            Phrase(
                "Cannot {doing}: its period is over. Make a new request instead.",
                doing=_doing(action, reservation),
            )
        )
    match action:
        case Action.APPROVE:
            _approve(reservation, now, user, reason)
        case Action.START:
            if now < reservation.start:
                waiting = reservation.amendments.filter(state=Amendment.State.PENDING)
                waiting.filter(start=reservation.start).update(start=now)  # they asked for no other start
                fit = approval.early_start(reservation, now).require_fit()
                reservation.start = now
                placement.assign({reservation: fit})
            transitions.start(reservation, user, reason)
        case Action.FLAG:
            remark = Message("flagged")
            transitions.mark_conflict({reservation: remark}, ConflictCause.FLAGGED, user, reason)
        case Action.END:
            message = Message("released_early") if reservation.started_at else Message("ended_unstarted")
            transitions.close(EVENTS[action], reservation, message, user, reason)
        case Action.REJECT | Action.CANCEL:
            transitions.close(EVENTS[action], reservation, Message(MOVES[action].target.value), user, reason)


def _approve(reservation: Reservation, now: datetime, user: User, reason: str) -> None:
    """A displaced reservation may get any GPUs that its terms allow, and the notice names the change."""
    had = placement.given_gpus(reservation)
    reservation.forget_given_gpus()
    fit, message = approval.verdict(reservation, now).require_fit(), Message("approved")
    if had:
        reservation.given_model = fit.gpu_model
        placement.set_given_memory([placement.Placement(reservation, fit.assignments)])
        if (has := placement.given_gpus(reservation)) != had:
            message = Message("approved_on_other_gpus", has=has, had=had)
    transitions.approve({reservation: fit}, message, user, reason)
