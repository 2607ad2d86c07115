"""Reading pools' calendars for the booking engine, and wording its refusals."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Q
from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core import external, snapshots
from scheduling.engine import booking, fleet
from scheduling.engine.messages import Message, sentences
from scheduling.errors import Conflict
from scheduling.models import Allocation, ExternalWorkload, Project, Reservation, ReservationState

NAMED_BLOCKERS = 5
LISTED_BLOCKERS = 50

Period = tuple[float, float]


def _held_on(nodes: Q, period: Period) -> list[fleet.Allocation]:
    """All that a booking must avoid on these nodes.

    It goes by node, not by pool, since a maintenance window stays with a node that changes pool.
    """
    return snapshots.allocations_during(nodes & Q(parent=None), *_moments(period))


def _closures(nodes: Iterable[fleet.Node], among: Q) -> list[fleet.Allocation]:
    return external.closures(among, timezone.now()) if any(node.is_delegated for node in nodes) else []


def _student_gpus(nodes: Iterable[fleet.Node]) -> dict[int | None, float]:
    """Only a cluster has nodes that cannot give every share."""
    if not any(node.only_part for node in nodes):
        return {}
    return dict(Project.objects.filter(student_gpus__gt=0).values_list("id", "student_gpus"))


def _moments(period: Period) -> tuple[datetime, datetime]:
    start, end = period
    return snapshots.moment(start), snapshots.FOR_EVER if math.isinf(end) else snapshots.moment(end)


def of_pools(pools: Sequence[str], start: float, end: float = math.inf) -> dict[str, booking.Calendar]:
    """By pool id, in a fixed number of queries."""
    nodes = snapshots.nodes_of(pools)
    found = _held_on(Q(node__pool__in=pools), (start, end))
    found += _closures(nodes, Q(node__pool__in=pools))
    shares = _student_gpus(nodes)
    return {
        pool: booking.Calendar([node for node in nodes if node.pool == pool], found, student_gpus=shares)
        for pool in pools
    }


class PoolCalendar:
    """One pool's nodes and allocations. It remembers what it has read, so make a new one after a write."""

    def __init__(self, pool: str, only: Sequence[int] | None = None) -> None:
        self.pool = pool
        self.nodes = snapshots.nodes_of([pool], only)
        self.empty = booking.Calendar(self.nodes, [], student_gpus=_student_gpus(self.nodes))
        self._on_nodes = Q(node__pool=pool) if only is None else Q(node__in=list(self.empty.nodes))
        self._period = math.inf, -math.inf
        self._by_node: dict[int, dict[int, fleet.Allocation]] = defaultdict(dict)
        self._movable: dict[int, booking.Request] | None = None
        self._last = self._period, self.empty
        self._closures = _closures(self.nodes, self._on_nodes)

    def read(self, start: float, end: float = math.inf) -> None:
        """Widen the remembered period to cover this one. Only what lies outside it is fetched."""
        since, until = self._period
        if since <= start and end <= until:
            return
        if start > until or end < since:
            self._by_node.clear()
            period, unread = (start, end), Q()
        else:
            first, last = _moments(self._period)
            period, unread = (min(start, since), max(end, until)), Q(end__lte=first) | Q(start__gte=last)
        for each in _held_on(self._on_nodes & unread, period) + self._closures:
            self._by_node[each.node][each.id] = each
        self._period, self._movable = period, None

    def allocations(self, start: float, end: float, nodes: Iterable[int]) -> list[fleet.Allocation]:
        self.read(start, end)
        return [
            each
            for node in nodes
            for each in self._by_node[node].values()
            if each.end > start and each.start < end
        ]

    @property
    def movable(self) -> dict[int, booking.Request]:
        """The approved reservations in the period that has been read."""
        if self._movable is None:
            start, end = _moments(self._period)
            approved = Reservation.objects.filter(pool=self.pool, state=ReservationState.APPROVED)
            self._movable = snapshots.requests(approved.filter(start__lt=end, end__gt=start))
        return self._movable

    def as_is(self, start: float, end: float = math.inf) -> booking.Calendar:
        """A calendar in which nothing may move. The last one is kept, with the engine's cached answers."""
        if self._last[0] != (start, end):
            found = self.allocations(start, end, self.empty.nodes)
            self._last = (start, end), self.empty.with_allocations(found)
        return self._last[1]

    def around(self, request: booking.Request, now: datetime) -> booking.Calendar:
        """A calendar of the weeks around a request, in which the engine may move others."""
        found = self.allocations(*horizon(request, now), self.empty.nodes)
        return self.empty.with_allocations(found, self.movable)

    def find(self, request: booking.Request, now: datetime) -> booking.Fit | booking.NoFit:
        """The weeks around the request are read only if moving others could help."""
        calendar = self.as_is(request.start, request.end)
        if fit := booking.fit_as_is(request, calendar):
            return fit
        if not booking.is_hopeless(request, calendar):
            calendar = self.around(request, now)
        return booking.book(request, calendar, now.timestamp())


def horizon(request: booking.Request, now: datetime) -> Period:
    """The engine's horizon without the past, which can neither move nor be in the way."""
    since, until = booking.horizon(request)
    return max(since, min(now.timestamp(), request.start)), until


def refusal(no_fit: booking.NoFit) -> Conflict:
    """Names what is in the way, in words and as `blockers`: the first to start, if there are many."""
    in_order = sorted(no_fit.blockers, key=lambda each: (each.start, each.kind, each.holder))
    holders = list({(each.kind, each.holder): each.id for each in in_order}.values())
    rows = Allocation.objects.filter(id__in=holders[:LISTED_BLOCKERS]).order_by("start", "id")
    blockers: dict[str, dict[str, Any]] = {}
    rows = rows.select_related("reservation__project", "task", "maintenance__node")
    for row in rows.only(
        "kind", "start", "end", "reservation__project__name", "task__name", "maintenance__node__name"
    ):
        name: str = (
            Phrase("{holder} ({project})", holder=row.holder, project=row.reservation.project)
            if row.reservation
            else str(row.holder)
        )
        holder = row.reservation_id or row.task_id or row.maintenance_id
        blockers[name] = {"kind": row.kind, "id": holder, "name": name, "start": row.start, "end": row.end}
    outside = {-each.id: each for each in in_order if each.id < 0 and each.id in holders[:LISTED_BLOCKERS]}
    for work in ExternalWorkload.objects.filter(pk__in=outside).select_related("node").order_by("node"):
        start, end = _moments((outside[work.pk].start, outside[work.pk].end))
        name = Message("jobs_on" if work.login else "outside_on", what=work, node=work.node, end=end)
        blockers[name] = {"kind": "outside", "id": work.pk, "name": name, "start": start, "end": end}
    names = list(blockers)[:NAMED_BLOCKERS]
    if len(holders) > len(names):
        names.append(Message("more", n=len(holders) - len(names)))
    in_the_way = Message("in_the_way", names=names) if names else ""
    return Conflict(sentences(no_fit.sentence, in_the_way), blockers=list(blockers.values()))
