"""The ledger's GPU time, added up by who pays for it and at which price."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from math import inf
from typing import Any, NamedTuple

from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models import Gpu
from scheduling.core import prices
from scheduling.core.bulk import Seconds
from scheduling.engine.parts import share_of
from scheduling.engine.resources import indices_of
from scheduling.models import FormerGpus
from scheduling.models.allocation import Allocations
from scheduling.services.reports import months, sources


class Use(models.TextChoices):
    RESERVED = "reserved", _("Reserved")
    TASKS = "tasks", _("Tasks")
    LENT = "lent", _("Lent")


# How each of the reports' figures counts. A reservation has paid for its own tasks, and is credited with what
# borrowers pay, so each moment of a GPU is charged once.
CHARGED = {
    "booked_gpu_hours": (Use.RESERVED, 1),
    "used_gpu_hours": (Use.TASKS, 1),
    "used_of_booked_gpu_hours": (Use.TASKS, -1),
    "lent_gpu_hours": (Use.LENT, -1),
}


class Account(NamedTuple):
    month: str
    group: int
    project: int
    gpu_model: str
    use: str
    price: int


def add_up(rows: Allocations, now: datetime) -> list[list[Any]]:
    """A list for each account: its fields, then its GPU time. Time without a price is left out."""
    table = prices.PriceList()
    if not table.prices:
        return []
    rows = rows.filter(pool__in=list(table.by_pool), end__gt=min(price.since for price in table.prices))
    history, allocations = _ModelHistory(rows), sources.by_figure(rows, now, "node", "gpu_mask")
    sums: Counter[Account] = Counter()
    for figure, (use, sign) in CHARGED.items():
        for start, end, gpus, pool, group, project, node, mask in allocations[figure].iterator():
            indices = indices_of(mask)
            share = sign * share_of(gpus, len(indices))
            for model, count, *held in history.periods(node, indices, start, min(end, now.timestamp())):
                for price, *priced in table.periods(pool, model, *held):
                    for month, since, until in months.split(*priced):
                        account = Account(month, group, project, model, use.value, price.pk)
                        sums[account] += prices.gpu_time(share * count, since, until)
    return [[*account, time] for account, time in sums.items() if time]


class _ModelHistory:
    """The models of some allocations' GPUs, as they were at the time."""

    def __init__(self, rows: Allocations) -> None:
        nodes = rows.values("node")
        self._now: dict[int, dict[int, str]] = defaultdict(dict)
        for node, index, model in Gpu.objects.filter(node__in=nodes).values_list("node", "index", "model"):
            self._now[node][index] = model
        self._former: dict[int, list[tuple[float, dict[int, str]]]] = defaultdict(list)
        former = FormerGpus.objects.filter(node__in=nodes).order_by("id")
        for node, until, gpus in former.values_list("node", Seconds("until"), "gpus"):
            self._former[node].append((until, dict(gpus)))

    def periods(
        self, node: int, indices: list[int], start: float, end: float
    ) -> Iterator[tuple[str, int, float, float]]:
        """Each model, how many of the GPUs were of it, and from when until when."""
        for until, by_index in [*self._former[node], (inf, self._now[node])]:
            if start < min(until, end):
                for model, count in Counter(by_index.get(index, "") for index in indices).items():
                    yield model, count, start, min(until, end)
                start = until
