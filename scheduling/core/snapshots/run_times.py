"""Past attempts as the engine's run times. A resumable task is neither predicted nor learned from."""

from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber

from scheduling.core.bulk import Seconds
from scheduling.engine.fleet import Kind
from scheduling.engine.queue import RunTimes, Snapshot, Traits
from scheduling.models import Attempt, StopCause, Task
from scheduling.models.task import UNFINISHED

MAX_RUNS, MAX_RUNS_PER_OWNER = 10_000, 100
TRAITS = ("owner", "gpus", "limit_s", "name", "sweep")
# An attempt that was cut short for any other cause says nothing of how long its work takes.
OWN_ENDS = ("", StopCause.OWNER, StopCause.TIME_LIMIT, StopCause.REPLICA_FAILED, StopCause.IDLE)


def ended_runs() -> QuerySet[Attempt]:
    """The latest first."""
    ended = Attempt.objects.filter(ended_at__isnull=False, stop_cause__in=OWN_ENDS, task__resumable=False)
    return ended.order_by("-ended_at", "-id")


def predict(snapshot: Snapshot) -> None:
    """Give the snapshot's waiting tasks their run times, and its running ones their likely ends."""
    run_times, running = _learn()
    waiting = Task.objects.queued().filter(resumable=False).order_by().values_list("id", *TRAITS)
    traits = {key: Traits(*rest) for key, *rest in waiting}
    for task in snapshot.pending:
        if task.id in traits:
            task.expected_s, task.likely_s = run_times.predict(traits[task.id])
    ends = {
        key: start + run_times.likely_s(each, snapshot.now - start) for key, (each, start) in running.items()
    }
    for each in snapshot.allocations:
        if each.kind is Kind.TASK and each.holder in ends:
            each.likely_end = ends[each.holder]


def _learn() -> tuple[RunTimes, dict[int, tuple[Traits, float]]]:
    """From the runs of those who have work now. Also gives each running task's traits and start."""
    columns: list[str | Seconds] = ["task", Seconds("started_at"), Seconds("ended_at")]
    columns += [f"task__{name}" for name in TRAITS]
    owners = Task.objects.filter(state__in=UNFINISHED).values("owner")
    past = ended_runs().filter(task__owner__in=owners).order_by()
    ends = Attempt.objects.exclude(ended_at=None).order_by("-ended_at").values_list("ended_at", flat=True)
    if oldest := ends[MAX_RUNS - 1 :].first():
        past = past.filter(ended_at__gte=oldest)
    past = past.alias(nth=Window(RowNumber(), partition_by="task__owner", order_by=F("ended_at").desc()))
    present = Attempt.objects.filter(ended_at=None, task__resumable=False).order_by()
    rows = [*past.filter(nth__lte=MAX_RUNS_PER_OWNER).values_list(*columns), *present.values_list(*columns)]
    run_times, running, ended = RunTimes(), {}, []
    for task, start, end, *traits in sorted(rows, key=lambda row: (row[1], row[0])):
        run = run_times.begin(Traits(*traits))
        if end is None:
            running[task] = run.traits, start
        else:
            ended.append((end, run, end - start))
    for _, run, ran_s in sorted(ended, key=lambda each: each[0]):
        run_times.end(run, ran_s)
    return run_times, running
