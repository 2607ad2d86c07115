"""Whether a cluster's own scheduler holds our bookings. One that it refuses is moved, or people are told."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from scheduling.backends.delegation import DesiredReservation, ReservationStatus
from scheduling.core import events, ledger, snapshots
from scheduling.core.batch import change_each
from scheduling.core.logins import Accounts
from scheduling.engine import booking
from scheduling.engine.fleet import Kind
from scheduling.engine.messages import Message, sentences
from scheduling.models import Allocation, Confirmation, ConflictCause, Event, EventKind, Project, Reservation
from scheduling.models.reservation import HOLDING
from scheduling.services.reservations import placement, resize, transitions
from scheduling.services.reservations.calendars import PoolCalendar, refusal

CHANGES_TO_TERMS = (
    *(EventKind.RESERVATION_CHANGED, EventKind.AMENDMENT_APPROVED),
    *(EventKind.RESERVATION_MOVED, EventKind.RESERVATION_APPROVED),
)


def holding(pools: Sequence[str]) -> QuerySet[Reservation]:
    return Reservation.objects.filter(pool__in=pools, state__in=HOLDING, end__gt=timezone.now())


def desired(pools: Sequence[str]) -> list[DesiredReservation]:
    """A running reservation keeps a node through its maintenance, which the cluster lets overlap it."""
    live = Allocation.objects.filter(node__pool__in=pools).overlapping(timezone.now())
    found = [
        DesiredReservation(Kind.MAINTENANCE, pk, [node], start, end)
        for pk, node, start, end in live.exclude(maintenance=None).values_list(
            "maintenance", "node", "start", "end"
        )
    ]
    nodes, teams = defaultdict(list), defaultdict(list)
    for pk, node in live.exclude(reservation=None).values_list("reservation", "node"):
        nodes[pk].append(node)
    rows = holding(pools)
    members = Project.members.through.objects.filter(project__in=rows.values("project"))
    for project, user in members.values_list("project", "user"):
        teams[project].append(user)
    accounts = Accounts({user for team in teams.values() for user in team})
    columns = ("pk", "pool", "project", "start", "end", "started_at", "confirmation__problem")
    for pk, pool, project, start, end, started_at, problem in rows.values_list(*columns):
        logins = filter(None, (accounts.in_pool(user, pool) for user in teams[project]))
        names = sorted({login.name for login in logins})
        found.append(
            DesiredReservation(
                Kind.RESERVATION, pk, nodes[pk], start, end, names, bool(started_at), problem == ""
            )
        )
    return found


def record(pools: Sequence[str], seen: Mapping[int, ReservationStatus], version: int) -> None:
    """A reservation with an event after `version` has changed since `seen` was worked out, and is skipped."""
    rows = Confirmation.objects.filter(reservation__pool__in=pools)
    changing = {pk for pk, status in seen.items() if status.is_changing}
    outdated = ~Q(reservation__state__in=HOLDING) | Q(reservation__in=changing, problem="")
    if (over := rows.filter(outdated)).exists():
        over.delete()
    stored = dict(rows.values_list("reservation", "problem"))
    news = {pk for pk, status in seen.items() if status.is_refused or stored.get(pk) != status.problem}
    changed = Event.objects.filter(id__gt=version).exclude(reservation=None).values("reservation")
    due = holding(pools).filter(pk__in=news - changing).exclude(pk__in=changed)
    change_each(due, lambda each: _apply(each, seen[each.pk], stored.get(each.pk)))


def record_unheard(pools: Sequence[str], since: datetime) -> None:
    """Their cluster has been out of reach since then, so it lacks the bookings that are new or changed."""
    version = events.latest()
    changed = Event.objects.filter(at__gt=since, kind__in=CHANGES_TO_TERMS).values("reservation")
    unheard = holding(pools).filter(Q(confirmation=None) | Q(pk__in=changed)).values_list("pk", flat=True)
    record(pools, dict.fromkeys(unheard, ReservationStatus(Message("cluster_has_not_heard"))), version)


def _apply(reservation: Reservation, status: ReservationStatus, before: str | None) -> None:
    if status.is_refused and _resolve(reservation, status, is_repeated=before == status.problem):
        Confirmation.objects.filter(reservation=reservation).delete()
    elif before != status.problem:
        Confirmation(reservation=reservation, problem=status.problem).save()
        if status.problem:
            events.record(EventKind.RESERVATION_NOT_HELD, reservation, status.problem)
        elif before:
            events.record(EventKind.RESERVATION_HELD, reservation, Message("cluster_holds_it"))


def _resolve(reservation: Reservation, status: ReservationStatus, *, is_repeated: bool) -> bool:
    """Returns whether a refused reservation was changed. If no move helps, the cluster is asked once more."""
    if not reservation.started_at and _move(reservation, status.problem):
        return True
    if not is_repeated:
        return False
    if not reservation.started_at:
        transitions.mark_conflict({reservation: status.problem}, ConflictCause.FLAGGED)
    elif not status.held_until:
        message = sentences(Message("ended_unheld"), status.problem)
        events.record(EventKind.RESERVATION_NOT_HELD, reservation, message)
        transitions.close(EventKind.RESERVATION_ENDED, reservation, message)
    elif ledger.now() < status.held_until < reservation.end.replace(microsecond=0):
        _take_back_extension(reservation, status.held_until)
    else:
        return False
    return True


def _move(reservation: Reservation, why: str) -> bool:
    """Away from outside work, or into conflict until there is room. False if its nodes seem free."""
    now = ledger.now()
    request = snapshots.request(reservation, now)
    held = list(reservation.allocations.values_list("node", flat=True))
    if booking.fit_as_is(request, PoolCalendar(reservation.pool_id, held).as_is(request.start, request.end)):
        return False
    fit = PoolCalendar(reservation.pool_id).find(request, now)
    if isinstance(fit, booking.NoFit):
        transitions.mark_conflict(
            {reservation: sentences(why, refusal(fit).message)}, ConflictCause.DISPLACED
        )
        return True
    reservation.start = max(reservation.start, now)
    reservation.save(update_fields=["start"])
    moves = placement.make_way(reservation, fit, reservation.start)
    placement.write([*moves, placement.Placement(reservation, fit.assignments, Message("taken_in_cluster"))])
    return True


def _take_back_extension(reservation: Reservation, end: datetime) -> None:
    wanted = copy(reservation)
    wanted.end = end
    fit = resize.plan(reservation, wanted, PoolCalendar(reservation.pool_id), ledger.now())
    assert isinstance(fit, booking.Fit)
    resize.apply(reservation, wanted, fit)
    events.record(EventKind.RESERVATION_NOT_HELD, reservation, Message("extension_taken_back", end=end))
