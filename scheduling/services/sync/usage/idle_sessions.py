"""Warning of idle shells and notebooks, and then releasing them, by their pool's rule."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from hardware.importers.reporter import Sample
from hardware.models import Node, Pool
from scheduling.backends import registry, sessions
from scheduling.core import ledger
from scheduling.core.batch import change_each
from scheduling.engine.messages import Message
from scheduling.errors import Refusal
from scheduling.models import Allocation, EventKind, Replica, ReplicaState, StopCause, Task, TaskState
from scheduling.models.task import TaskKind
from scheduling.services.tasks import logs, stops, timekeeping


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
    if minutes := node.pool.idle_release_minutes:
        overdue = running.filter(idle_warned_at__lte=now - timedelta(minutes=minutes))
        change_each(overdue, lambda task: stops.halt(task, StopCause.IDLE))
    due = running.filter(idle_warned_at=None, idle_since__lte=now - timedelta(minutes=warn_minutes))
    change_each(due, lambda task: _warn(task, node.pool, "idle_release_warning"))


def follow_logs() -> None:
    """A session whose GPUs are not read watches itself, and warns in its log. Pass that on to its owner."""
    kinds = TaskKind.SHELL, TaskKind.NOTEBOOK
    running = Replica.objects.filter(state=ReplicaState.RUNNING, attempt__task__kind__in=kinds)
    for replica in running.select_related("attempt__task__owner", "allocation__pool"):
        if sessions.idle_rule(replica, registry.BACKENDS[replica.attempt.backend].capabilities).limit_s:
            with suppress(Refusal):  # its log cannot be read just now
                _follow_log(replica.attempt.task, replica.allocation.pool)


def _follow_log(task: Task, pool: Pool) -> None:
    running = Task.objects.filter(pk=task.pk, state=TaskState.RUNNING)
    if sessions.says_it_is_idle(logs.tail(task.owner, task)):
        # Its own countdown began before its log was read, so less than the whole period is left.
        unwarned = running.filter(idle_warned_at=None)
        change_each(unwarned, lambda task: _warn(task, pool, "idle_release_within"))
    else:
        change_each(running.exclude(idle_warned_at=None), _reset)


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


def _warn(task: Task, pool: Pool, release_code: str) -> None:
    task.idle_warned_at = ledger.now()
    task.save(update_fields=["idle_warned_at"])
    minutes = pool.idle_release_minutes
    then = Message(release_code, minutes=minutes) if minutes else Message("idle_advice")
    timekeeping.warn(task, EventKind.TASK_IDLE, Message("idle", minutes=pool.idle_warn_minutes, outcome=then))
