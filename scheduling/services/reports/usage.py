"""Who booked, used and lent how much, how long they waited, and what it emitted and cost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.core import prices
from scheduling.models import Group, Project, User
from scheduling.services.reports import charges, months, statements, summary
from scheduling.services.reports.sources import LEDGER, NOBODY, Cell, Figures, add_up, holds


class By(models.TextChoices):
    GROUP = "group", _("Group")
    PROJECT = "project", _("Project")
    POOL = "pool", _("Pool")
    MONTH = "month", _("Month")


NAMED: dict[str, Any] = {By.GROUP: Group, By.PROJECT: Project, By.POOL: Pool}
UNNAMED: dict[str, str] = {By.GROUP: Phrase("(no group)"), By.PROJECT: Phrase("(no project)")}


class Row(NamedTuple):
    id: int | str
    name: str
    figures: Figures
    cost: Decimal | None  # None if there are no prices, or if it includes a group that the viewer may not see


@dataclass(frozen=True)
class Report:
    by: str
    months: list[str]
    rows: list[Row]  # months in order; the others with the most GPU-hours first
    total: Figures
    cost: Decimal | None
    currency: str  # empty if there are no prices, or no viewer


def report(
    by: str = By.GROUP,
    *,
    first: str = "",
    last: str = "",
    group: int | None = None,
    project: int | None = None,
    pool: str | None = None,
    viewer: User | None = None,
) -> Report:
    """Up to this moment, over whole months such as 2030-01: by default the last twelve."""
    now = timezone.now()
    covered = months.between(first, last, now)
    past = summary.current(now, "months", "charges")
    held = list(holds(summary.unsettled(past, LEDGER), now))
    cells = past.months + add_up(held, lambda source: summary.unsettled(past, source), now)
    cells = [cell for cell in cells if covered[0] <= cell[0] <= covered[-1]]
    currency = prices.currency() if viewer else ""
    lines = statements.lines(past.charges + charges.add_up(held), covered) if currency else []
    for field, wanted in (("group", group), ("project", project), ("pool", pool)):
        if wanted is not None:
            column = Cell._fields.index(field)
            cells = [cell for cell in cells if cell[column] == wanted]
            lines = [line for line in lines if line.cell[column] == wanted]
    column, parts, charged = Cell._fields.index(by), defaultdict(list), defaultdict(list)
    for cell in cells:
        parts[cell[column]].append(cell[len(Cell._fields) :])
    for line in lines:
        charged[line.cell[column]].append(line)
    visible = {each.pk for each in statements.visible_groups(viewer)} if viewer and currency else set()

    def cost(some: list[statements.Line]) -> Decimal | None:
        return (
            statements.total(some) if currency and all(line.cell.group in visible for line in some) else None
        )

    if by == By.MONTH:
        rows = [Row(month, month, _sum(parts[month]), cost(charged[month])) for month in covered]
    else:
        names = dict(NAMED[by].objects.values_list("pk", "name")) | {NOBODY: UNNAMED.get(by, "")}
        rows = [
            Row(pk, names.get(pk, Phrase("(removed)")), _sum(each), cost(charged[pk]))
            for pk, each in parts.items()
        ]
        rows.sort(key=lambda row: (-_held_gpu_hours(row.figures), row.name))
    return Report(by, covered, rows, _sum([row.figures for row in rows]), cost(lines), currency)


def _held_gpu_hours(figures: Figures) -> float:
    outside = figures.used_gpu_hours - figures.used_of_booked_gpu_hours + figures.unbooked_gpu_hours
    return figures.booked_gpu_hours + outside


def _sum(parts: Sequence[Sequence[float]]) -> Figures:
    return Figures(*map(sum, zip(*parts, strict=True)))


EXPORTED = (
    *("booked_gpu_hours", "used_gpu_hours", "used_of_booked_gpu_hours"),
    *("lent_gpu_hours", "borrowed_gpu_hours"),
    *("tasks", "mean_task_wait_s", "decisions", "mean_decision_wait_s"),
    *("energy_kwh", "energy_without_intensity_kwh", "co2e_kg", "unbooked_gpu_hours"),
)


def exported(figures: Figures) -> dict[str, float | None]:
    """The columns of the CSV file and the API."""
    values = {name: getattr(figures, name) for name in EXPORTED}
    return {name: None if value is None else round(value, 4) for name, value in values.items()}
