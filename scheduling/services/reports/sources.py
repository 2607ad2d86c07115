"""Rows of the database, added up by month, pool, group and project."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import (
    Case,
    CharField,
    Count,
    Max,
    Min,
    Model,
    OuterRef,
    QuerySet,
    Subquery,
    Sum,
    Value,
    When,
)
from django.db.models.functions import Coalesce, Greatest

from hardware.grid.series import HOUR
from scheduling.core import snapshots
from scheduling.core.bulk import Seconds
from scheduling.engine.fleet import Kind
from scheduling.engine.resources import Devices
from scheduling.models import Allocation, MeasuredUse, OutsideJob, Receipt, Reservation, Task, UnbookedUse
from scheduling.models.allocation import Allocations
from scheduling.models.task import ELIGIBLE_AT
from scheduling.services.reports import months

NOBODY = 0  # in place of a group's or a project's id


class Figures(NamedTuple):
    """Sums, so that any two add up."""

    booked_gpu_hours: float = 0
    used_gpu_hours: float = 0
    used_of_booked_gpu_hours: float = 0
    lent_gpu_hours: float = 0
    borrowed_gpu_hours: float = 0
    unbooked_gpu_hours: float = 0
    tasks: float = 0
    task_wait_s: float = 0
    decisions: float = 0
    decision_wait_s: float = 0
    energy_kwh: float = 0
    energy_without_intensity_kwh: float = 0
    grams: float = 0

    @property
    def is_empty(self) -> bool:
        return not any(self)

    @property
    def mean_task_wait_s(self) -> float | None:
        return self.task_wait_s / self.tasks if self.tasks else None

    @property
    def mean_decision_wait_s(self) -> float | None:
        return self.decision_wait_s / self.decisions if self.decisions else None

    @property
    def co2e_kg(self) -> float | None:
        """Of the energy whose intensity is known. Missing is never zero."""
        return self.grams / 1000 if self.energy_kwh > self.energy_without_intensity_kwh else None


class Cell(NamedTuple):
    month: str  # such as 2030-01, in the installation's time zone
    pool: str
    group: int
    project: int


Amount = tuple[tuple[str, str, int, int], str, float]  # a cell, a field of Figures, and what to add to it


# A field of Figures, then the start, end, GPUs, node, devices, pool, group and project that count in it.
Hold = tuple[str, float, float, float, int, Devices, str, int, int]


def holds(rows: Allocations, now: datetime) -> Iterator[Hold]:
    """The allocations up to this moment, once for each figure that they count in."""
    begun, now_s = rows.filter(start__lt=now, gpus__gt=0), now.timestamp()
    booked, used = begun.filter(kind=Kind.RESERVATION), begun.filter(kind=Kind.TASK)
    borrowed = used.in_reservations(borrowed=True)
    payers = ("reservation__group", "reservation__project")
    # Looked up row by row: for a join, PostgreSQL would read every task and allocation that there has been.
    holder = [_of(Task, "task", field) for field in ("group", "project")]
    lender = [_of(Allocation, "parent", field) for field in payers]
    columns = (Seconds("start"), Seconds("end"), "gpus", "node", "gpu_mask", "pool")
    for figure, counted, whose in (
        ("booked_gpu_hours", booked, payers),
        ("used_gpu_hours", used, holder),
        ("used_of_booked_gpu_hours", used.in_reservations(borrowed=False), holder),
        ("borrowed_gpu_hours", borrowed, holder),
        ("lent_gpu_hours", borrowed, lender),
    ):
        found = counted.values_list(*columns, *whose)
        for start, end, gpus, node, devices, pool, group, project in found.iterator():
            yield figure, start, min(end, now_s), gpus, node, devices, pool, group, project


def _held(held: Iterable[Hold]) -> Iterator[Amount]:
    for figure, start, end, gpus, _, _, pool, group, project in held:
        for month, hours in _by_month(start, end):
            yield (month, pool, group, project), figure, gpus * hours


def _of(model: type[Model], link: str, field: str) -> Subquery:
    return Subquery(model._default_manager.filter(pk=OuterRef(link)).order_by().values(field))


def _measured(rows: QuerySet[MeasuredUse], now: datetime) -> Iterator[Amount]:
    """Use of reservations other than by tasks, which are counted from the ledger."""
    holder = ("reservation__pool", "reservation__group", "reservation__project")
    by_hand = rows.filter(task=None).values_list(Seconds("day_end"), "used_gpu_hours", *holder)
    for day_end, hours, pool, group, project in by_hand.iterator():
        cell = (months.containing(day_end - 1).name, pool, group, project)
        yield cell, "used_gpu_hours", hours
        yield cell, "used_of_booked_gpu_hours", hours


def _unbooked(rows: QuerySet[UnbookedUse], now: datetime) -> Iterator[Amount]:
    uses = rows.values_list(Seconds("start"), Seconds("end"), "gpus", "pool", "group")
    for start, end, gpus, pool, group in uses.iterator():
        for month, hours in _by_month(start, min(end, now.timestamp())):
            yield (month, pool, group or NOBODY, NOBODY), "unbooked_gpu_hours", gpus * hours


def _outside_jobs(rows: QuerySet[OutsideJob], now: datetime) -> Iterator[Amount]:
    holder = ("pool", "group", "reservation__project")
    jobs = rows.values_list(Seconds("start"), Seconds("end"), "gpus", "energy_kwh", "grams", *holder)
    for start, end, gpus, kwh, grams, pool, group, project in jobs.iterator():
        whose = (pool, group or NOBODY, project or NOBODY)
        figures = ("used_gpu_hours", "used_of_booked_gpu_hours") if project else ("unbooked_gpu_hours",)
        for month, hours in _by_month(start, end):
            for figure in figures:
                yield (month, *whose), figure, gpus * hours
        yield from _emitted((months.containing(end).name, *whose), kwh, grams)


def _emitted(cell: tuple[str, str, int, int], kwh: float, grams: float | None) -> Iterator[Amount]:
    yield cell, "energy_kwh", kwh
    yield (cell, "energy_without_intensity_kwh", kwh) if grams is None else (cell, "grams", grams)


def _waits(
    asked: str | Coalesce, served: str, count: str, total: str, rows: QuerySet, now: datetime
) -> Iterator[Amount]:
    """The waits between the columns `asked` and `served`, for the figures `count` and `total`."""
    over = rows.filter(**{f"{served}__isnull": False}).order_by()
    first, last = over.aggregate(first=Min(served), last=Max(served)).values()
    if first is None:
        return
    # By comparing times, since SQLite would call back into Python to truncate each one.
    *earlier, (latest, _, _) = months.split(first.timestamp(), last.timestamp() + 1)
    cases = (When(**{f"{served}__lt": snapshots.moment(end)}, then=Value(name)) for name, _, end in earlier)
    month = Case(*cases, default=Value(latest), output_field=CharField())
    waited_s = Sum(Greatest(Seconds(served) - Seconds(asked), Value(0.0)))
    cells = over.annotate(month=month).values_list("month", "pool", "group", "project")
    for *cell, number, wait_s in cells.annotate(number=Count("*"), wait_s=waited_s):
        yield tuple(cell), count, number
        yield tuple(cell), total, wait_s


def _emissions(rows: QuerySet[Receipt], now: datetime) -> Iterator[Amount]:
    ran_in = Allocation.objects.filter(task=OuterRef("task")).order_by("-id").values("pool")[:1]
    pool_column = Coalesce("reservation__pool", Subquery(ran_in), "task__pool", output_field=CharField())
    columns = (Seconds("ended_at"), pool_column, "group", "project", "energy_kwh", "grams")
    receipts = rows.filter(counted=True).values_list(*columns)
    for ended_at, pool, group, project, kwh, grams in receipts.iterator():
        yield from _emitted((months.containing(ended_at).name, pool, group, project), kwh, grams)


class Source(NamedTuple):
    model: type[Model]
    closing: str  # the column that holds the time after which a row no longer changes


LEDGER = Source(Allocation, "end")  # callers read its `holds`, since the charges are made of them too
READERS: dict[Source, Callable[[Any, datetime], Iterator[Amount]]] = {
    Source(MeasuredUse, "day_end"): _measured,
    Source(UnbookedUse, "end"): _unbooked,
    Source(OutsideJob, "end"): _outside_jobs,
    Source(Task, "ended_at"): partial(_waits, ELIGIBLE_AT, "started_at", "tasks", "task_wait_s"),
    Source(Reservation, "closed_at"): partial(
        _waits, "created_at", "decided_at", "decisions", "decision_wait_s"
    ),
    Source(Receipt, "ended_at"): _emissions,
}
SOURCES = [LEDGER, *READERS]


def add_up(held: Iterable[Hold], rows_of: Callable[[Source], QuerySet], now: datetime) -> list[list[Any]]:
    """A list for each cell: its four fields, then its figures."""
    position = {field: index for index, field in enumerate(Figures._fields)}
    sums: dict[tuple, list[float]] = defaultdict(lambda: [0] * len(position))
    others = (read(rows_of(source), now) for source, read in READERS.items())
    for cell, field, amount in chain(_held(held), *others):
        sums[cell][position[field]] += amount
    return [[*cell, *figures] for cell, figures in sums.items()]


def _by_month(start: float, end: float) -> Iterator[tuple[str, float]]:
    """The hours of a period that fall in each month."""
    for month, since, until in months.split(start, end):
        yield month, (until - since) / HOUR
