"""What each run of a resumable task leaves for the next. All of it runs under the ledger lock."""

from collections.abc import Sequence
from dataclasses import replace
from signal import SIGKILL

from hardware.grid.series import HOUR
from scheduling.backends.environment import DONE_CODE
from scheduling.backends.state import ReplicaStatus
from scheduling.engine.messages import Message
from scheduling.models import Allocation, Attempt, EventKind, Replica, StopCause, Task
from scheduling.models.task import MAX_RESTART_S
from scheduling.services.tasks import folders


def as_meant(task: Task, status: ReplicaStatus) -> ReplicaStatus:
    """After SIGTERM, an exit means only that the task has saved, unless the exit code is `DONE_CODE`."""
    if task.resumable and status.exit_code == DONE_CODE:
        return replace(status, interrupted=False)
    return status


def success_codes(task: Task) -> tuple[int, ...]:
    return (0, DONE_CODE) if task.resumable else (0,)


def record_run(attempt: Attempt, replicas: Sequence[Replica]) -> None:
    """Count a closed attempt against the task's limit, unless its command was never launched."""
    task, launch_s = attempt.task, _launch_s(attempt)
    assert attempt.ended_at
    if launch_s is None and all(replica.exit_code is None for replica in replicas):
        return
    ran_s = (attempt.ended_at - attempt.started_at).total_seconds()
    attempt.restart_s = min(ran_s, task.restart_allowance_s)
    attempt.save(update_fields=["restart_s"])
    task.used_s = (task.used_s or 0) + ran_s - attempt.restart_s
    if attempt.stop_cause == StopCause.PAUSED and attempt.signalled_at:
        # Loading a checkpoint cannot be seen, and is taken to last as long as saving it.
        save_s = max(0, (attempt.ended_at - attempt.signalled_at).total_seconds())
        seen_s = min((launch_s or 0) + 2 * min(save_s, task.grace_s), MAX_RESTART_S)
        task.learned_restart_s = (task.restart_cost_s + seen_s) / 2
    first = Allocation.objects.select_related("pool").get(pk=replicas[0].allocation_id)
    if folders.are_apart(first.pool):
        task.node_id = first.node_id
    task.save(update_fields=["used_s", "learned_restart_s", "node"])


def _launch_s(attempt: Attempt) -> float | None:
    """From being placed until all its replicas ran. None if they never did."""
    events = attempt.task.events.filter(kind__in=(EventKind.TASK_STARTED, EventKind.TASK_RUNNING))
    match list(events.values_list("kind", "at")[:2]):
        case [(EventKind.TASK_RUNNING, running), (_, placed)]:
            return float((running - placed).total_seconds())
    return None


def left_h(task: Task) -> float:
    return (task.limit_s - (task.used_s or 0)) / HOUR


def is_out_of_time(task: Task) -> bool:
    """Another run would be signalled before it had made any progress."""
    return left_h(task) * HOUR <= task.grace_s


def check_saved(task: Task, replicas: Sequence[Replica]) -> str:
    """A task that had to be killed is no longer paused for carbon. Returns a warning, or nothing."""
    if not any(replica.exit_code == 128 + SIGKILL for replica in replicas):
        return ""
    task.deferrable = False
    task.save(update_fields=["deferrable"])
    return Message("did_not_save")
