"""Each group's fair share of the GPUs, and samples of its use over time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from hardware.models import Pool
from scheduling.core import snapshots
from scheduling.core.bulk import among
from scheduling.core.snapshots.groups import group_states, last_sample_period
from scheduling.core.snapshots.task_kinds import count_alike
from scheduling.engine import queue
from scheduling.engine.queue.entitlements import Holding, Standing, standings
from scheduling.models import Allocation, Group, ShareSample, Task
from scheduling.models.share import SAMPLE_EVERY_S
from scheduling.services.tasks.snapshot import as_waiting, task_fleet

SAMPLES_KEPT = timedelta(days=30)
MAX_POINTS = 72  # in a history
NEGLIGIBLE_GPUS = 1e-6


def waiting_gpus() -> dict[int, int]:
    queued = Task.objects.queued().filter(reservation=None).order_by()
    return dict(queued.values_list("group").annotate(Sum("gpus")))


def _standings(
    groups: dict[int, queue.Group], now: datetime
) -> tuple[queue.Fleet, dict[str, dict[int, Standing]]]:
    wanting = Task.objects.queued().exclude(reason_code__in=(queue.Reason.DEFERRED, queue.Reason.BUDGET))
    fleet, alike = task_fleet(), count_alike(wanting)
    examples = as_waiting(Task.objects.filter(id__in=among(alike)))
    charged = Allocation.objects.at(now).filter(gpus__gt=0, node__in=among(fleet.index_of)).charged()
    held = charged.values_list("node__pool", "group", Coalesce("task__preemptible", False))
    # A group may have been made since the groups were read.
    pending = [(task, alike[task.id]) for task in examples if task.group in groups]
    holdings = [
        Holding(pool, group, gpus, preemptible)
        for pool, group, preemptible, gpus in held.annotate(Sum("gpus"))
        if group in groups
    ]
    return fleet, standings(fleet, groups, holdings, pending)


def entitled_gpus(groups: dict[int, queue.Group], now: datetime) -> dict[int, float]:
    """What each group is due over all pools. Where there is no queue, that is what it holds."""
    entitled = {key: group.held_gpus for key, group in groups.items()}
    for rows in _standings(groups, now)[1].values():
        for key, row in rows.items():
            entitled[key] = round(entitled[key] + row.due - row.held, 6)
    return entitled


@dataclass(frozen=True)
class PoolShares:
    pool: Pool
    gpus: float
    groups: list[tuple[Group, Standing]]  # those that are due most come first


def by_pool() -> list[PoolShares]:
    """Now, for each pool in which a group holds GPUs or could use some."""
    now = timezone.now()
    fleet, found = _standings(group_states(now), now)
    groups = Group.objects.in_bulk({key for rows in found.values() for key in rows})
    return [
        PoolShares(
            pool,
            fleet.gpus_by_pool[pool.pk],
            sorted(
                ((groups[key], row) for key, row in found[pool.pk].items() if key in groups),
                key=lambda each: (-max(each[1].due, each[1].held), each[0].name),
            ),
        )
        for pool in Pool.objects.filter(pk__in=[key for key, rows in found.items() if rows])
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
    entitled = entitled_gpus(groups, now)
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
