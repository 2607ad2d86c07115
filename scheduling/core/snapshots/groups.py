"""Groups as the queue's engine sees them: what each holds, has booked and has lately used."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import BooleanField, ExpressionWrapper, Max, Q, Sum, Value
from django.db.models.functions import Greatest, Least

from scheduling.core.bulk import Seconds
from scheduling.engine import queue
from scheduling.models import Allocation, Group, Scheduler, ShareSample, UnbookedUse

HALF_LIVES_KEPT = 10


def group_states(now: datetime, policy: queue.QueuePolicy | None = None) -> dict[int, queue.Group]:
    policy = policy or Scheduler.get().policy
    since, recent = _last_samples(now, policy)
    held_gpus, held_cpus = defaultdict[int, int](int), defaultdict[int, int](int)
    rows = Allocation.objects.charged().filter(end__gt=since, start__lte=now)
    by_hand = UnbookedUse.objects.filter(end__gt=since, start__lte=now).exclude(group=None)
    # Cut to the period since the samples, most of a group's allocations are alike, and come as one row.
    continues = ExpressionWrapper(Q(end__gt=now), BooleanField())
    period = (Seconds(Greatest("start", since)), Seconds(Least("end", now)), continues)
    allocated = rows.values_list("group", *period).annotate(Sum("gpus"), Sum("cpus"))
    unbooked = by_hand.values_list("group", *period, "gpus", Value(0))
    for group, start, end, is_held, gpus, cpus in [*allocated, *unbooked]:
        used = policy.decayed(0, end - start, gpus)
        recent[group] += policy.decayed(used, now.timestamp() - end)
        if is_held:
            held_gpus[group] += gpus
            held_cpus[group] += cpus
    groups = {group.pk: terms_of(group) for group in Group.objects.order_by()}
    spans = _spans([key for key, terms in groups.items() if terms.quota_gpus is not None], now)
    return {
        key: terms._replace(
            held_gpus=held_gpus[key], recent_gpus=recent[key], held_cpus=held_cpus[key], spans=spans[key]
        )
        for key, terms in groups.items()
    }


def terms_of(group: Group) -> queue.Group:
    return queue.Group(
        group.weight,
        quota_gpus=group.gpu_quota,
        guaranteed_gpus=group.guaranteed_gpus,
        ceiling_gpus=group.gpu_ceiling,
    )


def group_quotas(now: datetime) -> dict[int, queue.Group]:
    """Only the groups that have a quota, and only the fields that a quota needs."""
    limits = dict(Group.objects.exclude(gpu_quota=None).values_list("id", "gpu_quota"))
    spans = _spans(list(limits), now)
    return {key: queue.Group(quota_gpus=quota, spans=spans[key]) for key, quota in limits.items()}


def _last_samples(now: datetime, policy: queue.QueuePolicy) -> tuple[datetime, dict[int, float]]:
    """The time of the latest samples, and each group's use up to then, decayed to `now`."""
    since = now - timedelta(hours=HALF_LIVES_KEPT * policy.half_life_h)
    recent = defaultdict[int, float](float)
    latest = ShareSample.objects.filter(period=last_sample_period(), at__range=(since, now))
    for group, since, recent_gpus in latest.values_list("group", "at", "recent_gpus"):
        recent[group] = policy.decayed(recent_gpus, (now - since).total_seconds())
    return since, recent


def last_sample_period() -> int:
    return ShareSample.objects.aggregate(last=Max("period"))["last"] or 0


def _spans(groups: list[int], now: datetime) -> dict[int, list[queue.Span]]:
    spans = defaultdict(list)
    rows = Allocation.objects.charged().filter(group__in=groups, end__gt=now)
    periods = rows.values_list("group", Seconds("start"), Seconds("end"), "task__preemptible")
    for group, start, end, preemptible, gpus in periods.annotate(Sum("gpus")):
        spans[group].append(queue.Span(start, end, gpus, bool(preemptible)))
    return spans


def name_groups(snapshot: queue.Snapshot, now: datetime) -> None:
    """Tell the snapshot's allocations which groups they count against."""
    groups = dict(Allocation.objects.overlapping(now).charged().values_list("id", "group"))
    for each in snapshot.allocations:
        each.group = groups.get(each.id)
