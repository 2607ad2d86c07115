"""What is held, derived from the ledger."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from django.db.models import Count, F, QuerySet, Sum
from django.utils import timezone

from scheduling.engine.fleet import Kind
from scheduling.models import Allocation, Reservation, ReservationState

HOUR = timedelta(hours=1)


def in_use(now: datetime) -> QuerySet[Allocation]:
    """Reservations, and the tasks outside them, so that each GPU counts once."""
    return Allocation.objects.top_level().at(now).exclude(kind=Kind.MAINTENANCE)


def held_gpus(reservation: Reservation) -> float:
    """Before its start, what it asks for. In a list, prefetch `allocations`."""
    if not reservation.started_at:
        return reservation.gpus
    return gpus_at([(row.start, row.end, row.gpus) for row in reservation.allocations.all()], timezone.now())


def held_gpus_by_id(reservations: QuerySet[Reservation], now: datetime) -> dict[int, float]:
    """`held_gpus` of those that have started, in one query."""
    periods = defaultdict(list)
    rows = Allocation.objects.of_reservations(reservations.exclude(started_at=None))
    for reservation, start, end, gpus in rows.values_list("reservation", "start", "end", "gpus"):
        periods[reservation].append((start, end, gpus))
    return {reservation: gpus_at(each, now) for reservation, each in periods.items()}


def gpus_at(periods: Sequence[tuple[datetime, datetime, float]], moment: datetime) -> float:
    """After the end of the last period, what was held last."""
    moment = min(moment, max((end for _, end, _ in periods), default=moment) - timedelta.resolution)
    return sum(gpus for start, end, gpus in periods if start <= moment < end)


def gpu_hours(reservation: Reservation) -> float:
    """What it has held and still holds, which is what its budget is charged. Until then, what it asks for."""
    if not reservation.started_at and reservation.state != ReservationState.ENDED:
        return reservation.gpu_hours
    return sum(row.gpus * (row.end - row.start) / HOUR for row in reservation.allocations.all())


def gpus_used_by_node(now: datetime) -> dict[int, float]:
    return dict(in_use(now).values_list("node").annotate(Sum("gpus")))


def tasks_by_node(now: datetime) -> dict[int, int]:
    rows = Allocation.objects.at(now).filter(kind=Kind.TASK)
    return dict(rows.values_list("node").annotate(Count("task", distinct=True)))


def reserved_gpus(
    pools: Sequence[str], start: datetime, end: datetime
) -> dict[str, list[tuple[datetime, float]]]:
    """By pool id, how many GPUs reservations hold, from each moment at which that changes."""
    start, end = start.astimezone(UTC), end.astimezone(UTC)
    # By way of the reservations, so that the far more numerous tasks are never read.
    reservations = Reservation.objects.filter(pool__in=pools, end__gt=start, start__lt=end)
    rows = Allocation.objects.of_reservations(reservations).overlapping(start, end)
    changes = {pool: Counter({start: 0, end: 0}) for pool in pools}
    taken = rows.values_list("pool", "start").annotate(change=Sum("gpus"))
    given_back = rows.values_list("pool", "end").annotate(change=-Sum("gpus"))
    for pool, moment, change in taken.union(given_back, all=True):
        changes[pool][min(max(moment, start), end)] += change
    return {
        pool: list(accumulate(sorted(steps.items()), lambda last, step: (step[0], last[1] + step[1])))
        for pool, steps in changes.items()
    }


def held_to_the_end(rows: QuerySet[Allocation]) -> QuerySet[Allocation]:
    """Of reservations' allocations, those that were not given up or lost on the way."""
    return rows.filter(end__gte=F("reservation__end"))
