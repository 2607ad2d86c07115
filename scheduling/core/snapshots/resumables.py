"""Resumable tasks as the engine sees them: what is left of each, and where it may carry on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import Max, Min, Q, QuerySet

from hardware.grid.series import HOUR
from hardware.models import Pool
from scheduling.engine.carbon import Progress
from scheduling.engine.carbon.search_space import RECENT_TASKS
from scheduling.engine.queue import PendingTask
from scheduling.engine.queue.pieces import least_run_s
from scheduling.models import Allocation, Attempt, Task, TaskState

COLUMNS = ("limit_s", "grace_s", "used_s", "restart_s", "learned_restart_s", "least_run_s")


def to_next_runs(pending: Sequence[PendingTask], tasks: QuerySet[Task]) -> None:
    """Make each resumable one stand for its next run, in the pools that have its checkpoint."""
    resumable = tasks.filter(resumable=True).order_by()
    if not pending or not (rows := resumable.only(*COLUMNS).in_bulk()):
        return
    ran_in = defaultdict(set)
    begun = resumable.exclude(used_s=None, state=TaskState.PENDING)
    for task, pool in _last_runs(begun).values_list("task", "pool").distinct():
        ran_in[task].add(pool)
    pools = list(Pool.objects.only("longest_task_hours"))
    for each in pending:
        if row := rows.get(each.id):
            if each.id in ran_in:
                each.requirements = each.requirements._replace(pools=tuple(sorted(ran_in[each.id])))
            to_next_run(each, row, pools)


def _last_runs(tasks: QuerySet[Task]) -> QuerySet[Allocation]:
    last = Attempt.objects.filter(task__in=tasks).order_by().values("task").annotate(last=Max("id"))
    return Allocation.objects.filter(replica__attempt__in=last.values("last")).order_by()


def to_next_run(pending: PendingTask, task: Task, pools: Iterable[Pool]) -> None:
    """It lasts for what is left of its limit, or for its pools' longest task if that is less."""
    ruling = () if pending.reservation else (p for p in pools if p.pk in pending.requirements.pools)
    longest_s = [pool.longest_task_hours * HOUR for pool in ruling if pool.longest_task_hours]
    pending.limit_s = pending.expected_s = pending.likely_s = min([task.left_s, *longest_s])
    pending.least_run_s = least_run_s(task.restart_allowance_s + task.grace_s, task.least_run_s)


def progress(tasks: QuerySet[Task]) -> dict[int, Progress]:
    """Of those among them that are resumable."""
    rows = tasks.filter(resumable=True).only(*COLUMNS)
    rows = rows.annotate(
        since=Min("attempts__started_at", filter=Q(attempts__ended_at=None)), until=Max("attempts__ended_at")
    )
    return {
        task.pk: Progress(
            task.left_s,
            task.restart_cost_s,
            task.used_s,
            *(moment and moment.timestamp() for moment in (task.since, task.until)),
        )
        for task in rows
    }


def limits_used() -> list[float]:
    """The part of its limit that each of the latest finished resumable tasks needed."""
    done = Task.objects.filter(resumable=True, state=TaskState.FINISHED, used_s__isnull=False)
    recent = done.values_list("used_s", "limit_s")[:RECENT_TASKS]
    return [(used_s or 0) / limit_s for used_s, limit_s in recent]
