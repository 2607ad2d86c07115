"""What is held, derived from the ledger."""

from collections import defaultdict
from datetime import datetime, time, timedelta
from itertools import accumulate

from django.db.models import Count, F, Q, QuerySet, Sum
from django.utils import timezone

from scheduling.engine.fleet import Kind
from scheduling.models import Allocation, ReservationState


def in_use(now: datetime) -> QuerySet[Allocation]:
    """Running reservations, and the tasks outside them, so that each GPU counts once."""
    running = Q(kind=Kind.TASK) | Q(reservation__state=ReservationState.RUNNING)
    return Allocation.objects.top_level().at(now).filter(running)


def gpus_used_by_node(now: datetime) -> dict[int, int]:
    return dict(in_use(now).values_list("node").annotate(Sum("gpus")))


def tasks_by_node(now: datetime) -> dict[int, int]:
    rows = Allocation.objects.at(now).filter(kind=Kind.TASK)
    return dict(rows.values_list("node").annotate(Count("task", distinct=True)))


def reserved_today(now: datetime) -> dict[str, int]:
    """By pool, the most GPUs that reservations hold at once today, in the installation's zone."""
    zone = timezone.get_default_timezone()
    midnight = datetime.combine(now.astimezone(zone).date(), time(), zone)
    today = Allocation.objects.filter(kind=Kind.RESERVATION).overlapping(
        midnight, midnight + timedelta(days=1)
    )
    changes: dict[str, list[tuple[datetime, int]]] = defaultdict(list)
    for pool, gpus, start, end in today.values_list("pool", "gpus", "start", "end"):
        changes[pool] += [(max(start, midnight), gpus), (end, -gpus)]
    return {pool: max(accumulate(gpus for _, gpus in sorted(steps))) for pool, steps in changes.items()}


def held_to_the_end(rows: QuerySet[Allocation]) -> QuerySet[Allocation]:
    """Of reservations' allocations, those that were not given up or lost on the way."""
    return rows.filter(end__gte=F("reservation__end"))
