"""Changing a reservation. Asking for less takes effect at once; asking for more is an amendment."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from hardware.characters import plain
from hardware.names import name_key
from hardware.phrases import Phrase
from scheduling.core import access, events, ledger, sharing
from scheduling.engine import booking
from scheduling.engine.messages import Message
from scheduling.engine.parts import is_part
from scheduling.errors import Conflict, Invalid, Refusal
from scheduling.models import Amendment, ConflictCause, EventKind, Reservation, User
from scheduling.models.reservation import LIVE, TERMS, Terms
from scheduling.services.reservations import (
    create,
    lifecycle,
    request_limit,
    resize,
    review,
    rules,
    transitions,
)
from scheduling.services.reservations.allowance import Allowance
from scheduling.services.reservations.calendars import PoolCalendar, refusal

Changes = Mapping[str, Any]  # new values for some of the fields of a ReservationSpec

DETAILS = ("lends_idle", "applicant", "department", "task_type", "purpose")  # these need no approval


@dataclass(frozen=True, slots=True)
class Edited:
    reservation: Reservation
    amendment: Amendment | None = None  # if the new terms await an approver


def edit(user: User, reservation_id: int, changes: Changes, reason: str = "") -> Edited:
    """Edit, extend or shrink it. New terms that do not fit are a Conflict once it is approved."""
    lifecycle.check_reason(reason)
    with ledger.locked() as now:
        reservation = lifecycle.get(reservation_id)
        access.require_inside(user, reservation, Phrase("change {reservation}", reservation=reservation))
        wanted = with_changes(user, reservation, changes, now)
        _set_details(reservation, wanted, user)
        if not changes_terms(reservation, wanted):
            return Edited(reservation)
        calendar = PoolCalendar(wanted.pool_id)
        if reservation.is_undecided:
            _rewrite(reservation, wanted, calendar, user, reason)
            review.settle(wanted, calendar)
            return Edited(wanted)
        fit = _fit(reservation, wanted, calendar, user)
        if needs_approver(reservation, wanted):
            return Edited(reservation, _propose(reservation, wanted, user, reason))
        _resize(reservation, wanted, fit, user, reason)
    return Edited(reservation)


def adjust_and_approve(user: User, reservation_id: int, changes: Changes, reason: str = "") -> Reservation:
    """Approve a request on other terms, or change an approved one outright. A Conflict changes nothing."""
    lifecycle.check_reason(reason)
    with ledger.locked() as now:
        reservation = lifecycle.get(reservation_id)
        access.require_approver(
            user, reservation.pool, Phrase("adjust {reservation}", reservation=reservation)
        )
        wanted = with_changes(user, reservation, changes, now)
        access.require_approver(
            user, wanted.pool, Phrase("approve {reservation} there", reservation=reservation)
        )
        _set_details(reservation, wanted, user)
        if changes_terms(reservation, wanted):
            calendar = PoolCalendar(wanted.pool_id)
            if reservation.is_undecided:
                _rewrite(reservation, wanted, calendar, user, reason)
            else:
                _resize(reservation, wanted, _fit(reservation, wanted, calendar, user), user, reason)
        if reservation.is_undecided:
            return lifecycle.act(user, reservation_id, lifecycle.Action.APPROVE, reason)
    return reservation


def grant(amendment: Amendment, user: User, reason: str) -> None:
    """Give the reservation the amendment's terms. Call it under the lock."""
    reservation = lifecycle.get(amendment.reservation_id)
    wanted = with_changes(user, reservation, as_changes(amendment, ledger.now()), ledger.now())
    fit = _fit(reservation, wanted, PoolCalendar(reservation.pool_id), user)
    message = Message("amendment_approved", changes=described(reservation, wanted))
    resize.apply(reservation, wanted, fit)
    events.record(EventKind.AMENDMENT_APPROVED, reservation, message, by=user, note=reason)


def as_changes(amendment: Amendment, now: datetime) -> Changes:
    terms = {field: getattr(amendment, field) for field in TERMS}
    if amendment.reservation.started_at and amendment.start <= now:
        del terms["start"]
    return terms


def with_changes(user: User, reservation: Reservation, changes: Changes, now: datetime) -> Reservation:
    """An unsaved copy with the changes, or a refusal of whatever is wrong with them."""
    if reservation.state not in LIVE or reservation.end <= now:
        state = Phrase("over") if reservation.state in LIVE else lifecycle.STATES[reservation.state]
        raise Conflict(
            Phrase(
                "Cannot change {reservation}: it is {state}. Make a new request instead.",
                reservation=reservation,
                state=state,
            )
        )
    if unknown := sorted(changes.keys() - set(create.STORED)):
        raise Invalid.at(unknown[0], Phrase("A reservation has no {field!r} to change.", field=unknown[0]))
    spec = replace(create.as_spec(reservation), **changes)
    if name_key(spec.project) != reservation.project.key:
        raise Invalid.at(
            "project", Phrase("A reservation stays with its project. Make a new request for another.")
        )
    values, wanted = create.cleaned(spec, now), copy(reservation)
    for field in (*TERMS, *DETAILS, "pool"):
        setattr(wanted, field, values[field])
    for field in ("start", "end"):
        # A form sends back the times that it showed, without their seconds.
        old = getattr(reservation, field)
        if getattr(spec, field).astimezone(UTC) in (old, old.replace(second=0, microsecond=0)):
            setattr(wanted, field, old)
    if wanted.pool != reservation.pool:
        if reservation.is_holding:
            raise Invalid.at(
                "pool", Phrase("Once approved, it stays in its pool. Make a new request in the other.")
            )
        access.require_pool(user, wanted.pool, reservation.group)
    becomes_part = is_part(wanted.gpus) and not wanted.mig_profile and not is_part(reservation.gpus)
    if becomes_part and (refused := sharing.refusal([wanted.pool], "gpus")):
        raise refused
    choices = ("pool", "gpu_model", "gpu_memory_gib", "named_nodes")
    if not reservation.started_at and any(getattr(wanted, f) != getattr(reservation, f) for f in choices):
        wanted.forget_given_gpus()
    return wanted


