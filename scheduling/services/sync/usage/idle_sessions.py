"""Warning of shells and notebooks whose GPUs are idle, and then releasing them, by their pool's rule."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from hardware.importers.reporter import Sample
from hardware.models import Node
from scheduling.core.batch import change_each
from scheduling.engine.messages import Message
from scheduling.models import Allocation, EventKind, StopCause, Task, TaskState
from scheduling.services.tasks import stops, timekeeping


def follow(
    node: Node,
    samples: Mapping[int, Sample],
    held: Sequence[Allocation],
    now: datetime,
    *,
    after_silence: bool,
) -> None:
    """Idle time is measured between readings, so a silent node adds none."""
    live = [each for each in held if each.task and each.task.is_interactive and each.end > now]
    if not live or not (warn_minutes := node.pool.idle_warn_minutes):
        return
    idle = {each.task_id for each in live if _is_idle(each, samples)}
    running = Task.objects.filter(pk__in=[each.task_id for each in live], state=TaskState.RUNNING)
    woken = running if after_silence else running.exclude(pk__in=idle)
    change_each(woken.exclude(idle_since=None), _reset)
    running.filter(pk__in=idle, idle_since=None).update(idle_since=now)
    outcome = Message("idle_advice")
    if minutes := node.pool.idle_release_minutes:
        outcome = Message("idle_release_warning", minutes=minutes)
        overdue = running.filter(idle_warned_at__lte=now - timedelta(minutes=minutes))
        change_each(overdue, lambda task: stops.halt(task, StopCause.IDLE))
    due = running.filter(idle_warned_at=None, idle_since__lte=now - timedelta(minutes=warn_minutes))
    change_each(due, lambda task: _warn(task, now, Message("idle", minutes=warn_minutes, outcome=outcome)))


def _is_idle(held: Allocation, samples: Mapping[int, Sample]) -> bool:
    """The work of another task that shares a GPU does not keep this one."""
    handle = getattr(getattr(held, "replica", None), "handle", "")

    def is_unused(sample: Sample | None) -> bool:
        if sample and sample.owners:
            return all(owner.replica not in ("", handle) for owner in sample.owners)
        return sample is not None and sample.is_busy is False

    return all(is_unused(samples.get(index)) for index in held.gpu_indices)


def _reset(task: Task) -> None:
    task.idle_since = task.idle_warned_at = None
    if task.reason_code == "idle":
        task.reason_code = task.reason = ""
    task.save(update_fields=["idle_since", "idle_warned_at", "reason_code", "reason"])


def _warn(task: Task, now: datetime, message: str) -> None:
    task.idle_warned_at = now
    task.save(update_fields=["idle_warned_at"])
    timekeeping.warn(task, EventKind.TASK_IDLE, message)
