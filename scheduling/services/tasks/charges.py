"""Charging a task only while its replicas really ran, however much later that is seen."""

from datetime import UTC, datetime, timedelta

from django.db.models import F, Min, QuerySet

from scheduling.backends.state import ReplicaStatus
from scheduling.core import ledger
from scheduling.models import Allocation, Attempt, Scheduler, UsageSummary
from scheduling.models.share import SAMPLE_EVERY_S, ShareSample

ROUNDING = timedelta(seconds=1)  # Kubernetes gives whole seconds


def real_end(attempt: Attempt, status: ReplicaStatus) -> datetime:
    """A time outside the attempt comes from a wrong clock, and counts as unknown."""
    now, reported = ledger.now(), status.ended_at
    if reported and attempt.started_at - ROUNDING <= reported <= now:
        return max(reported, attempt.started_at)
    return now


def waive_late_launch(attempt: Attempt, allocation: int, began: datetime | None, ended: datetime) -> None:
    """For a replica that has gone. Until then, its allocation's start is what its time limit counts from."""
    if began and attempt.started_at < began <= ended:
        rows = Allocation.objects.filter(pk=allocation)
        _refund_shares(rows, attempt.started_at, before=began)
        ledger.postpone(rows, began)


def record_real_start(attempt: Attempt) -> None:
    """Of an attempt that is over, and of its task, whose earlier attempts may never have been launched."""
    task = attempt.task
    used = task.allocations.filter(start__lt=F("end"))
    if began := used.filter(start__gte=attempt.started_at).aggregate(at=Min("start"))["at"]:
        attempt.started_at, task.started_at = began, used.aggregate(at=Min("start"))["at"]
        attempt.save(update_fields=["started_at"])
        task.save(update_fields=["started_at"])


def end_allocations(allocations: QuerySet[Allocation], at: datetime) -> None:
    """Shares and reports keep running sums, which may already count the time since `at`."""
    if at < ledger.now():
        _refund_shares(allocations, at, before=datetime.max.replace(tzinfo=UTC))
        UsageSummary.discard(at)
    ledger.cut(allocations, at)


def _refund_shares(allocations: QuerySet[Allocation], at: datetime, before: datetime) -> None:
    """Subtract from the fair-share samples what these allocations held between the two times."""
    later = list(ShareSample.objects.filter(period__gte=at.timestamp() // SAMPLE_EVERY_S, at__gt=at))
    if not later:
        return
    policy = Scheduler.get().policy
    for row in Allocation.objects.charged().filter(id__in=allocations, end__gt=at):
        since, end = max(row.start, at), min(row.end, before)
        for sample in later:
            if sample.group_id == row.group and since <= sample.at and since < end:
                until = min(end, sample.at)
                used = policy.decayed(0, (until - since).total_seconds(), row.gpus)
                remaining = policy.decayed(used, (sample.at - until).total_seconds())
                sample.recent_gpus = max(sample.recent_gpus - remaining, 0)
                sample.held_gpus = max(sample.held_gpus - row.gpus * (end > sample.at), 0)
    ShareSample.objects.bulk_update(later, ["recent_gpus", "held_gpus"])
