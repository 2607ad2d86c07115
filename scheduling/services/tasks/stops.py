"""Stopping a task or a sweep, whether it is waiting or running."""

from hardware.phrases import Phrase, marked
from scheduling.backends.state import ReplicaStatus
from scheduling.core import access, events, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Conflict
from scheduling.models import (
    Attempt,
    EventKind,
    Replica,
    ReplicaState,
    Step,
    StopCause,
    Sweep,
    Task,
    TaskState,
    User,
)
from scheduling.models.attempt import PRESENT
from scheduling.services.tasks import attempts, chains, statuses, sweeps, transitions


def stop(user: User, step: Step) -> None:
    """Take a task, or a sweep's runs, out of the queue, or signal them. Repeating this changes nothing."""
    doing = Phrase("stop this sweep") if isinstance(step, Sweep) else Phrase("stop this task")
    access.require_inside(user, step, doing)
    with ledger.locked():
        step.refresh_from_db()
        if (state := chains.state_of(step)) in (TaskState.FINISHED, TaskState.FAILED):
            raise Conflict(
                Phrase(
                    "{name} has already {state}, so there is nothing to stop.",
                    name=step.name,
                    state=TaskState(state).word,
                )
            )
        tasks = sweeps.tasks_of(step)
        transitions.dequeue(tasks, StopCause.OWNER, Message("stop_owner"), by=user)
        # This replaces any earlier cause, so that the task does not go back to the queue.
        live = Attempt.objects.filter(task__in=tasks, ended_at=None).exclude(stop_cause=StopCause.OWNER)
        for attempt in live.select_related("task"):
            attempts.begin_stopping(attempt, StopCause.OWNER, by=user)
        if isinstance(step, Sweep):
            sweeps.advance(step, by=user)
        step.refresh_from_db()


def dequeue(task: Task, cause: StopCause, *, by: User | None = None) -> None:
    transitions.dequeue(sweeps.tasks_of(task), cause, Message(f"stop_{cause}"), by=by)


def halt(task: Task, cause: StopCause) -> None:
    """The scheduler's own stop of a task that is waiting, starting or running. Call it under the lock."""
    if task.state == TaskState.PENDING:
        dequeue(task, cause)
    else:
        attempts.begin_stopping(task.attempts.get(ended_at=None), cause)


def write_off(user: User, task: Task) -> None:
    """Take an admin's word that a stopping task has gone, when its host or cluster will never say so."""
    access.require_admin(user, Phrase("write off a task"))
    with ledger.locked():
        task.refresh_from_db()
        if task.state != TaskState.STOPPING:
            raise Conflict(
                Phrase(
                    "{name} is {state}. Only a task that is stopping can be written off.",
                    name=task.name,
                    state=TaskState(task.state).word,
                )
            )
        events.record(EventKind.TASK_REPLICAS_ENDED, task, Message("written_off"), by=user)
        replicas = Replica.objects.filter(attempt__task=task, state__in=PRESENT).select_related("attempt")
        statuses.record(
            dict.fromkeys(replicas, ReplicaStatus(ReplicaState.GONE, detail=marked("Written off.")))
        )
        task.refresh_from_db()
