"""Past attempts as the engine's run times. A resumable task is neither predicted nor learned from."""

from operator import itemgetter

from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber

from scheduling.core.bulk import InParts, Seconds, among
from scheduling.engine.fleet import Kind
from scheduling.engine.queue import RunTimes, Snapshot, Traits
from scheduling.models import Attempt, StopCause, Task
from scheduling.models.task import UNFINISHED

MAX_RUNS, MAX_RUNS_PER_OWNER = 10_000, 100
# An attempt that was cut short for any other cause says nothing of how long its work takes.
OWN_ENDS = ("", StopCause.OWNER, StopCause.TIME_LIMIT, StopCause.REPLICA_FAILED, StopCause.IDLE)

RunRow = tuple[float, int, float | None, Traits]  # its start, task and end


def ended_runs() -> QuerySet[Attempt]:
    """The latest first."""
    ended = Attempt.objects.filter(ended_at__isnull=False, stop_cause__in=OWN_ENDS, task__resumable=False)
    return ended.order_by("-ended_at", "-id")


def predict(snapshot: Snapshot) -> None:
    """Give the snapshot's waiting tasks their run times, and its running ones their likely ends."""
    unfinished = Task.objects.filter(state__in=UNFINISHED, resumable=False).order_by()
    traits = {row[0]: Traits._make(row[1:]) for row in unfinished.values_list("id", *_traits())}
    attempts = Attempt.objects.filter(ended_at=None).order_by().values_list("task", Seconds("started_at"))
    starts = {task: start for task, start in attempts if task in traits}
    runs = [(start, task, None, traits[task]) for task, start in starts.items()]
    run_times = _learn(runs + _past_runs({each.owner for each in traits.values()}))
    for task in snapshot.pending:
        if task.id in traits:
            task.expected_s, task.likely_s = run_times.predict(traits[task.id])
    for each in snapshot.allocations:
        if each.kind is Kind.TASK and (start := starts.get(each.holder)):
            each.likely_end = start + run_times.likely_s(traits[each.holder], snapshot.now - start)


def _traits(path: str = "") -> list[str | InParts]:
    """The GPUs stay in parts, since they are only compared."""
    return [InParts(path + name) if name == "gpus" else path + name for name in Traits._fields]


def _past_runs(owners: set[int]) -> list[RunRow]:
    past = ended_runs().filter(task__owner__in=among(owners)).order_by()
    ends = Attempt.objects.exclude(ended_at=None).order_by("-ended_at").values_list("ended_at", flat=True)
    if oldest := ends[MAX_RUNS - 1 :].first():
        past = past.filter(ended_at__gte=oldest)
    past = past.alias(nth=Window(RowNumber(), partition_by="task__owner", order_by=F("ended_at").desc()))
    columns = (Seconds("started_at"), "task", Seconds("ended_at"), *_traits("task__"))
    rows = past.filter(nth__lte=MAX_RUNS_PER_OWNER).values_list(*columns)
    return [(row[0], row[1], row[2], Traits._make(row[3:])) for row in rows]


def _learn(rows: list[RunRow]) -> RunTimes:
    run_times, ended = RunTimes(), []
    for start, _, end, traits in sorted(rows, key=itemgetter(0, 1)):
        run = run_times.begin(traits)
        if end is not None:
            ended.append((end, run, end - start))
    for _, run, ran_s in sorted(ended, key=itemgetter(0)):
        run_times.end(run, ran_s)
    return run_times
