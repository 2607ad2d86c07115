"""What GPU time has cost. Only a line is rounded, so every total, here and in the reports, adds up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core import prices
from scheduling.core.access import profile_of
from scheduling.errors import Forbidden
from scheduling.models import Group, Price, Project, User
from scheduling.services.reports import charges, months, summary
from scheduling.services.reports.sources import LEDGER, Cell, holds

COLUMNS = (
    "month",
    "group",
    "project",
    "pool",
    "gpu_model",
    "use",
    "gpu_hours",
    "per_gpu_hour",
    "cost",
    "currency",
)


class Line(NamedTuple):
    cell: Cell
    project: str
    gpu_model: str
    use: charges.Use
    price: Price
    gpu_time: int  # negative if it was lent

    @property
    def gpu_hours(self) -> Decimal:
        return prices.rounded(Fraction(self.gpu_time, prices.GPU_HOUR), places=4)

    @property
    def cost(self) -> Decimal:
        return prices.rounded(prices.cost_of(self.price, self.gpu_time))


@dataclass(frozen=True)
class Statement:
    group: Group
    month: str
    is_final: bool  # the month is over
    currency: str  # empty if there are no prices
    lines: list[Line]

    @property
    def total(self) -> Decimal:
        return total(self.lines)

    def rows(self) -> list[tuple[object, ...]]:
        """With the values of `COLUMNS`."""
        return [
            (
                *(self.month, self.group.name, line.project, line.price.pool.name, line.gpu_model),
                *(line.use.value, line.gpu_hours, line.price.rate, line.cost, self.currency),
            )
            for line in self.lines
        ]


def visible_groups(user: User) -> QuerySet[Group]:
    """The groups whose costs the user may see."""
    own = profile_of(user).group
    return Group.objects.all() if user.is_superuser else Group.objects.filter(pk=own.pk)


def statement(user: User, group: Group, month: str = "") -> Statement:
    """The group's statement for a month such as 2030-01, by default this one, up to this moment."""
    if not visible_groups(user).contains(group):
        raise Forbidden(Phrase("Only admins and the people of {group} may see its statements.", group=group))
    now = timezone.now()
    month = month or months.current(now)
    months.number("month", month)
    own = [line for line in _lines_of(month, now) if line.cell.group == group.pk]
    uses = list(charges.Use)
    own.sort(
        key=lambda line: (
            line.project,
            line.cell.pool,
            line.gpu_model,
            uses.index(line.use),
            line.price.since,
        )
    )
    return Statement(group, month, month < months.current(now), prices.currency(), own)


def totals(user: User, month: str) -> dict[Group, Decimal]:
    """The total of each visible group that has costs in that month, the largest first."""
    by_group: dict[int, list[Line]] = defaultdict(list)
    for line in _lines_of(month, timezone.now()):
        by_group[line.cell.group].append(line)
    found = {group: total(by_group[group.pk]) for group in visible_groups(user) if group.pk in by_group}
    return dict(sorted(found.items(), key=lambda pair: -pair[1]))


def _lines_of(month: str, now: datetime) -> list[Line]:
    if not prices.currency():
        return []
    past = summary.current(now, "charges")
    return lines(past.charges + charges.add_up(holds(summary.unsettled(past, LEDGER), now)), [month])


def lines(charged: Iterable[Sequence[Any]], wanted_months: Sequence[str]) -> list[Line]:
    """`charged` is as `charges.add_up` gives it, though an account may come more than once."""
    sums = defaultdict[charges.Account, int](int)
    for *account, time in charged:
        if wanted_months[0] <= account[0] <= wanted_months[-1]:
            sums[tuple(account)] += time
    by_id = Price.objects.select_related("pool").in_bulk()
    names = dict(Project.objects.values_list("pk", "name"))
    found = []
    for (month, group, project, model, use, price), time in sums.items():
        cell = Cell(month, by_id[price].pool_id, group, project)
        found.append(Line(cell, names[project], model, charges.Use(use), by_id[price], time))
    return found


def total(some: Iterable[Line]) -> Decimal:
    return sum((line.cost for line in some), prices.NOTHING)
