"""Each group's fair share of the GPUs, and samples of its use over time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Sum
from django.utils import timezone

from scheduling.core import capacity, snapshots
from scheduling.core.snapshots.groups import group_states, last_sample_period
from scheduling.engine import queue
from scheduling.engine.queue.shares import entitlements
from scheduling.models import Group, ShareSample, Task
from scheduling.models.share import SAMPLE_EVERY_S

SAMPLES_KEPT = timedelta(days=30)
MAX_POINTS = 72  # in a history
NEGLIGIBLE_GPUS = 1e-6


def waiting_gpus() -> dict[int, int]:
    queued = Task.objects.queued().filter(reservation=None).order_by()
    return dict(queued.values_list("group").annotate(Sum("gpus")))


def entitled_gpus(groups: dict[int, queue.Group], waiting: dict[int, int]) -> dict[int, float]:
    """What each group would hold if the GPUs were divided by weight among those that want them."""
    return entitlements(capacity.gpus_in_service(), groups, waiting)


def sample_shares() -> None:
    """A step of the tick. Groups that hold nothing, want nothing and have no use left are not stored."""
    now = timezone.now()
    period = int(now.timestamp() // SAMPLE_EVERY_S)
    if period <= last_sample_period():
        return
    groups, waiting = group_states(now), waiting_gpus()
    entitled = entitled_gpus(groups, waiting)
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
    if samples:
        ShareSample.objects.bulk_create(samples, ignore_conflicts=True)
        ShareSample.objects.filter(
            period__lt=period - SAMPLES_KEPT.total_seconds() // SAMPLE_EVERY_S
        ).delete()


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
