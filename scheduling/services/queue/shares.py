"""Each group's fair share of the GPUs, and samples of its use over time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from hardware.models import Pool
from scheduling.core import bulk, snapshots
from scheduling.core.capacity import PoolNow
from scheduling.core.snapshots.groups import group_states, last_sample_period
from scheduling.engine import queue
from scheduling.engine.parts import exact
from scheduling.engine.queue.entitlements import Standing
from scheduling.models import Allocation, Entitlement, Group, Handover, ShareSample, Task
from scheduling.models.share import SAMPLE_EVERY_S

ENTITLEMENT = ("pool", "group", "waiting_gpus", "owed_gpus")
SAMPLES_KEPT = timedelta(days=30)
MAX_POINTS = 72  # in a history
NEGLIGIBLE_GPUS = 1e-6


def waiting_gpus() -> dict[int, int]:
    waiting = Task.objects.waiting().filter(reservation=None).order_by()
    return dict(waiting.values_list("group").annotate(Sum("gpus")))


def save_entitlements(standings: Mapping[str, Mapping[int, Standing]]) -> None:
    """Only the tick writes them, and on a quiet queue nothing has changed."""
    rows = {
        (pool, group, exact(row.waiting), owed)
        for pool, by_group in standings.items()
        for group, row in by_group.items()
        if (owed := round(row.due - row.held, 6)) or row.waiting
    }
    if rows != set(Entitlement.objects.values_list(*ENTITLEMENT)):
        with transaction.atomic():
            Entitlement.objects.all().delete()
            bulk.insert(Entitlement, ENTITLEMENT, list(rows))


def entitled_gpus(groups: dict[int, queue.Group]) -> dict[int, float]:
    """What each group is due over all pools."""
    owed = dict(Entitlement.objects.values_list("group").annotate(Sum("owed_gpus")))
    return {key: _due(group.held_gpus, owed.get(key, 0)) for key, group in groups.items()}


def _due(held: float, owed: float) -> float:
    """With nothing owed it stays exact, so that it reads the same as what is held."""
    return max(0, round(held + owed, 6)) if owed else held


@dataclass(frozen=True)
class PoolShares:
    pool: Pool
    gpus: float
    groups: list[tuple[Group, Standing]]  # those that are due most come first


def by_pool(pools: Iterable[PoolNow]) -> list[PoolShares]:
    """For each of these in which a group holds GPUs or could use some."""
    found: dict[str, dict[int, Standing]] = defaultdict(lambda: defaultdict(Standing))
    held = Allocation.objects.at(timezone.now()).filter(gpus__gt=0).charged()
    for pool, group, gpus in held.values_list("pool", "group").annotate(Sum("gpus")):
        found[pool][group] = Standing(held=gpus, due=gpus)
    for pool, group, waiting, owed in Entitlement.objects.values_list(*ENTITLEMENT):
        row = found[pool][group]
        row.waiting, row.due = waiting, _due(row.held, owed)
    in_clusters = Handover.objects.filter(task__is_handed_over=True, task__reservation=None, task__gpus__gt=0)
    for pool, group, gpus in in_clusters.values_list("pool", "task__group").annotate(Sum("task__gpus")):
        found[pool][group].waiting += gpus
    groups = Group.objects.in_bulk({key for rows in found.values() for key in rows})
    return [
        PoolShares(
            each.pool,
            each.gpus_in_service,
            sorted(
                ((groups[group], row) for group, row in found[each.pool.pk].items()),
                key=lambda pair: (-max(pair[1].due, pair[1].held), pair[0].name),
            ),
        )
        for each in pools
        if each.pool.pk in found
    ]


def sample_shares() -> None:
    """A step of the tick. Groups that hold nothing, want nothing and have no use left are not stored."""
    now = timezone.now()
    period = int(now.timestamp() // SAMPLE_EVERY_S)
    if period <= last_sample_period():
        return
    groups, waiting = group_states(now), waiting_gpus()
    if not waiting and not any(g.held_gpus or g.recent_gpus > NEGLIGIBLE_GPUS for g in groups.values()):
        return
    entitled = entitled_gpus(groups)
    samples = [
        ShareSample(
            group_id=key,
            period=period,
            at=now,
            held_gpus=group.held_gpus,
            waiting_gpus=waiting.get(key, 0),
            recent_gpus=group.recent_gpus,
            entitled_gpus=entitled[key],
        )
        for key, group in groups.items()
        if group.held_gpus or key in waiting or group.recent_gpus > NEGLIGIBLE_GPUS
    ]
    ShareSample.objects.bulk_create(samples, ignore_conflicts=True)
    ShareSample.objects.filter(period__lt=period - SAMPLES_KEPT.total_seconds() // SAMPLE_EVERY_S).delete()


@dataclass(frozen=True)
class ShareHistory:
    """Lists beside `times`. A moment at which nothing was stored for the group reads as zero."""

    group: Group
    times: list[datetime]
    held_gpus: list[int]
    entitled_gpus: list[float]
    waiting_gpus: list[int]


def history(span: timedelta, including: Iterable[int] = ()) -> list[ShareHistory]:
    """Each group that held or wanted GPUs in the last `span`, the busiest first.

    The groups with the ids `including` are listed even if no sample caught them.
    """
    last = int(timezone.now().timestamp() // SAMPLE_EVERY_S)
    length = int(span.total_seconds() // SAMPLE_EVERY_S)
    last -= last_sample_period() < last  # the present period may not have been sampled yet
    periods = range(last, last - max(length, 1), -max(1, -(-length // MAX_POINTS)))[::-1]
    found: dict[int, dict[int, list[float]]] = defaultdict(dict, {group: {} for group in including})
    rows = ShareSample.objects.filter(period__in=periods).exclude(held_gpus=0, waiting_gpus=0)
    for group, period, *values in rows.values_list(
        "group", "period", "held_gpus", "entitled_gpus", "waiting_gpus"
    ):
        found[group][period] = values
    times = [snapshots.moment(period * SAMPLE_EVERY_S) for period in periods]
    series = [
        ShareHistory(
            group, times, *map(list, zip(*(found[key].get(p, (0, 0, 0)) for p in periods), strict=True))
        )
        for key, group in Group.objects.in_bulk(found).items()
    ]
    return sorted(series, key=lambda each: (-sum(each.held_gpus), each.group.name))
