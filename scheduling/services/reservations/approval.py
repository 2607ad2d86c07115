"""Whether reservations could have their GPUs now. Approving, and every badge and button, use this."""

from collections import defaultdict
from collections.abc import Container, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from django.db.models import Q

from scheduling.core import snapshots
from scheduling.engine import booking
from scheduling.errors import Conflict, Refusal
from scheduling.models import ConflictCause, Event, Reservation
from scheduling.services.reservations import calendars
from scheduling.services.reservations.allowance import Allowance
from scheduling.services.reservations.calendars import PoolCalendar


@dataclass(frozen=True, slots=True)
class Verdict:
    placement: booking.Fit | booking.NoFit
    over_limit: Refusal | None  # the group's quota or budget

    @property
    def has_room(self) -> bool:
        return isinstance(self.placement, booking.Fit)

    @property
    def fits(self) -> bool:
        return self.has_room and not self.over_limit

    @property
    def sentence(self) -> str:
        """Why not. It leaves out who is in the way, which takes a query."""
        if isinstance(self.placement, booking.NoFit):
            return self.placement.sentence
        return str(self.over_limit or "")

    def require_fit(self) -> booking.Fit:
        if isinstance(self.placement, booking.NoFit):
            raise calendars.refusal(self.placement)
        if self.over_limit:
            raise Conflict(str(self.over_limit), **self.over_limit.facts)
        return self.placement


def verdict(request: Reservation, now: datetime) -> Verdict:
    """For approving an undecided request."""
    return _verdicts([as_approvable(request)], now)[0]


def verdicts(requests: Sequence[Reservation], now: datetime) -> list[Verdict]:
    """For a list of undecided requests, each by itself. Each pool and group is read once."""
    return _verdicts([as_approvable(each) for each in requests], now, _known_conflicts(requests))


def early_start(reservation: Reservation, now: datetime) -> Verdict:
    """For starting an approved reservation now."""
    wanted = copy(reservation)
    wanted.start = now
    return _verdicts([wanted], now)[0]


def as_approvable(request: Reservation) -> Reservation:
    """A copy that may have any GPUs that its terms allow, even if it once had better ones."""
    wanted = copy(request)
    wanted.forget_given_gpus()
    return wanted


def _verdicts(
    wanted: Sequence[Reservation], now: datetime, known_conflicts: Container[int] = ()
) -> list[Verdict]:
    allowance = cache(lambda group: Allowance(group, now))
    return [
        Verdict(placement, allowance(each.group).refusal(each))
        for each, placement in zip(wanted, placements(wanted, now, known_conflicts), strict=True)
    ]


def placements(
    wanted: Sequence[Reservation], now: datetime, known_conflicts: Container[int] = ()
) -> list[booking.Fit | booking.NoFit]:
    """Where each would go by itself. Most fit on their tentative nodes, which spares reading a large pool.

    For the `known_conflicts` it looks for free GPUs, but does not search for others to move.
    """
    by_pool: dict[str, dict[Reservation, booking.Request]] = defaultdict(dict)
    for each in wanted:
        by_pool[each.pool_id][each] = snapshots.request(each, now)
    found: dict[Reservation, booking.Fit | booking.NoFit] = {}
    for pool, requests in by_pool.items():
        period = min(each.start for each in requests.values()), max(each.end for each in requests.values())
        tentative = {node for each in requests for node, _ in each.tentative_placement}
        calendar = PoolCalendar(pool, only=list(tentative))
        calendar.read(*period)
        found |= {each: fit for each in requests if (fit := _tentative_fit(each, requests[each], calendar))}
        if not (elsewhere := {each: requests[each] for each in requests if each not in found}):
            continue
        calendar = PoolCalendar(pool)
        calendar.read(*period)
        for each, request in elsewhere.items():
            if each.pk in known_conflicts:
                fit = booking.fit_as_is(request, calendar.as_is(request.start, request.end))
                found[each] = fit or booking.NoFit(each.remark)
            else:
                found[each] = calendar.find(request, now)
    return [found[each] for each in wanted]


def _tentative_fit(
    reservation: Reservation, request: booking.Request, calendar: PoolCalendar
) -> booking.Fit | None:
    known = calendar.empty.nodes
    nodes = {node: known[node] for node, _ in reservation.tentative_placement if node in known}
    allocations = calendar.allocations(request.start, request.end, nodes)
    fit = booking.fit_as_is(request, calendar.empty.of_nodes(nodes.values(), allocations))
    return None if fit and booking.occupied_gpus(request, fit.assignments, nodes) else fit


def _known_conflicts(requests: Sequence[Reservation]) -> set[int]:
    """The ids of those for which the tick has found no room since their pool's allocations last changed."""
    could_free_room = Event.objects.filter(Q(reservation=None) | Q(reservation__decided_at__isnull=False))
    newest_first = could_free_room.order_by("-id").values_list("id", flat=True)
    last_change = cache(lambda pool: newest_first.filter(pool=pool).first() or 0)
    conflicts = (each for each in requests if each.conflict_cause == ConflictCause.NO_ROOM)
    return {each.pk for each in conflicts if each.reviewed_event >= last_change(each.pool_id)}
