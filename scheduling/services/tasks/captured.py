"""How long a captured environment is kept.

It goes when its task ends. A sweep or a step of a chain that did not finish keeps it for a week, because
a retry brings back tasks that were submitted from other shells, and perhaps by other people.
"""

from collections.abc import Collection, Iterable
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from scheduling.models import CapturedEnvironment, Task, TaskState

KEPT_FOR = timedelta(days=7)


def holder_id(task: Task) -> int:
    """The runs of a sweep share one."""
    return task.sweep.first_run_id if task.sweep else task.pk


def of(tasks: Collection[Task]) -> dict[int, CapturedEnvironment]:
    """By task id. Select each task's `sweep` with it."""
    stored = CapturedEnvironment.objects.in_bulk({holder_id(task) for task in tasks})
    return {task.pk: stored[holder_id(task)] for task in tasks if holder_id(task) in stored}


def is_erased(task: Task) -> bool:
    return task.was_captured and not CapturedEnvironment.objects.filter(task=holder_id(task)).exists()


def erase_on_ending(tasks: Iterable[Task]) -> None:
    if ids := [task.pk for task in tasks if task.was_captured and not task.sweep_id]:
        is_done_with = Q(task__state=TaskState.FINISHED) | Q(task__dependencies=None, task__followers=None)
        CapturedEnvironment.objects.filter(is_done_with, task__in=ids).delete()


def kept_for_retries(age: timedelta = timedelta()) -> QuerySet[CapturedEnvironment]:
    """Those of work that ended at least this long ago."""
    before = timezone.now() - age
    ended = Q(task__sweep=None, task__ended_at__lte=before) | Q(task__sweep__ended_at__lte=before)
    return CapturedEnvironment.objects.filter(ended)
