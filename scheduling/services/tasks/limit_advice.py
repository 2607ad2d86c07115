"""A shorter time limit for those who always ask for far more than they use."""

from math import ceil

from scheduling.core.bulk import Seconds
from scheduling.core.snapshots.run_times import ended_runs
from scheduling.engine.messages import Message
from scheduling.models import Task
from scheduling.models.task import TaskKind

MIN_RUNS, MAX_RUNS = 10, 30
OVERSTATED_BY, MARGIN = 4, 2  # times the longest run
STEP_MIN = 15


def warnings(task: Task) -> list[str]:
    """Only the owner's latest runs with this same limit count, so a limit that is new draws no advice."""
    if task.kind != TaskKind.BATCH or task.resumable or task.reservation:
        return []
    runs = ended_runs().filter(task__owner=task.owner, task__limit_s=task.limit_s, task__kind=TaskKind.BATCH)
    periods = list(runs.values_list(Seconds("started_at"), Seconds("ended_at"))[:MAX_RUNS])
    if len(periods) < MIN_RUNS:
        return []
    longest_min = max(1, ceil(max(end - start for start, end in periods) / 60))
    limit_min = STEP_MIN * ceil(MARGIN * longest_min / STEP_MIN)
    if max(OVERSTATED_BY * longest_min, MARGIN * limit_min) > task.limit_s / 60:
        return []
    return [Message("limit_overstated", runs=len(periods), longest_min=longest_min, limit_min=limit_min)]
