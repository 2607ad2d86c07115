"""Marking the tasks that miss their deadlines."""

from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core import events
from scheduling.core.batch import ROWS_PER_TICK, change_each
from scheduling.engine.messages import Message
from scheduling.models import EventKind, Task, TaskState
from scheduling.models.task import ACTIVE

JUST_ENDED = timedelta(days=1)
UNFINISHED: dict[str, str] = {
    TaskState.PENDING: Phrase("in the queue"),
    TaskState.STARTING: Phrase("starting"),
    TaskState.RUNNING: Phrase("running"),
    TaskState.STOPPING: Phrase("stopping"),
}


def mark_missed_deadlines() -> None:
    """A task that misses its deadline carries on. It is marked once, and its owner is told."""
    now = timezone.now()
    unmarked = Task.objects.filter(missed_deadline=False, deadline__lt=now)
    change_each(unmarked.filter(state__in=(TaskState.PENDING, *ACTIVE)), _mark_missed, ROWS_PER_TICK)
    change_each(
        unmarked.filter(ended_at__gt=now - JUST_ENDED).filter(ended_at__gt=F("deadline")),
        _mark_missed,
        ROWS_PER_TICK,
    )


def _mark_missed(task: Task) -> None:
    task.missed_deadline = True
    task.save(update_fields=["missed_deadline"])
    where = (
        Message("ended_late") if task.ended_at else Message("still_in_state", state=UNFINISHED[task.state])
    )
    events.record(EventKind.TASK_MISSED_DEADLINE, task, Message("missed_deadline", where=where))
