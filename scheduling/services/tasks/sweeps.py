"""A sweep's runs: making them, letting them into the queue, counting them, and ending the sweep."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Count, Exists, Min, Model, OuterRef, Q, QuerySet

from hardware.phrases import Phrase
from scheduling.core import bulk, events, ledger
from scheduling.engine.messages import Message, sentences
from scheduling.errors import Invalid
from scheduling.models import (
    CapturedEnvironment,
    Dependency,
    EventKind,
    Role,
    Step,
    Sweep,
    Task,
    TaskState,
    User,
)
from scheduling.models.task import ACTIVE
from scheduling.services.tasks import names, transitions
from scheduling.services.tasks.arrays import Runs

MAX_TEXT = 20_000_000  # characters of commands, set-up lines and variables, which every run repeats
ENDINGS = {
    TaskState.FINISHED: EventKind.SWEEP_FINISHED,
    TaskState.FAILED: EventKind.SWEEP_FAILED,
    TaskState.STOPPED: EventKind.SWEEP_STOPPED,
}


@dataclass(frozen=True)
class Progress:
    """A sweep's runs by state."""

    finished: int
    failed: int
    stopped: int
    running: int  # including those that are starting or stopping
    pending: int
    reason: str = ""  # why its next run waits, or else why runs were stopped
    likely_start: datetime | None = None  # of its next run

    @property
    def counts(self) -> dict[str, int]:
        return {name: count for name, count in vars(self).items() if name not in ("reason", "likely_start")}

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def state(self) -> TaskState:
        if self.running or self.pending:
            return TaskState.PENDING if self.pending == self.total else TaskState.RUNNING
        if self.failed:
            return TaskState.FAILED
        return TaskState.STOPPED if self.stopped else TaskState.FINISHED

    @property
    def summary(self) -> str:
        tally = [Message(f"runs_{state}", n=n) for state, n in self.counts.items() if n]
        return Message("sweep_progress", n=self.total, tally=tally)


def progress(sweeps: Iterable[int]) -> dict[int, Progress]:
    """By id, in two queries."""
    groups = Task.objects.filter(sweep__in=list(sweeps)).values_list("sweep", "state", "is_held")
    counts, explaining_run = defaultdict[int, Counter[str]](Counter), {}
    # Later groups win, so a sweep is explained by a queued run, else a held one, else a stopped one.
    for sweep, state, _, n, first in groups.annotate(Count("id"), Min("id")).order_by("-state", "-is_held"):
        counts[sweep][TaskState.RUNNING if state in ACTIVE else state] += n
        if state in (TaskState.STOPPED, TaskState.PENDING):
            explaining_run[sweep] = first
    runs = Task.objects.filter(id__in=explaining_run.values()).values_list("sweep", "reason", "likely_start")
    reasons = {sweep: (reason, start if counts[sweep]["pending"] else None) for sweep, reason, start in runs}
    return {
        sweep: Progress(
            n["finished"], n["failed"], n["stopped"], n["running"], n["pending"], *reasons.get(sweep, ())
        )
        for sweep, n in counts.items()
    }


def tasks_of(step: Step) -> QuerySet[Task]:
    return Task.objects.filter(sweep=step) if isinstance(step, Sweep) else Task.objects.filter(pk=step.pk)


def first_task(step: Step) -> Task:
    """A sweep's runs were all submitted with the same options, so the first stands for them."""
    return step.first_run if isinstance(step, Sweep) else step


