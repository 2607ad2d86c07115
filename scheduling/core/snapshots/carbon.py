"""Grids, deferrable tasks and rules as the carbon planner sees them."""

import orjson
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from hardware.grid import store
from hardware.grid.series import Basis, Hourly
from hardware.models import CarbonSource
from scheduling.core.bulk import Seconds
from scheduling.core.snapshots import chains, resumables
from scheduling.engine.carbon import Flexible, Grid, Plan, Rules, Verdict
from scheduling.models import Scheduler, Task, TaskState


def grids(now: float, ahead_s: float = store.AHEAD_S) -> dict[str, Grid]:
    """By site name."""
    sources = list(CarbonSource.objects.select_related("site"))
    outlooks = store.outlooks(sources, now, ahead_s)
    return {
        s.site.name: Grid(
            s.site.pue, Basis(s.basis), outlooks.get(s.pk) or Hourly.of({}), s.forecast_error or 0
        )
        for s in sources
    }


def deferrable_tasks() -> QuerySet[Task]:
    """Those that may be held back: in the queue, or running and able to pause."""
    return (Task.objects.queued() | pausable_tasks()).filter(deferrable=True, reservation=None).order_by()


def pausable_tasks() -> QuerySet[Task]:
    running = Task.objects.filter(state__in=(TaskState.STARTING, TaskState.RUNNING))
    return running.filter(resumable=True, deferrable=True, reservation=None)


def planned_tasks() -> QuerySet[Task]:
    """Of the deferrable tasks, those that take room by their plans. The rest count like any waiting task."""
    return deferrable_tasks().filter(Q(deferral__site__isnull=False) | Q(resumable=True))


def flexible_tasks(tasks: QuerySet[Task], keep_advice: bool = False) -> dict[int, Flexible]:
    """With their plans. An advisory plan is dropped unless kept: its wait would not reach the receipt."""
    rows = tasks.values_list(
        *("id", "resumable", Seconds("deadline"), "energy_kwh", "deferral__advisory", "deferral__verdict"),
        *(Cast("deferral__windows", TextField()), Seconds("deferral__made_at"), Seconds("deferral__start")),
        *("deferral__site__name", "deferral__grams", "deferral__grams_at_once"),
    )
    for_followers = chains.deadlines() if rows else {}  # never later than the task's own
    progress = resumables.progress(tasks) if any(row[1] for row in rows) else {}
    return {
        task: Flexible(
            for_followers.get(task, deadline),
            energy_kwh,
            None
            if verdict in (None, Verdict.OPTED_OUT) or (advisory and not keep_advice)
            else Plan(Verdict(verdict), *rest)._replace(windows=tuple(map(tuple, orjson.loads(windows)))),
            progress.get(task),
        )
        for task, resumable, deadline, energy_kwh, advisory, verdict, windows, *rest in rows
        if not resumable or task in progress  # it was stopped while we read
    }


def rules(scheduler: Scheduler) -> Rules:
    return Rules(
        min_gain_pct=scheduler.carbon_min_gain_pct,
        min_gain_grams=scheduler.carbon_min_gain_grams,
        urgent_room_pct=scheduler.carbon_urgent_room_pct,
        across_bases=scheduler.carbon_across_bases,
    )
