"""The ledger's GPU time, added up by who pays for it and at which price."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from math import inf
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from scheduling.core import prices, snapshots
from scheduling.core.bulk import Seconds
from scheduling.engine.parts import share_of
from scheduling.engine.resources import Devices, common, count, devices_of, without
from scheduling.models import FormerGpus
from scheduling.services.reports import months
from scheduling.services.reports.sources import Hold


class Use(models.TextChoices):
    RESERVED = "reserved", _("Reserved")
    TASKS = "tasks", _("Tasks")
    LENT = "lent", _("Lent")


# How each of the reports' figures counts. A reservation has paid for its own tasks, and is credited with what
# borrowers pay, so each moment of a GPU is charged once.
CHARGED = {
    "booked_gpu_hours": (Use.RESERVED.value, 1),
    "used_gpu_hours": (Use.TASKS.value, 1),
    "used_of_booked_gpu_hours": (Use.TASKS.value, -1),
    "lent_gpu_hours": (Use.LENT.value, -1),
}


Account = tuple[str, int, int, str, str, int]  # month, group, project, GPU model, use and price


def add_up(held: Iterable[Hold]) -> list[list[Any]]:
    """A list for each account: its fields, then its GPU time. Time without a price is left out."""
    table = prices.PriceList()
    if not table.prices:
        return []
    history, sums = _ModelHistory(), defaultdict[Account, int](int)
    for figure, start, end, gpus, node, mask, pool, group, project in held:
        if figure not in CHARGED:
            continue
        use, sign = CHARGED[figure]
        share = sign * share_of(gpus, count(mask))
        for model, devices, held_from, held_until in history.periods(node, mask, start, end):
            for price, priced_from, priced_until in table.periods(pool, model, held_from, held_until):
                for month, since, until in months.split(priced_from, priced_until):
                    time = prices.gpu_time(share * devices, since, until)
                    sums[month, group, project, model, use, price.id] += time
    return [[*account, time] for account, time in sums.items() if time]


class _ModelHistory:
    """The models of the nodes' GPUs, as they were at any time."""

    def __init__(self) -> None:
        # For each node, earliest first: until when its models were so, and the devices of each.
        self._stages: dict[int, list[tuple[float, dict[str, Devices]]]] = defaultdict(list)
        former = FormerGpus.objects.order_by("id")
        for node, until, pairs in former.values_list("node", Seconds("until"), "gpus"):
            self._stages[node].append((until, _by_model(pairs)))
        present = snapshots.gpus_by_node(Q())
        for gpus, like_nodes in groupby(present, present.__getitem__):
            by_model = _by_model((gpu.index, gpu.model) for gpu in gpus)
            for node in like_nodes:
                self._stages[node].append((inf, by_model))

    def periods(
        self, node: int, devices: Devices, start: float, end: float
    ) -> Iterator[tuple[str, int, float, float]]:
        """Each model, how many of the devices were of it, and from when until when."""
        for until, by_model in (*self._stages[node], (inf, {})):
            if start < (stop := min(until, end)):
                unknown = devices
                for model, its_devices in by_model.items():
                    if shared := common(devices, its_devices):
                        yield model, count(shared), start, stop
                        unknown = without(unknown, shared)
                if unknown:
                    yield "", count(unknown), start, stop
                start = until


def _by_model(gpus: Iterable[tuple[int, str]]) -> dict[str, Devices]:
    indices = defaultdict(list)
    for index, model in gpus:
        indices[model].append(index)
    return {model: devices_of(each) for model, each in indices.items()}