def one_per_sweep(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """For lists: of each sweep, only the first of its runs among these."""
    firsts = tasks.exclude(sweep=None).order_by().values("sweep").annotate(first=Min("id")).values("first")
    # By id alone, so that PostgreSQL can count a list without reading every task.
    others = Task.objects.exclude(sweep=None).exclude(id__in=firsts).filter(id=OuterRef("id"))
    return tasks.exclude(Exists(others))


class Row(NamedTuple):
    """A row in a list of tasks. `step` is the task's sweep, if it has one, or else the task."""

    task: Task
    step: Step
    state: TaskState
    progress: Progress | None


def rows(tasks: Iterable[Task]) -> list[Row]:
    """For the tasks that `one_per_sweep` leaves."""
    tasks = list(tasks)
    ids = {task.sweep_id for task in tasks if task.sweep_id}
    sweeps, runs = Sweep.objects.in_bulk(ids), progress(ids)
    return [
        Row(task, sweeps[key], runs[key].state, runs[key])
        if (key := task.sweep_id)
        else Row(task, task, TaskState(task.state), None)
        for task in tasks
    ]


def require_sensible(task: Task, roles: Sequence[Role], runs: Runs) -> None:
    longest = Task._meta.get_field("name").max_length or 0
    if (excess := len(names.of_run(task.name, max(runs.items))) - longest) > 0:
        most = len(task.name) - excess
        raise Invalid.at(
            "name",
            Phrase("Its runs add their index to it, so the name has at most {most} characters.", most=most),
        )
    texts = [task.setup, task.directory, *(role.command for role in roles), *task.environment.values()]
    if (size := sum(map(len, texts))) > (most := MAX_TEXT // len(runs.items)):
        raise Invalid.at(
            "roles",
            Phrase(
                "A sweep of {runs:,} runs has at most {most:,} characters of commands, set-up lines and "
                "variables, and this has {size:,}. Put them in a script.",
                runs=len(runs.items),
                most=most,
                size=size,
            ),
        )


def create(first: Task, runs: Runs) -> Sweep:
    """Make a task that has just been saved the first run of a sweep, and copy it for the others."""
    sweep = Sweep.objects.create(
        name=first.name,
        owner=first.owner,
        project=first.project,
        pool=first.pool,
        first_run=first,
        max_running=runs.max_running,
        submitted_at=first.submitted_at,
    )
    differences = [(names.of_run(sweep.name, index), index, item) for index, item in runs.items.items()]
    first.name, first.index, first.item = differences[0]
    first.sweep, first.shared_folder, first.is_held = sweep, first.folder_id, True
    first.save()
    others = [
        (pk,) for pk in bulk.insert(Task, ("name", "index", "item"), differences[1:], **_columns(first))
    ]
    for part in (*first.roles.all(), *Task.pools.through.objects.filter(task=first).order_by("id")):
        bulk.insert(type(part), ("task",), others, **_columns(part))
    return sweep


def _columns(row: Model) -> Mapping[str, Any]:
    return {field.name: getattr(row, field.attname) for field in row._meta.fields}


def due() -> QuerySet[Sweep]:
    """Those that `advance` would change. A sweep that follows other work is left to its chain."""
    waits = Exists(Dependency.objects.filter(sweep=OuterRef("pk"), is_met=False))
    live = Sweep.objects.filter(ended_at=None).annotate(
        unfinished=Count("runs", filter=Q(runs__ended_at=None)),
        held=Count("runs", filter=Q(runs__ended_at=None, runs__is_held=True)),
    )
    columns = live.annotate(waits=waits).values_list("id", "unfinished", "held", "max_running", "waits")
    ids = [
        key
        for key, unfinished, held, limit, is_waiting in columns
        if not unfinished or (held and not is_waiting and (limit is None or unfinished - held < limit))
    ]
    return Sweep.objects.filter(id__in=ids, ended_at=None)


def advance(sweep: Sweep, *, by: User | None = None) -> None:
    """End the sweep if its runs have ended, or else release as many as it allows. Call it under the lock."""
    unfinished = sweep.runs.filter(ended_at=None)
    if not unfinished.exists():
        _end(sweep, by)
    elif not sweep.dependencies.filter(is_met=False).exists():
        held = unfinished.filter(is_held=True)
        if sweep.max_running is None:
            transitions.release(held)
            return
        room = max(0, sweep.max_running - unfinished.filter(is_held=False).count())
        transitions.release(held.filter(id__in=list(held.order_by("id").values_list("id", flat=True)[:room])))
        reason = Message("wait_sweep_limit", n=sweep.max_running)
        transitions.hold(held.exclude(reason_code="sweep_limit"), "sweep_limit", reason)


def _end(sweep: Sweep, by: User | None) -> None:
    if sweep.ended_at:
        return
    runs = progress([sweep.pk])[sweep.pk]
    sweep.ended_at, sweep.outcome = ledger.now(), runs.state
    sweep.save(update_fields=["ended_at", "outcome"])
    if runs.state == TaskState.FINISHED:
        CapturedEnvironment.objects.filter(task=sweep.first_run_id).delete()
    events.record(ENDINGS[runs.state], sweep.first_run, sentences(runs.summary, runs.reason), by=by)
