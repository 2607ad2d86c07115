"""The energy of finished work, from the ledger: a receipt with no grams on it yet."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from hardware.grid import store
from hardware.grid.series import HOUR
from hardware.models import Gpu, Node, Pool, Site
from scheduling.core import snapshots
from scheduling.core.bulk import Seconds
from scheduling.engine.carbon.receipts import KWH_PLACES, Run, lines, total_kwh
from scheduling.engine.resources import indices_of
from scheduling.models import Allocation, EnergySource, Receipt, Reservation, Task, TaskState

WATT_PLACES, GPU_PLACES = 3, 6


class GpuUse(NamedTuple):
    """Equal GPUs over a period."""

    site: int
    start: float
    end: float
    watts: float  # of one whole GPU
    attempt: int | None
    restart_s: float  # how long the attempt took to resume from its checkpoint
    gpus: float  # negative for those that were lent to someone else

    @property
    def hours(self) -> float:
        return (self.end - self.start) / HOUR


class Meter:
    """Reads what a batch of tasks and reservations held, in a few queries."""

    def __init__(self, tasks: Sequence[Task], reservations: Sequence[Reservation]) -> None:
        self.power = store.power_table()
        self.pue = dict(Site.objects.values_list("id", "pue"))
        self.site_of = dict(Pool.objects.values_list("id", "site"))
        self._home_watts: dict[tuple[str, str], float] = {}

        reserved = Allocation.objects.filter(reservation__in=reservations)
        lent = Allocation.objects.filter(parent__in=reserved).in_reservations(borrowed=True)
        self.by_task = self._uses(Allocation.objects.filter(task__in=tasks), "task")
        self.by_reservation = self._uses(reserved, "reservation")
        for reservation, loans in self._uses(lent, "parent__reservation").items():
            self.by_reservation[reservation] += [use._replace(attempt=None, gpus=-use.gpus) for use in loans]

    def _uses(self, allocations: QuerySet[Allocation], holder: str) -> dict[int, list[GpuUse]]:
        """By the id in the column `holder`."""
        attempt = ("replica__attempt__number", "replica__attempt__restart_s")
        period = (Seconds("start"), Seconds("end"))
        rows = list(allocations.values_list("node", holder, "gpu_mask", "gpus", "pool", *period, *attempt))
        boards = Gpu.objects.filter(node__in={row[0] for row in rows}).order_by()
        models = {(node, index): model for node, index, model in boards.values_list("node", "index", "model")}
        uses = defaultdict(list)
        for node, key, devices, gpus, pool, start, end, number, restart_s in rows:
            watts = self._mean_watts([models.get((node, index), "") for index in indices_of(devices)])
            uses[key].append(GpuUse(self.site_of[pool], start, end, watts, number, restart_s or 0, gpus))
        return uses

    def _mean_watts(self, models: Sequence[str]) -> float:
        return round(self.power.mean_watts(models), WATT_PLACES)

    def for_reservation(self, reservation: Reservation) -> Receipt:
        """Everything that the reservation held, used or not, less what it lent."""
        runs = [self._run(use) for use in _merged(self.by_reservation[reservation.pk])]
        return self._receipt(reservation, reservation.end, runs, reservation=reservation)

    def for_task(self, task: Task) -> Receipt:
        assert task.ended_at
        uses, home = _merged(self.by_task[task.pk]), self.site_of[_home_pool(task)]
        runs = [
            self._run(use)._replace(home_watts=self._watts_at_home(task, use), home_pue=self.pue[home])
            for use in uses
        ]
        if task.energy_kwh is not None:
            shares = _spread(task.energy_kwh * _share_of_run(task, uses), uses)
            runs = [
                run._replace(stated_kwh=kwh, stated_home_kwh=kwh)
                for run, kwh in zip(runs, shares, strict=True)
            ]
        if task.resumable:
            runs = _with_restarts(runs, {use.attempt: use.restart_s for use in uses})
        receipt = self._receipt(task, task.ended_at, runs, task=task, counted=task.reservation_id is None)
        if task.energy_kwh is not None:
            receipt.energy_source = EnergySource.SUBMITTED
        if (deferral := getattr(task, "deferral", None)) and deferral.shifted:
            receipt.home_id = home
            could_start_at = deferral.could_start_at or receipt.started_at
            receipt.added_wait_s = max(0, (receipt.started_at - could_start_at).total_seconds())
        return receipt

    def _run(self, use: GpuUse) -> Run:
        gpus = round(float(use.gpus), GPU_PLACES)
        return Run(use.site, use.start, use.end, None, None, use.attempt, gpus, use.watts, self.pue[use.site])

    def _watts_at_home(self, task: Task, use: GpuUse) -> float:
        pool = _home_pool(task)
        if self.site_of[pool] == use.site:
            return use.watts
        if (key := (pool, task.gpu_model)) not in self._home_watts:
            gpus = Gpu.objects.filter(node__pool=pool).exclude(node__state=Node.State.RETIRED)
            gpus = gpus.filter(model__iexact=task.gpu_model) if task.gpu_model else gpus
            self._home_watts[key] = self._mean_watts(list(gpus.values_list("model", flat=True)))
        return self._home_watts[key] or use.watts

    def _receipt(
        self, work: Task | Reservation, ended_at: datetime, runs: Sequence[Run], **fields: object
    ) -> Receipt:
        if runs:
            ended_at = snapshots.moment(max(run.end for run in runs))
        return Receipt(
            group_id=work.group_id,
            project_id=work.project_id,
            month=ended_at.astimezone(timezone.get_default_timezone()).date().replace(day=1),
            site_id=max(runs, key=lambda run: run.end).site if runs else self.site_of[work.pool_id],
            started_at=snapshots.moment(min(run.start for run in runs)) if runs else ended_at,
            ended_at=ended_at,
            gpu_hours=sum((run.gpus or 0) * (run.end - run.start) / HOUR for run in runs),
            energy_kwh=total_kwh(lines(runs, {})),
            runs=runs,
            **fields,
        )


def with_measured_power(runs: Sequence[Run], board_kwh: float) -> list[Run]:
    """Scale the rated watts to what the GPUs drew. The watts at home are scaled by the same factor."""
    scale = board_kwh / sum(run.board_kwh for run in runs)
    return [
        run._replace(
            stated_kwh=None,
            stated_home_kwh=None,
            watts=run.watts and round(run.watts * scale, WATT_PLACES),
            home_watts=run.home_watts and round(run.home_watts * scale, WATT_PLACES),
        )
        for run in runs
    ]


def _with_restarts(runs: Sequence[Run], restart_s: Mapping[int | None, float]) -> list[Run]:
    """Mark each attempt's restart, and how far it is behind a run that never paused. Runs are in order."""
    marked, reached = [], min((run.start for run in runs), default=0)
    for attempt, group in groupby(runs, key=lambda run: run.attempt):
        same = list(group)
        start, end = min(run.start for run in same), max(run.end for run in same)
        resumed = min(start + restart_s[attempt], end)
        for run in same:
            lost_s = max(0, min(resumed, run.end) - run.start)
            marked.append(run._replace(restart_s=lost_s, lag_s=resumed - reached))
        reached += end - resumed
    return marked


