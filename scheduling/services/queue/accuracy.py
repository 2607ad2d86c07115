"""How good start estimates have been: what tasks were first told, against when they started."""

from typing import NamedTuple

from scheduling.core.bulk import Seconds
from scheduling.engine.queue.estimates import accuracy
from scheduling.models import Task
from scheduling.models.task import ELIGIBLE_AT

LATEST_TASKS = 5000


class Accuracy(NamedTuple):
    """The parts of the waits that came within a factor of two. None while there are none to score."""

    tasks: int  # whose likely start was scored
    likely: float | None
    by_limits: float | None


def of_estimates() -> Accuracy:
    started = Task.objects.exclude(started_at=None).order_by("-id")
    oldest = started.values_list("id", flat=True)[LATEST_TASKS - 1 :].first() or 0
    told = started.filter(id__gte=oldest).exclude(first_likely_start=None)
    times = (ELIGIBLE_AT, "started_at", "first_likely_start", "first_estimated_start")
    rows = list(told.values_list(*map(Seconds, times)))
    tasks, likely = accuracy([(told - since, start - since) for since, start, told, _ in rows])
    _, by_limits = accuracy([(told - since, start - since) for since, start, _, told in rows if told])
    return Accuracy(tasks, likely, by_limits)
