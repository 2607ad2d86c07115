"""Pausing a resumable task by hand, and resuming it. Repeating either changes nothing."""

from hardware.phrases import Phrase
from scheduling.core import access, events, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Conflict
from scheduling.models import EventKind, StopCause, Task, TaskState, User
from scheduling.services.tasks import attempts, transitions


def pause(user: User, task: Task) -> None:
    """It gets SIGTERM if it is running, and then stays out of the queue until `resume`."""
    access.require_inside(user, task, Phrase("pause this task"))
    with ledger.locked():
        _require_live_and_resumable(task)
        if task.is_paused:
            return
        attempt = task.attempts.filter(ended_at=None).first()
        if attempt and attempt.stop_cause == StopCause.OWNER:
            raise Conflict(Phrase("{name} is being stopped, so it cannot be paused.", name=task.name))
        _set_paused(task, True)
        reason = Message("paused_by_hand")
        if not attempt:
            transitions.move(EventKind.TASK_PAUSED, {task: reason}, StopCause.PAUSED, reason, by=user)
        elif attempt.stop_cause:
            events.record(EventKind.TASK_PAUSED, task, reason, by=user)
        else:
            attempts.begin_stopping(attempt, StopCause.PAUSED, reason, by=user)
        task.refresh_from_db()


def resume(user: User, task: Task) -> None:
    """It goes back to the queue, where a deferrable task follows its plan."""
    access.require_inside(user, task, Phrase("resume this task"))
    with ledger.locked():
        _require_live_and_resumable(task)
        if task.is_paused:
            _set_paused(task, False)
            Task.objects.filter(pk=task.pk, state=TaskState.PENDING).update(reason_code="", reason="")
            events.record(EventKind.TASK_RESUMED, task, Message("resumed_by_hand"), by=user)
            task.refresh_from_db()


def _set_paused(task: Task, is_paused: bool) -> None:
    task.is_paused = is_paused
    task.save(update_fields=["is_paused"])


def _require_live_and_resumable(task: Task) -> None:
    task.refresh_from_db()
    if task.ended_at:
        raise Conflict(
            Phrase("{name} has already {state}.", name=task.name, state=TaskState(task.state).word)
        )
    if not task.resumable:
        raise Conflict(
            Phrase("{name} was not submitted as resumable, so a pause would lose its work.", name=task.name)
        )
    if task.is_held:
        raise Conflict(Phrase("{name} is not in the queue yet: it waits for other tasks.", name=task.name))