def _spread(kwh: float, uses: Sequence[GpuUse]) -> list[float]:
    """Divide the energy by GPU-hours. The running total is rounded, so that the shares add up."""
    weights = list(accumulate(max(use.hours, 1e-9) * (use.gpus or 1) for use in uses))
    so_far = [0, *(round(kwh * weight / weights[-1], KWH_PLACES) for weight in weights)]
    return [round(after - before, KWH_PLACES) for before, after in pairwise(so_far)]


def _share_of_run(task: Task, uses: Sequence[GpuUse]) -> float:
    """A stated energy is for the whole run. For a task that did not finish, that is its time limit."""
    if task.state == TaskState.FINISHED:
        return 1
    ran_s, reached = 0.0, 0.0
    for start, end in sorted((use.start, use.end) for use in uses):  # replicas side by side count once
        ran_s += max(0, end - max(start, reached))
        reached = max(reached, end)
    return min(1, ran_s / task.limit_s)


def _home_pool(task: Task) -> str:
    """The baseline for savings: the planner's home pool, since the task may not fit the first it names."""
    deferral = getattr(task, "deferral", None)
    return (deferral and deferral.home_id) or task.pool_id


def _merged(uses: Iterable[GpuUse]) -> list[GpuUse]:
    """Replicas that ran side by side on equal GPUs are one run. Earliest first, and loans last."""
    totals: dict[tuple[GpuUse, bool], float] = defaultdict(int)
    for use in uses:
        totals[use._replace(gpus=0), use.gpus < 0] += use.gpus
    merged = [use._replace(gpus=gpus) for (use, _), gpus in totals.items()]
    return sorted(merged, key=lambda use: (use.gpus < 0, use.attempt or 0, use.start, use.end))
