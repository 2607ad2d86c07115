"""The tick's steps for people who are waiting at a screen: limits on waiting, lost terminals and warnings."""

from datetime import datetime, timedelta

from django.db.models import Max, QuerySet
from django.utils import timezone

from scheduling.core import events
from scheduling.core.batch import ROWS_PER_TICK, change_each
from scheduling.core.bulk import Seconds
from scheduling.engine.messages import Message, sentences
from scheduling.models import EventKind, Scheduler, StopCause, Task, TaskState
from scheduling.models.task import ELIGIBLE_AT, KIND_NOUNS, TaskKind
from scheduling.services.tasks import stops, transitions
from scheduling.services.tasks.sessions import LEASE

ENDING_SOON = timedelta(minutes=10)


def give_up_waiting() -> None:
    """It follows the planning of the queue, so that even the shortest wait gets its turn."""
    give_up_if_overdue(Task.objects.queued())


def give_up_if_overdue(tasks: QuerySet[Task]) -> None:
    """Stop those of these waiting tasks that have never started, and have reached their limit on waiting."""
    waiting = tasks.filter(started_at=None, wait_limit_s__isnull=False)
    waited_s = timezone.now().timestamp() - Seconds(ELIGIBLE_AT)
    change_each(waiting.filter(wait_limit_s__lte=waited_s), _give_up, ROWS_PER_TICK)


def _give_up(task: Task) -> None:
    reason = sentences(Message("stop_wait_limit"), task.reason)
    transitions.dequeue(Task.objects.filter(pk=task.pk), StopCause.WAIT_LIMIT, reason)


def watch_sessions() -> None:
    states = (TaskState.PENDING, TaskState.STARTING, TaskState.RUNNING)
    live = Task.objects.filter(state__in=states).exclude(kind=TaskKind.BATCH)
    if live.exists():
        _end_disconnected(live)
        _announce_endings(live.filter(state=TaskState.RUNNING))


def _end_disconnected(live: QuerySet[Task]) -> None:
    now, last_tick_at = timezone.now(), Scheduler.get().last_tick_at
    if last_tick_at and now - last_tick_at > LEASE / 2:  # we were down, so nobody could renew a lease
        live.exclude(lease_until=None).update(lease_until=now + LEASE)
    change_each(live.filter(lease_until__lte=now), lambda task: stops.halt(task, StopCause.DISCONNECTED))


def _announce_endings(running: QuerySet[Task]) -> None:
    """Once for each end, so again after an extension. A short session is warned halfway through."""
    now = timezone.now()
    rows = running.annotate(end=Max("allocations__end"))
    due = {
        pk: end
        for pk, start, end, grace_s, told in rows.values_list(
            "pk", "started_at", "end", "grace_s", "announced_end"
        )
        if end
        and end != told
        and now >= end - min(ENDING_SOON + timedelta(seconds=grace_s), (end - start) / 2)
    }
    if due:
        change_each(running.filter(pk__in=due), lambda task: _announce(task, due[task.pk]))


def _announce(task: Task, end: datetime) -> None:
    task.announced_end = end
    task.save(update_fields=["announced_end"])
    signal_at = end - timedelta(seconds=task.grace_s)
    warn(
        task, EventKind.TASK_ENDING_SOON, Message("session_ending", kind=KIND_NOUNS[task.kind], end=signal_at)
    )


def warn(task: Task, kind: EventKind, message: str) -> None:
    """A notice, which is also the task's reason, so that its page and tidectl show it. Under the lock."""
    task.reason_code, task.reason = kind.removeprefix("task."), message
    task.save(update_fields=["reason_code", "reason"])
    events.record(kind, task, message)