def changes_terms(reservation: Reservation, wanted: Reservation) -> bool:
    return any(getattr(reservation, field) != getattr(wanted, field) for field in (*TERMS, "pool"))


def needs_approver(reservation: Reservation, wanted: Reservation) -> bool:
    return resize.asks_more(reservation, wanted) and not rules.is_automatic(wanted)


def objection(
    user: User, reservation: Reservation, wanted: Reservation, calendar: PoolCalendar, allowance: Allowance
) -> Refusal | None:
    """Rules and limits that have tightened since never stand in the way of giving something back."""
    if reservation.pool == wanted.pool and not resize.asks_more(reservation, wanted):
        return None if reservation.started_at else create.misfit(wanted, calendar)
    access.require_pool(user, wanted.pool, reservation.group)
    if reservation.started_at:  # it keeps what it holds, which may be less than it was given
        return rules.refusal(wanted, allowance.now) or allowance.refusal(wanted)
    return create.objection(wanted, calendar, allowance)


def described(old: Terms, new: Terms) -> list[Message]:
    """A phrase for each difference."""

    def shown(terms: Terms, name: str) -> object:
        value = getattr(terms, name)
        return Message("none") if value == [] else Message("any") if value == "" else value

    return [
        Message("from_to", what=field.verbose_name, old=shown(old, field.name), new=shown(new, field.name))
        for field in Terms._meta.fields
        if getattr(old, field.name) != getattr(new, field.name)
    ]


def _set_details(reservation: Reservation, wanted: Reservation, user: User) -> None:
    changed = [field for field in DETAILS if getattr(reservation, field) != getattr(wanted, field)]
    if changed:
        for field in changed:
            setattr(reservation, field, getattr(wanted, field))
        reservation.save(update_fields=changed)
        names = [field.verbose_name for field in Reservation._meta.fields if field.name in changed]
        events.record(
            EventKind.RESERVATION_EDITED, reservation, Message("details_edited", names=names), by=user
        )


def _rewrite(
    reservation: Reservation, wanted: Reservation, calendar: PoolCalendar, user: User, reason: str
) -> None:
    """Replace the terms of a request that holds nothing."""
    if refused := objection(user, reservation, wanted, calendar, Allowance(reservation.group, ledger.now())):
        raise refused
    moves = wanted.pool != reservation.pool
    outgrows_approval = reservation.conflict_cause == ConflictCause.DISPLACED and (
        moves or resize.asks_more(reservation, wanted)
    )
    wanted.save()
    pools = [Message("from_to", what=Phrase("pool"), old=reservation.pool, new=wanted.pool)] if moves else []
    message = Message("changed", changes=pools + described(reservation, wanted))
    events.record(EventKind.RESERVATION_CHANGED, wanted, message, by=user, note=reason)
    anew = Message("requested_anew", pool=wanted.pool)  # its approvers have not been told of it yet
    if outgrows_approval:
        transitions.reopen(EventKind.RESERVATION_REQUESTED, wanted, anew, user)
    elif moves:
        events.record(EventKind.RESERVATION_REQUESTED, wanted, anew, by=user)


def _fit(reservation: Reservation, wanted: Reservation, calendar: PoolCalendar, user: User) -> booking.Fit:
    now = ledger.now()
    if refused := objection(user, reservation, wanted, calendar, Allowance(reservation.group, now)):
        raise refused
    fit = resize.plan(reservation, wanted, calendar, now)
    if isinstance(fit, booking.NoFit):
        raise refusal(fit)
    return fit


def _resize(reservation: Reservation, wanted: Reservation, fit: booking.Fit, user: User, reason: str) -> None:
    message = Message("changed", changes=described(reservation, wanted))
    _supersede(reservation, user)
    resize.apply(reservation, wanted, fit)
    events.record(EventKind.RESERVATION_CHANGED, reservation, message, by=user, note=reason)


def _propose(reservation: Reservation, wanted: Reservation, user: User, reason: str) -> Amendment:
    terms = {field: getattr(wanted, field) for field in TERMS}
    waiting = reservation.amendments.filter(state=Amendment.State.PENDING).first()
    if waiting and not described(waiting, wanted):
        return waiting
    if over_cap := request_limit.amendment_refusal(user, reservation):
        raise over_cap
    _supersede(reservation, user)
    amendment = reservation.amendments.create(
        requested_by=user, reason=plain(reason), created_at=ledger.now(), **terms
    )
    message = Message("amendment_requested", changes=described(reservation, wanted))
    events.record(EventKind.AMENDMENT_REQUESTED, reservation, message, by=user, note=reason)
    return amendment


def _supersede(reservation: Reservation, user: User) -> None:
    waiting = reservation.amendments.filter(state=Amendment.State.PENDING)
    if waiting.update(state=Amendment.State.WITHDRAWN, closed_at=ledger.now()):
        message = Message("amendment_replaced")
        events.record(EventKind.AMENDMENT_WITHDRAWN, reservation, message, by=user)
