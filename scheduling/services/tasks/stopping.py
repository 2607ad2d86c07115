"""Stopping a task by hand."""

from datetime import timedelta
from typing import TYPE_CHECKING

from scheduling.errors import Conflict
from scheduling.models import Happened, StopCause, Task, TaskState
from scheduling.models.task import ACTIVE
from scheduling.services import access, events, ledger

if TYPE_CHECKING:
    from tide.accounts.models import User


def stop(user: "User", task: Task) -> Task:
    """A waiting task leaves the queue; a running one gets its grace period. Repeating it changes nothing."""
    access.require_inside(user, task, "stop its tasks")
    with ledger.locked() as now:
        task.refresh_from_db()
        if task.state == TaskState.PENDING:
            task.state, task.ended_at = TaskState.STOPPED, now
            task.reason_code, task.reason = StopCause.OWNER, "Stopped by hand while it was waiting."
            task.estimated_start = task.promised_since = None
            task.save()
            events.record(Happened.TASK_STOPPED, task, task.reason, by=user)
        elif task.state in ACTIVE:
            # This overrides any other cause, so that a task being evicted or retried does not come back.
            live = task.attempts.filter(ended_at=None).exclude(stop_cause=StopCause.OWNER)
            if live.update(stop_cause=StopCause.OWNER):
                ledger.cut(task.allocations.filter(end__gt=now), now + timedelta(seconds=task.grace_s))
                task.state = TaskState.STOPPING
                task.save(update_fields=["state"])
                events.record(Happened.TASK_STOPPING, task, "Told to stop.", by=user)
        elif task.state != TaskState.STOPPED:
            raise Conflict(f"It has already {task.state}, so there is nothing to stop.")
    return task
