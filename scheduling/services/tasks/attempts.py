"""How an attempt stops, and what then becomes of its task. All of it runs under the ledger lock."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q

from hardware.models import Node
from scheduling.backends.deadlines import runs_to_limit
from scheduling.core import ledger
from scheduling.engine.messages import Message, sentences
from scheduling.models import Allocation, Attempt, EventKind, Replica, Reservation, StopCause, User
from scheduling.models.reservation import HOLDING
from scheduling.services.tasks import resuming
from scheduling.services.tasks.transitions import move

MAX_ROLLBACKS = 3
FAILURES = (StopCause.REPLICA_FAILED, StopCause.LOST, StopCause.CANNOT_START, StopCause.NODE_LOST)
ROLLBACKS = (StopCause.SLOW_START, StopCause.REJECTED)  # the task never ran, so they use no retry
STOPS = (StopCause.OWNER, StopCause.HOLD_ENDED, StopCause.PREEMPTED)  # the task has not failed
SESSION_STOPS = (StopCause.TIME_LIMIT, StopCause.DISCONNECTED, StopCause.IDLE)
BY_THE_CLOCK = (StopCause.TIME_LIMIT, StopCause.PREEMPTED, StopCause.HOLD_ENDED, StopCause.PAUSED)


def why_allocations_end(attempt: Attempt) -> StopCause:
    task = attempt.task
    succeeded = Q(replica__exit_code__in=resuming.success_codes(task))
    finished = succeeded & ~Q(replica__interrupted=True)  # these were cut short as they exited
    allocations = Allocation.objects.filter(replica__attempt=attempt).exclude(finished)
    rows = list(allocations.values_list("end", "node__state"))
    # Count from the attempt's start: an allocation is split when its reservation loses a GPU.
    if all(runs_to_limit(attempt.started_at, end, task.left_s) for end, _ in rows):
        return StopCause.TIME_LIMIT
    if any(state in (Node.State.OUT_OF_SERVICE, Node.State.RETIRED) for *_, state in rows):
        return StopCause.NODE_LOST
    if task.reservation_id:
        return StopCause.HOLD_ENDED
    if task.resumable and not attempt.borrowed:
        return StopCause.PAUSED
    return StopCause.PREEMPTED if task.preemptible else StopCause.NODE_LOST


def set_cause(attempt: Attempt, cause: StopCause, reason: str = "") -> None:
    attempt.stop_cause, attempt.reason = cause, reason or Message(f"stop_{cause}")
    attempt.signalled_at = attempt.signalled_at or ledger.now()
    attempt.save(update_fields=["stop_cause", "reason", "signalled_at"])


def begin_stopping(
    attempt: Attempt, cause: StopCause, reason: str = "", *, by: User | None = None, note: str = ""
) -> None:
    """The pool's next sync sends the signal. The allocations last one more grace period at most."""
    set_cause(attempt, cause, reason)
    gone_by = ledger.now() + timedelta(seconds=attempt.task.grace_s)
    ledger.cut(Allocation.objects.filter(replica__attempt=attempt), gone_by)
    stopping = {attempt.task: Message("task_stopping", reason=attempt.reason)}
    move(EventKind.TASK_STOPPING, stopping, cause, attempt.reason, by=by, note=note)


def close(attempt: Attempt, replicas: Sequence[Replica], at: datetime) -> None:
    """End an attempt whose replicas had all gone by `at`, and end or requeue its task."""
    task, now = attempt.task, ledger.now()
    attempt.ended_at = at
    if task.resumable:
        resuming.record_run(attempt, replicas)
        if attempt.stop_cause and resuming.is_out_of_time(task) and _why_requeued(attempt):
            attempt.stop_cause, attempt.reason = StopCause.TIME_LIMIT, Message("stop_time_limit")
    attempt.save(update_fields=["ended_at", "stop_cause", "reason"])
    if task.reservation_id:
        Reservation.objects.filter(pk=task.reservation_id, state__in=HOLDING).update(last_used_at=now)

    cause, reason = attempt.stop_cause, attempt.reason
    message: str
    if not cause:
        reason = Message("ran_to_the_end")
        kind, message = EventKind.TASK_FINISHED, Message("task_finished", reason=reason)
    elif requeued := _why_requeued(attempt):
        kind = EventKind.TASK_PREEMPTED if cause == StopCause.PREEMPTED else EventKind.TASK_RETRIED
        message = sentences(reason, requeued)
        if cause == StopCause.PAUSED:
            reason, left_h = sentences(reason, resuming.check_saved(task, replicas)), resuming.left_h(task)
            kind, message = EventKind.TASK_PAUSED, Message("task_paused", hours=left_h, reason=reason)
        reason = Message("paused_by_hand") if task.is_paused else message
    elif cause in STOPS or (task.is_interactive and cause in SESSION_STOPS):
        kind, message = EventKind.TASK_STOPPED, Message("task_stopped", reason=reason)
    else:
        kind, message = EventKind.TASK_FAILED, Message("task_failed", reason=reason)
    move(kind, {task: message}, cause or "finished", reason, at=at, note=details(replicas))


def details(replicas: Sequence[Replica]) -> str:
    """What the backend said. Only insiders may read it, as it may name images, volumes or commands."""
    return "\n".join([f"Replica {r.rank}: {r.detail}" for r in replicas if r.detail][:10])


def _why_requeued(attempt: Attempt) -> str:
    """Why the task goes back to the queue, or nothing if it does not. It keeps its time of submission."""
    task, cause = attempt.task, attempt.stop_cause
    if task.reservation and not task.reservation.is_holding:
        return ""
    uses_no_retry = [StopCause.PREEMPTED, StopCause.PAUSED]
    if task.preemptible or task.resumable:
        uses_no_retry.append(StopCause.NODE_LOST)
    # A retry by hand releases the task anew, which starts the counts again.
    since = Q(started_at__gte=task.released_at) if task.released_at else Q()
    tries = task.attempts.filter(since)
    may_roll_back = cause in ROLLBACKS and tries.filter(stop_cause=cause).count() <= MAX_ROLLBACKS
    if cause in uses_no_retry or may_roll_back:
        return Message("requeued")
    if cause in FAILURES:
        failures = tries.filter(stop_cause__in=FAILURES).exclude(stop_cause__in=uses_no_retry).count()
        if failures <= task.retries:
            return Message("requeued_for_retry", retry=failures, retries=task.retries)
    return ""
