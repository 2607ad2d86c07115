"""Recording the statuses that a backend reports for replicas, and moving their tasks on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from scheduling.backends.deadlines import signal_time
from scheduling.backends.state import ReplicaStatus
from scheduling.core import events, ledger
from scheduling.core.batch import change_each
from scheduling.engine.messages import Message
from scheduling.models import (
    Allocation,
    Attempt,
    EventKind,
    Replica,
    ReplicaState,
    StopCause,
    Task,
    TaskState,
)
from scheduling.models.task import KIND_NOUNS
from scheduling.services.tasks import attempts, charges, resuming, transitions

NOTIFY_AFTER = timedelta(minutes=1)  # whoever waits longer for a shell or notebook is told of its start

Ends = Mapping[Replica, datetime]  # of the replicas that have just been seen to be gone


def _has_changed(replica: Replica, status: ReplicaStatus) -> bool:
    changed = (status.state, status.detail) != (replica.state, replica.detail)
    return changed or (status.unrecoverable and not replica.attempt.stop_cause)


def record(seen: Mapping[Replica, ReplicaStatus]) -> set[int]:
    """Returns the ids of the attempts that changed. The lock is not taken if none did."""
    updates: dict[int, dict[int, ReplicaStatus]] = defaultdict(dict)
    for replica, status in seen.items():
        if _has_changed(replica, status):
            updates[replica.attempt_id][replica.pk] = status
    live = Attempt.objects.filter(id__in=list(updates), ended_at=None).select_related("task__reservation")
    change_each(live.prefetch_related("replicas"), lambda attempt: _apply(attempt, updates[attempt.pk]))
    return set(updates)


def _apply(attempt: Attempt, updates: Mapping[int, ReplicaStatus]) -> None:
    task, replicas = attempt.task, list(attempt.replicas.all())
    present = [replica for replica in replicas if replica.state != ReplicaState.GONE]
    changed = {each: _save(task, each, updates[each.pk]) for each in present if each.pk in updates}
    ends = {r: charges.real_end(attempt, changed[r]) for r in changed if r.state == ReplicaState.GONE}
    is_over = all(replica.state == ReplicaState.GONE for replica in replicas)

    if is_over and _ended_before_its_stop(attempt, replicas, ends):
        attempt.stop_cause = attempt.reason = ""
    if not attempt.stop_cause and (cause := _stop_cause(attempt, changed, ends, len(replicas))):
        if is_over:
            attempts.set_cause(attempt, *cause)
        else:
            attempts.begin_stopping(attempt, *cause, note=attempts.details(list(changed)))
    for replica, end in ends.items():
        charges.waive_late_launch(attempt, replica.allocation_id, changed[replica].started_at, end)
    last = max(ends.values(), default=ledger.now())
    for end in set(ends.values()) - ({last} if is_over else set()):
        allocations = [replica.allocation_id for replica in ends if ends[replica] == end]
        charges.end_allocations(Allocation.objects.filter(id__in=allocations), end)
    if is_over:  # all of the task's rows: no replica points at the earlier part of a split allocation
        charges.end_allocations(task.allocations.filter(start__gte=attempt.started_at), last)
        if any(status.started_at for status in updates.values()):
            charges.record_real_start(attempt)
        attempts.close(attempt, replicas, last)
        return
    if ends:
        count = sum(replica.state == ReplicaState.GONE for replica in replicas)
        events.record(
            EventKind.TASK_REPLICAS_ENDED, task, Message("replicas_ended", count=count, total=len(replicas))
        )
    has_begun = all(replica.state in (ReplicaState.RUNNING, ReplicaState.GONE) for replica in replicas)
    if task.state == TaskState.STARTING and has_begun:
        transitions.move(EventKind.TASK_RUNNING, {task: Message("task_running")})
        if task.is_interactive and ledger.now() - task.submitted_at >= NOTIFY_AFTER:
            events.record(EventKind.TASK_READY, task, Message("session_ready", kind=KIND_NOUNS[task.kind]))


def _save(task: Task, replica: Replica, status: ReplicaStatus) -> ReplicaStatus:
    """Returns the status as it is to be understood."""
    if replica.state == ReplicaState.RUNNING:  # a kubelet that restarts admits its pods again
        status = replace(status, rejected=False)
    status = resuming.as_meant(task, status)
    replica.state, replica.exit_code = status.state, status.exit_code
    replica.detail, replica.interrupted = status.detail.replace("\0", ""), status.interrupted
    replica.handle = status.handle or replica.handle
    replica.save(update_fields=["state", "exit_code", "detail", "interrupted", "handle"])
    return status


def _ended_before_its_stop(attempt: Attempt, replicas: Sequence[Replica], ends: Ends) -> bool:
    """Whether the replicas had already exited or been lost, unseen, when the tick found their time up."""
    success = resuming.success_codes(attempt.task)
    have_exited = all(r.interrupted is False and (r in ends or r.exit_code in success) for r in replicas)
    if attempt.stop_cause in attempts.BY_THE_CLOCK and have_exited:
        return True
    lost_early = (r.interrupted is not False and not _is_due(attempt, r, end) for r, end in ends.items())
    return attempt.stop_cause == StopCause.TIME_LIMIT and any(lost_early)


def _stop_cause(
    attempt: Attempt, changed: Mapping[Replica, ReplicaStatus], ends: Ends, total: int
) -> tuple[StopCause, str] | None:
    for replica, status in changed.items():
        who = Message("it") if total == 1 else Message("replica", rank=replica.rank)
        if status.unrecoverable:
            return StopCause.CANNOT_START, Message("could_not_start", who=who)
        if replica.state != ReplicaState.GONE:
            continue
        if status.stop_cause:
            return status.stop_cause, ""
        if status.rejected:
            return StopCause.REJECTED, Message("rejected_by_node", who=who)
        if replica.interrupted and _is_due(attempt, replica, ends[replica]):  # the backend acted first
            return attempts.why_allocations_end(attempt), ""
        if replica.interrupted:
            return StopCause.LOST, Message("interrupted", who=who)
        if replica.exit_code is None:
            return StopCause.LOST, Message("vanished", who=who)
        if replica.exit_code not in resuming.success_codes(attempt.task):
            return StopCause.REPLICA_FAILED, Message("exited", who=who, exit_code=replica.exit_code)
    return None


def _is_due(attempt: Attempt, replica: Replica, at: datetime) -> bool:
    allocation, task = replica.allocation, attempt.task
    return signal_time(allocation.start, allocation.end, task.limit_s, task.grace_s) <= at + charges.ROUNDING
