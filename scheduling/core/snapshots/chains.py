"""The deadlines that chains and sweeps pass back to the tasks that are in the queue now."""

from django.db.models import Count, Q

from scheduling.core.bulk import Seconds
from scheduling.engine.carbon.plans import DEADLINE_MARGIN_S
from scheduling.engine.chains import Work, latest_ends
from scheduling.models import Dependency, Sweep, Task

Key = tuple[int | None, int | None]  # a task's id and None, or None and a sweep's id


def deadlines() -> dict[int, float]:
    """By task id: when it must end, to leave held tasks the time that their deadlines need."""
    held = Task.objects.filter(ended_at=None, is_held=True)
    if not held.exclude(deadline=None).exists():
        return {}
    unmet = Dependency.objects.filter(is_met=False, task__ended_at=None, sweep__ended_at=None)
    links = [(row[:2], row[2:]) for row in unmet.values_list("on_task", "on_sweep", "task", "sweep")]
    steps = _steps(Q(id__in=unmet.values("task")) | Q(id__in=unmet.values("on_task")))
    ends = latest_ends(steps, links)
    found = {}
    for task, sweep in Task.objects.queued().order_by().values_list("id", "sweep"):
        bounds = [ends[task, None]] if (task, None) in ends else []
        if (None, sweep) in ends:
            bounds.append(ends[None, sweep] - steps[None, sweep].held_s)
        if bounds:
            found[task] = min(bounds)
    return found


def _steps(linked: Q) -> dict[Key, Work]:
    tasks = Task.objects.filter(linked, ended_at=None).values_list("id", Seconds("deadline"), "limit_s")
    steps: dict[Key, Work] = {
        (key, None): Work(deadline, limit_s + DEADLINE_MARGIN_S) for key, deadline, limit_s in tasks
    }
    sweeps = Sweep.objects.filter(ended_at=None).annotate(
        held=Count("runs", filter=Q(runs__is_held=True, runs__ended_at=None))
    )
    columns = ("id", Seconds("first_run__deadline"), "first_run__limit_s", "held", "max_running")
    for key, deadline, limit_s, *rest in sweeps.values_list(*columns):
        steps[None, key] = Work(deadline, limit_s + DEADLINE_MARGIN_S, *rest)
    return steps
