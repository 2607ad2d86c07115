"""Every change of a task's state, for one task or many. The caller holds the ledger lock."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from scheduling.core import bulk, events, ledger
from scheduling.engine.messages import Message
from scheduling.models import EventKind, Task, TaskState, User
from scheduling.models.task import ACTIVE, DONE
from scheduling.services.tasks import captured


class Move(NamedTuple):
    sources: tuple[TaskState, ...]
    target: TaskState


MOVES = {
    EventKind.TASK_STARTED: Move((TaskState.PENDING,), TaskState.STARTING),
    EventKind.TASK_RUNNING: Move((TaskState.STARTING,), TaskState.RUNNING),
    EventKind.TASK_STOPPING: Move(ACTIVE, TaskState.STOPPING),  # a stop by hand may replace an earlier cause
    EventKind.TASK_PREEMPTED: Move(ACTIVE, TaskState.PENDING),
    EventKind.TASK_PAUSED: Move((TaskState.PENDING, *ACTIVE), TaskState.PENDING),
    EventKind.TASK_RETRIED: Move(ACTIVE, TaskState.PENDING),
    EventKind.TASK_FINISHED: Move(ACTIVE, TaskState.FINISHED),
    EventKind.TASK_FAILED: Move((TaskState.PENDING, *ACTIVE), TaskState.FAILED),  # if its job is refused
    EventKind.TASK_STOPPED: Move((TaskState.PENDING, *ACTIVE), TaskState.STOPPED),
    EventKind.TASK_RESUBMITTED: Move((TaskState.FAILED, TaskState.STOPPED), TaskState.PENDING),
}
ENDINGS = [kind for kind, (_, target) in MOVES.items() if target in DONE]
MAX_EVENTS_FOR_A_SWEEP = 100


def move(
    kind: EventKind,
    messages: Mapping[Task, str],
    code: str = "",
    reason: str = "",
    *,
    at: datetime | None = None,
    by: User | None = None,
    note: str = "",
) -> None:
    """Move each task, and record its message as an event. `at` is when the task ended, if that is past."""
    (sources, target), now = MOVES[kind], ledger.now()
    changes = _changes(kind, code, reason, at)
    rows = Task.objects.filter(id__in=bulk.among(task.pk for task in messages), state__in=sources)
    first_start = {"started_at": Coalesce("started_at", now)} if target == TaskState.STARTING else {}
    if rows.update(**changes, **first_start) < len(messages):
        raise ledger.LedgerFault(f"{kind} applies only to a task that is {' or '.join(sources)}.")
    if target in DONE:
        captured.erase_on_ending(messages)
    for task in messages:
        vars(task).update(changes)
    events.record_all([events.draft(kind, task, text, by=by, note=note) for task, text in messages.items()])


def _changes(kind: EventKind, code: str, reason: str, at: datetime | None = None) -> dict[str, Any]:
    target = MOVES[kind].target
    return {
        "state": target,
        "reason_code": code,
        "reason": reason,
        "is_held": kind == EventKind.TASK_RESUBMITTED,  # until its chain and its sweep let it go
        "is_handed_over": False,
        "estimated_start": None,
        "likely_start": None,
        "backfill_since": None,
        "ended_at": (at or ledger.now()) if target in DONE else None,
    }


def move_alike(
    kind: EventKind,
    tasks: QuerySet[Task],
    message: str,
    code: str = "",
    reason: str = "",
    *,
    by: User | None = None,
) -> None:
    """Move one task, or runs of one sweep. Only the first runs get events, or they would fill the trail."""
    movable = tasks.filter(state__in=MOVES[kind].sources)
    if first := list(movable.order_by("id")[:MAX_EVENTS_FOR_A_SWEEP]):
        movable.filter(id__gt=first[-1].pk).update(**_changes(kind, code, reason))
        move(kind, dict.fromkeys(first, message), code, reason, by=by)


def dequeue(tasks: QuerySet[Task], code: str, reason: str, *, by: User | None = None) -> None:
    """Stop one task, or runs of one sweep, where they are pending."""
    message = Message("task_stopped", reason=reason)
    move_alike(EventKind.TASK_STOPPED, tasks.filter(state=TaskState.PENDING), message, code, reason, by=by)


def hold(tasks: QuerySet[Task], code: str, reason: str) -> None:
    """Say why held tasks wait."""
    tasks.filter(is_held=True).update(reason_code=code, reason=reason)


def hand_over(tasks: QuerySet[Task], reason: str) -> None:
    """Take tasks out of our queue, to wait in a cluster's own until their next change of state."""
    waits = {"estimated_start": None, "likely_start": None, "backfill_since": None}
    tasks.update(is_handed_over=True, reason_code="handed_over", reason=reason, **waits)


def release(tasks: QuerySet[Task]) -> None:
    """Let held tasks into the queue, where they begin to age."""
    tasks.filter(is_held=True).update(is_held=False, released_at=ledger.now(), reason_code="", reason="")
