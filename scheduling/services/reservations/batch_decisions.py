"""An approver's decision on several requests and amendments at once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from hardware.phrases import Phrase
from scheduling.core import access, ledger
from scheduling.errors import Conflict, Refusal
from scheduling.models import ReservationState, User
from scheduling.services.reservations import amendments, lifecycle
from scheduling.services.reservations.lifecycle import Action


@dataclass
class Decided:
    count: int = 0
    refusals: list[tuple[str, Refusal]] = field(default_factory=list)  # with what was refused, in words


def decide(
    user: User,
    requests: Iterable[int],
    changes: Iterable[int],
    *,
    approve: bool,
    reason: str = "",
    seen: int | None = None,
) -> Decided:
    """Oldest first, and each by itself, so that one refusal holds up no other."""
    change = amendments.approve_amendment if approve else amendments.reject_amendment
    request: Callable[..., object] = (
        partial(lifecycle.act, action=Action.APPROVE, seen=seen) if approve else _reject_request
    )
    steps: list[tuple[str, Callable[..., object]]] = [
        (Phrase("Change {number}", number=pk), partial(change, user, pk)) for pk in sorted(set(changes))
    ]
    steps += [
        (Phrase("Request {number}", number=pk), partial(request, user, pk)) for pk in sorted(set(requests))
    ]
    decided = Decided()
    for what, step in steps:
        try:
            step(reason=reason)
            decided.count += 1
        except Refusal as refusal:
            decided.refusals.append((what, refusal))
    return decided


def _reject_request(user: User, reservation_id: int, reason: str) -> object:
    """Refuses if another approver has approved it since the inbox was loaded."""
    with ledger.locked():
        reservation = lifecycle.get(reservation_id)
        access.require_approver(
            user, reservation.pool, Phrase("reject {reservation}", reservation=reservation)
        )
        if reservation.state == ReservationState.APPROVED:
            raise Conflict(
                Phrase("It has been approved in the meantime. To take that back, reject it on its page.")
            )
        return lifecycle.act(user, reservation_id, Action.REJECT, reason)
