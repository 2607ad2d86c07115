"""How many GPUs each pool has and what they are doing. Every page and metric that counts them asks here."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Max, Q, Sum

from hardware.grid import store
from hardware.grid.series import hour_of
from hardware.models import CarbonSource, Gpu, Node, Pool, Site
from scheduling.core import external, holdings
from scheduling.engine.fleet import Kind
from scheduling.models import Allocation, Reservation, ReservationState, Task, TaskState
from scheduling.models.gpus import ITS_PART, ONE_PER_BOARD
from scheduling.models.reservation import LIVE
from scheduling.models.task import ACTIVE, UNFINISHED

IN_SERVICE = Q(in_service=True, node__state__in=[Node.State.IN_SERVICE, Node.State.DRAINING])


class Gpus(NamedTuple):
    """Every part of a GPU of a node that is not retired is in exactly one of the first four."""

    reserved: float = 0
    running_tasks: float = 0  # outside reservations
    unavailable: float = 0  # out of service, in maintenance, idle and draining, occupied, or in no slice
    free: float = 0
    occupied: float = 0  # of the unavailable ones, those that nobody holds and outside work is using

    @property
    def total(self) -> int:
        return round(self.in_use + self.unavailable + self.free)

    @property
    def in_use(self) -> float:
        return self.reserved + self.running_tasks

    @property
    def share_in_use(self) -> float | None:
        return self.in_use / self.total if self.total else None


def add_up(parts: Sequence[Gpus]) -> Gpus:
    return Gpus(*map(sum, zip(*parts, strict=True)))


@dataclass(frozen=True)
class PoolNow:
    pool: Pool
    gpus: Gpus
    gpus_in_service: float  # neither broken nor on a node that is out of service
    nodes: int
    models: list[str]  # the commonest first


@dataclass(frozen=True)
class SiteNow:
    site: Site
    pools: list[PoolNow]
    grams_per_kwh: float | None  # this hour's reading, or else its forecast
    credit: str

    @property
    def gpus(self) -> Gpus:
        return add_up([pool.gpus for pool in self.pools])


def sites(now: datetime) -> list[SiteNow]:
    """Those that have a pool."""
    by_site = defaultdict(list)
    for row in _pools(now):
        by_site[row.pool.site].append(row)
    sources, moment = CarbonSource.objects.in_bulk(), now.timestamp()
    hours = store.hours(sources.values(), moment, moment + 1, moment)
    return [
        SiteNow(
            site,
            pools,
            grams_per_kwh=hours[site.pk].get(hour_of(moment), store.Hour()).best,
            credit=sources[site.pk].credit if site.pk in sources else "",
        )
        for site, pools in by_site.items()
    ]


def by_pool(now: datetime) -> dict[str, PoolNow]:
    return {row.pool.pk: row for row in _pools(now)}


def sizes() -> dict[str, int]:
    """Each pool's `Gpus.total`, for a caller that need not know what the GPUs are doing."""
    boards = Gpu.objects.filter(ONE_PER_BOARD).exclude(node__state=Node.State.RETIRED).order_by()
    return dict(boards.values_list("node__pool").annotate(Count("id")))


def gpus_in_service() -> float:
    return Gpu.objects.filter(IN_SERVICE).aggregate(gpus=Sum(ITS_PART))["gpus"] or 0


def departures(pool: Pool, since: datetime) -> list[tuple[datetime, int]]:
    """For each node that has left the pool, when work last held it there, and its GPUs.

    Until that moment it was part of the pool's size. The ledger knows nothing of one that was idle.
    """
    present = pool.nodes.exclude(state=Node.State.RETIRED)
    rows = Allocation.objects.of_reservations(pool.reservations.filter(end__gt=since))
    left_at = dict(rows.exclude(node__in=present).values_list("node").annotate(Max("end")))
    boards = (
        Gpu.objects.filter(ONE_PER_BOARD, node__in=list(left_at))
        .order_by()
        .values_list("node")
        .annotate(Count("id"))
    )
    return [(left_at[node], gpus) for node, gpus in boards]


def work() -> dict[str, int]:
    reservations = dict(Reservation.objects.filter(state__in=LIVE).values_list("state").annotate(Count("id")))
    live = Task.objects.filter(state__in=UNFINISHED)
    tasks = dict(live.values_list("state").annotate(Count("id")))
    return {
        "running_reservations": reservations.get(ReservationState.RUNNING, 0),
        "upcoming_reservations": reservations.get(ReservationState.APPROVED, 0),
        "running_tasks": sum(tasks.get(state, 0) for state in ACTIVE),
        "waiting_tasks": tasks.get(TaskState.PENDING, 0),
    }


def _pools(now: datetime) -> list[PoolNow]:
    nodes = Node.objects.exclude(state=Node.State.RETIRED).order_by()
    models: dict[str, Counter[str]] = defaultdict(Counter)
    in_service, offered = Counter[str](), Counter[str]()
    closed = Allocation.objects.at(now).filter(kind=Kind.MAINTENANCE).values("node")
    takes_work = Q(in_service=True, node__state=Node.State.IN_SERVICE) & ~Q(node__in=closed)
    boards = Gpu.objects.exclude(node__state=Node.State.RETIRED).order_by().values_list("node__pool", "model")
    for pool, model, count, working, taking_work in boards.annotate(
        count=Count("id", filter=ONE_PER_BOARD),
        working=Sum(ITS_PART, filter=IN_SERVICE),
        taking_work=Sum(ITS_PART, filter=takes_work),
    ):
        models[pool][model] += count
        in_service[pool] += working or 0
        offered[pool] += taking_work or 0
    held: Counter[tuple[str, str]] = Counter()
    holds = holdings.in_use(now).values_list("pool", "node__state", "kind")
    for pool, state, kind, count in holds.annotate(Sum("gpus")):
        held[pool, kind] += count
        offered[pool] -= count if state == Node.State.IN_SERVICE else 0
    node_counts = dict(nodes.values_list("pool").annotate(Count("id")))
    occupied, by_node = defaultdict[str, float](int), external.occupied_gpus(now)
    for node, pool in nodes.filter(pk__in=by_node).values_list("pk", "pool"):
        occupied[pool] += by_node[node]

    def describe(pool: Pool) -> PoolNow:
        reserved, tasks = held[pool.pk, Kind.RESERVATION], held[pool.pk, Kind.TASK]
        free = max(offered[pool.pk] - occupied[pool.pk], 0)
        unavailable = max(models[pool.pk].total() - reserved - tasks - free, 0)
        gpus = Gpus(reserved, tasks, unavailable, free, occupied[pool.pk])
        names = [model for model, _ in models[pool.pk].most_common() if model]
        return PoolNow(pool, gpus, in_service[pool.pk], node_counts.get(pool.pk, 0), names)

    return [describe(pool) for pool in Pool.objects.select_related("site").order_by("site__key", "key")]
