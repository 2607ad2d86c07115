"""What groups and people are charged for, read from the ledger, so that an early release is a refund."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import F, QuerySet, Sum, Value
from django.db.models.functions import Coalesce, Greatest
from django.utils import timezone

from scheduling.models import Allocation

HOUR = timedelta(hours=1)


class Charge(NamedTuple):
    gpus: float
    start: datetime
    end: datetime
    reservation: int | None = None
    preemptible: bool | None = None


class Spending:
    """Of some groups, by id and by calendar month. Each property is one query for all of them."""

    into_next_period = timedelta(days=32)

    def __init__(self, payers: Iterable[int], now: datetime) -> None:
        self.payers, self.now = list(payers), now

    def rows(self) -> QuerySet[Any]:
        """The allocations that count, each with its `payer`."""
        return Allocation.objects.charged().annotate(payer=F("group")).filter(payer__in=self.payers)

    def period_start(self, moment: datetime) -> datetime:
        return _midnight(moment).replace(day=1)

    def periods(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
        since = self.period_start(start)
        while since < end:
            until = self.period_start(since + self.into_next_period)
            yield since, until
            since = until

    @cached_property
    def current(self) -> dict[int, list[Charge]]:
        """The allocations that have not ended."""
        rows = self.rows().filter(end__gt=self.now).exclude(end=F("start"))
        charges = defaultdict(list)
        columns = ("payer", "gpus", "start", "end", "reservation", "task__preemptible")
        for payer, *charge in rows.values_list(*columns):
            charges[payer].append(Charge(*charge))
        return charges

    @cached_property
    def past_gpu_hours(self) -> dict[int, float]:
        """Of this period's allocations that have ended. The database adds them up, as there may be many."""
        since, hours = self.period_start(self.now), defaultdict[int, float](float)
        rows = self.rows().filter(end__gt=since, end__lte=self.now)
        total = Sum(F("end") - Greatest("start", Value(since)))
        for payer, gpus, length in rows.values_list("payer", "gpus").annotate(length=total):
            hours[payer] += gpus * length / HOUR
        return hours


class PersonalSpending(Spending):
    """Of some people in one pool, by week. A class's reservations are not their owner's alone."""

    into_next_period = timedelta(days=8)

    def __init__(self, payers: Iterable[int], pool_id: str, now: datetime) -> None:
        super().__init__(payers, now)
        self.pool_id = pool_id

    def rows(self) -> QuerySet[Any]:
        rows = Allocation.objects.charged().filter(pool=self.pool_id).exclude(reservation__for_class=True)
        return rows.annotate(payer=Coalesce("task__owner", "reservation__owner")).filter(
            payer__in=self.payers
        )

    def period_start(self, moment: datetime) -> datetime:
        day = _midnight(moment)
        return day - timedelta(days=day.weekday())


def gpu_hours_between(charges: Iterable[Charge], since: datetime, until: datetime) -> float:
    # Timestamps, because subtracting two times of one zone ignores a clock change between them.
    seconds = (
        each.gpus * (min(each.end, until).timestamp() - max(each.start, since).timestamp())
        for each in charges
        if each.start < until and each.end > since
    )
    return sum(seconds) / HOUR.total_seconds()


def _midnight(moment: datetime) -> datetime:
    """Of that day in the installation's time zone."""
    local = moment.astimezone(timezone.get_default_timezone())
    return local.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
