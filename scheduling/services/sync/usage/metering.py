"""Adding readings up into the use and the energy of reservations and tasks."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import NamedTuple

from django.db.models import Exists, F, Max, OuterRef, Q, Sum
from django.db.models.functions import Greatest
from django.utils import timezone

from scheduling.core.batch import reporting
from scheduling.models import Allocation, EnergySource, MeasuredUse, Receipt, Reservation, Task
from scheduling.models.external import FRESH_FOR
from scheduling.services.carbon.receipts import use_measured_energy
from scheduling.services.sync.usage import shared_gpus
from scheduling.services.sync.usage.intervals import Holder, Interval

ENOUGH_COVERAGE = 0.9
LOOK_BACK = timedelta(days=14)  # for receipts that ended while no worker ran


class Measured(NamedTuple):
    """The columns of `MeasuredUse`, over any period."""

    seen_gpu_hours: float
    used_gpu_hours: float
    sampled_gpu_hours: float
    utilised_gpu_hours: float
    metered_gpu_hours: float
    board_kwh: float
    peak_memory_mib: float

    @property
    def mean_utilisation_percent(self) -> float | None:
        return 100 * self.utilised_gpu_hours / self.sampled_gpu_hours if self.sampled_gpu_hours else None

    @property
    def mean_watts(self) -> float | None:
        return 1000 * self.board_kwh / self.metered_gpu_hours if self.metered_gpu_hours else None


SUMS = [name for name in Measured._fields if name != "peak_memory_mib"]


def add_up(intervals: Sequence[Interval], now: datetime) -> None:
    """The nodes of one holder report at the same time, so the database does the adding."""
    by_holder: dict[Holder, list[Measured]] = defaultdict(list)
    for each in intervals:
        if any(each.holder):
            by_holder[each.holder].append(_measure(each))
    for holder in sorted(by_holder, key=str):  # in one order, so that two reports cannot deadlock
        parts = by_holder[holder]
        day, _ = MeasuredUse.objects.get_or_create(
            reservation_id=holder.reservation, task_id=holder.task, day_end=_day_end(now)
        )
        MeasuredUse.objects.filter(pk=day.pk).update(
            peak_memory_mib=Greatest("peak_memory_mib", max(part.peak_memory_mib for part in parts)),
            **{name: F(name) + sum(getattr(part, name) for part in parts) for name in SUMS},
        )


def _measure(interval: Interval) -> Measured:
    board_hours, reading = (interval.end - interval.start) / timedelta(hours=1), interval.reading
    hours = board_hours * interval.gpus
    is_used, utilisation_percent, memory_mib = _own_use(interval)
    return Measured(
        seen_gpu_hours=hours * (reading.is_busy is not None),
        used_gpu_hours=hours * is_used,
        sampled_gpu_hours=hours * (reading.utilisation_percent is not None),
        utilised_gpu_hours=hours * utilisation_percent / 100,
        metered_gpu_hours=hours * (reading.watts is not None),
        board_kwh=board_hours * interval.power_share * (reading.watts or 0) / 1000,
        peak_memory_mib=memory_mib,
    )


def _own_use(interval: Interval) -> tuple[bool, float, float]:
    """Whether the holder used the GPU, how hard, and how much memory. Neighbours do not count."""
    reading, processes = interval.reading, shared_gpus.processes(interval.reading)
    is_used, percent = bool(reading.is_busy) and not interval.is_intruded, reading.utilisation_percent or 0
    if not processes:
        return is_used, percent, float(reading.memory_used_mib or 0)
    if own := [each.memory_mib for each in processes if (each.reservation, each.task) == interval.holder]:
        return True, percent, float(sum(own))
    may_be_its = any(not (each.reservation or each.task) for each in processes)
    return (is_used, percent, 0.0) if may_be_its else (False, 0, 0.0)


def _day_end(moment: datetime) -> datetime:
    zone = timezone.get_default_timezone()
    return datetime.combine(moment.astimezone(zone).date() + timedelta(days=1), time(), zone)


def measured(work: Reservation | Task) -> Measured | None:
    """None if it was never observed. A reservation's figures include its own tasks, and no borrower."""
    totals = work.measured.aggregate(
        **{name: Sum(name) for name in SUMS}, peak_memory_mib=Max("peak_memory_mib")
    )
    return Measured(**totals) if any(totals.values()) else None


def correct_receipts() -> None:
    """Where power was measured for nearly all of the work, its mean stands for the rest."""
    now = timezone.now()
    estimated = Receipt.objects.filter(ended_at__gte=now - LOOK_BACK, gpu_hours__gt=0).exclude(
        energy_source=EnergySource.MEASURED
    )
    for kind in ("reservation", "task"):
        # A node that has not reported since the end may still add the last minutes.
        awaited = Allocation.objects.filter(
            **{kind: OuterRef(kind)}, node__report__at__lt=OuterRef("ended_at")
        )
        covered = (
            estimated.filter(~Exists(awaited) | Q(ended_at__lte=now - FRESH_FOR))
            .filter(**{f"{kind}__measured__metered_gpu_hours__gt": 0})
            .annotate(
                metered=Sum(f"{kind}__measured__metered_gpu_hours"), kwh=Sum(f"{kind}__measured__board_kwh")
            )
            .filter(metered__gte=F("gpu_hours") * ENOUGH_COVERAGE, kwh__gt=0)
        )
        for receipt in covered.prefetch_related(kind):
            with reporting(receipt):
                use_measured_energy(getattr(receipt, kind), receipt.kwh * receipt.gpu_hours / receipt.metered)
