"""Writing down what a backend has seen."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from scheduling.backends.base import Sighting
from scheduling.backends.deadlines import signal_time
from scheduling.models import Allocation, Attempt, Happened, Replica, ReplicaState, StopCause, TaskState
from scheduling.services import events, ledger
from scheduling.services.attempts import outcomes
from scheduling.services.rows import change_each


def _is_news(replica: Replica, sighting: Sighting) -> bool:
    changed = (sighting.state, sighting.detail) != (replica.state, replica.detail)
    return changed or (sighting.doomed and not replica.attempt.stop_cause)


def record(seen: Mapping[Replica, Sighting]) -> set[int]:
    """Returns the ids of the attempts that changed. The lock is not taken if none did."""
    news: dict[int, dict[int, Sighting]] = defaultdict(dict)
    for replica, sighting in seen.items():
        if _is_news(replica, sighting):
            news[replica.attempt_id][replica.pk] = sighting
    live = Attempt.objects.filter(id__in=list(news), ended_at=None).select_related("task__reservation")
    change_each(live.prefetch_related("replicas"), lambda attempt: _apply(attempt, news[attempt.pk]))
    return set(news)


def _apply(attempt: Attempt, news: Mapping[int, Sighting]) -> None:
    task, replicas = attempt.task, list(attempt.replicas.all())
    changed = [r for r in replicas if r.pk in news and r.state != ReplicaState.GONE]
    for replica in changed:
        sighting = news[replica.pk]
        replica.state, replica.exit_code = sighting.state, sighting.exit_code
        replica.detail, replica.interrupted = sighting.detail.replace("\0", ""), sighting.interrupted
        replica.save(update_fields=["state", "exit_code", "detail", "interrupted"])
    task.started_at = task.started_at or attempt.started_at
    is_over = all(replica.state == ReplicaState.GONE for replica in replicas)

    if not attempt.stop_cause and (trouble := _trouble(attempt, changed, news, len(replicas))):
        if is_over:
            outcomes.set_cause(attempt, *trouble)
        else:
            outcomes.begin_stopping(attempt, *trouble, note=outcomes.details(changed))
    if gone := [replica for replica in changed if replica.state == ReplicaState.GONE]:
        ledger.cut(Allocation.objects.filter(id__in=[r.allocation_id for r in gone]), ledger.now())
    if is_over:
        outcomes.close(attempt, replicas)
        return
    if gone:
        count = sum(replica.state == ReplicaState.GONE for replica in replicas)
        events.record(Happened.TASK_REPLICAS_ENDED, task, f"{count} of {len(replicas)} replicas ended.")
    has_begun = all(replica.state in (ReplicaState.RUNNING, ReplicaState.GONE) for replica in replicas)
    if task.state == TaskState.STARTING and has_begun:
        outcomes.set_state(task, TaskState.RUNNING)
        events.record(Happened.TASK_RUNNING, task, "Running.")


def _trouble(
    attempt: Attempt, changed: Sequence[Replica], news: Mapping[int, Sighting], total: int
) -> tuple[StopCause, str] | None:
    for replica in changed:
        who = "It" if total == 1 else f"Replica {replica.rank}"
        if news[replica.pk].doomed:
            return StopCause.CANNOT_START, f"{who} could not start."
        if replica.state != ReplicaState.GONE:
            continue
        if replica.interrupted and _is_due(attempt, replica):  # the backend acted before the tick did
            return outcomes.why_hold_ends(attempt), ""
        if replica.interrupted:
            return StopCause.LOST, f"{who} was lost: something else on its host stopped it."
        if replica.exit_code is None:
            return StopCause.LOST, f"{who} was lost: it vanished without an exit code."
        if replica.exit_code:
            return StopCause.REPLICA_FAILED, f"{who} exited with code {replica.exit_code}."
    return None


def _is_due(attempt: Attempt, replica: Replica) -> bool:
    hold, task = replica.allocation, attempt.task
    return signal_time(hold.start, hold.end, task.limit_s, task.grace_s) <= ledger.now()
