"""A group's monthly budget of GPU-hours, and its quota of GPUs at once.

Both are read from the ledger, so whatever is released early is refunded without anyone keeping count.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from django.db.models import F, Sum, Value
from django.db.models.functions import Greatest
from django.utils import timezone

from scheduling.engine import timeline
from scheduling.errors import Conflict, Invalid, Refusal
from scheduling.models import Allocation, Group, Reservation

HOUR = timedelta(hours=1)
ROUNDING_HOURS = 1e-6


@dataclass(frozen=True, slots=True)
class Month:
    """In GPU-hours. Months are those of the installation's time zone."""

    first_day: date
    budget: int
    spent: float  # used or booked
    asked: float = 0  # on top of that; negative for a change that gives hours back

    @property
    def left(self) -> float:
        return self.budget - self.spent - self.asked

    @property
    def is_exceeded(self) -> bool:
        return self.asked > ROUNDING_HOURS and self.left < -ROUNDING_HOURS


class Charge(NamedTuple):
    gpus: float
    start: datetime
    end: datetime
    reservation: int | None = None
    preemptible: bool | None = None


class Spending:
    """What some groups are charged for, by group id. Each property is one query for all of them."""

    def __init__(self, groups: Iterable[int], now: datetime) -> None:
        self.groups, self.now = list(groups), now

    @cached_property
    def current(self) -> dict[int, list[Charge]]:
        """The allocations that have not ended."""
        rows = Allocation.objects.overlapping(self.now).charged().filter(group__in=self.groups)
        charges = defaultdict(list)
        columns = ("group", "gpus", "start", "end", "reservation", "task__preemptible")
        for group, *charge in rows.values_list(*columns):
            charges[group].append(Charge(*charge))
        return charges

    @cached_property
    def past_gpu_hours(self) -> dict[int, float]:
        """Of this month's allocations that have ended. The database adds them up, as there may be many."""
        since, hours = _month_of(self.now), defaultdict[int, float](float)
        rows = Allocation.objects.charged().filter(group__in=self.groups, end__gt=since, end__lte=self.now)
        total = Sum(F("end") - Greatest("start", Value(since)))
        for group, gpus, length in rows.values_list("group", "gpus").annotate(length=total):
            hours[group] += gpus * length / HOUR
        return hours


class Allowance:
    """What a group has taken, read once for several questions. Without limits, nothing is read."""

    def __init__(self, group: Group, now: datetime, spending: Spending | None = None) -> None:
        self.group, self.now = group, now
        self._spending = spending or Spending([group.pk], now)

    def refusal(self, wanted: Reservation) -> Refusal | None:
        return self._over_quota(wanted) or self._over_budget(wanted)

    def this_month(self) -> Month | None:
        return next(iter(self._months(self.now, self.now + timedelta.resolution, [], [])), None)

    def hours_left(self, until: datetime) -> list[tuple[datetime, datetime, float]]:
        """The start and end of each month from now until then, and its GPU-hours that are not taken."""
        months = zip(_calendar_months(self.now, until), self._months(self.now, until, [], []), strict=False)
        return [(start, end, month.left) for (start, end), month in months]

    def require_hours_for(self, gpus: float, limit_s: int) -> None:
        """For a new queued task. One that needs more than is left, but not more than a month has, waits."""
        if not (month := self.this_month()):
            return
        if month.left <= ROUNDING_HOURS:
            raise Conflict(
                f"{self.group} has used or booked all {month.budget:,} GPU-hours of its budget for "
                f"{month.first_day:%B %Y}. Run it inside a reservation, or ask an admin for a larger budget.",
                limit="budget",
            )
        if (needed := gpus * limit_s / HOUR.total_seconds()) > month.budget:
            raise Invalid.at(
                "limit_s",
                f"To its time limit it needs {needed:,.1f} GPU-hours, and the monthly budget of "
                f"{self.group} is {month.budget:,}. Give it a shorter limit, or fewer GPUs.",
            )

    def gpu_hours(self, wanted: Reservation) -> float:
        """What a reservation would cost in all with these terms. Its past hours stay as they were."""
        if not wanted.started_at:
            return wanted.gpu_hours
        past = [Charge(*row) for row in wanted.allocations.values_list("gpus", "start", "end")]
        coming = _gpu_hours(self._asked(wanted), self.now, max(self.now, wanted.end))
        return _gpu_hours(past, wanted.start, self.now) + coming

    def months(self, wanted: Reservation) -> list[Month]:
        """Each month that the reservation touches, as it would be with these terms."""
        if self.group.monthly_gpu_hours is None:
            return []
        return self._months(max(wanted.start, self.now), wanted.end, self._asked(wanted), self._held(wanted))

    def months_of_all(self, wanted: Sequence[Reservation]) -> list[Month]:
        """Each month that these new reservations touch, as it would be with all of them."""
        if not wanted:
            return []
        asked = [Charge(each.gpus, each.start, each.end) for each in wanted]
        return self._months(min(each.start for each in asked), max(each.end for each in asked), asked, [])

    def _held(self, wanted: Reservation) -> list[Charge]:
        return [
            each
            for each in self._spending.current[self.group.pk]
            if wanted.pk and each.reservation == wanted.pk
        ]

    def _asked(self, wanted: Reservation) -> list[Charge]:
        """A running reservation gets back nothing that it has lost: only what it holds last is extended."""
        if not wanted.started_at or not (held := self._held(wanted)):
            return [Charge(wanted.gpus, wanted.start, wanted.end)]
        last = max(each.end for each in held)
        held = [each._replace(end=wanted.end) if each.end == last else each for each in held]
        moments = sorted({min(moment, wanted.end) for each in held for moment in (each.start, each.end)})
        return [
            Charge(min(wanted.gpus, sum(h.gpus for h in held if h.start <= since < h.end)), since, until)
            for since, until in pairwise(moments)
        ]

    def suppose(self, wanted: Reservation) -> None:
        """Count a reservation that is not approved yet."""
        self._spending.current[self.group.pk].append(Charge(wanted.gpus, wanted.start, wanted.end))

    def _months(self, start: datetime, end: datetime, asked: list[Charge], held: list[Charge]) -> list[Month]:
        if (budget := self.group.monthly_gpu_hours) is None:
            return []
        months = []
        for since, until in _calendar_months(start, end):
            spent = _gpu_hours(self._spending.current[self.group.pk], since, until)
            spent += self._spending.past_gpu_hours[self.group.pk] if since <= self.now else 0
            coming = max(since, self.now), until
            months.append(
                Month(since.date(), budget, spent, _gpu_hours(asked, *coming) - _gpu_hours(held, *coming))
            )
        return months

    def _over_budget(self, wanted: Reservation) -> Refusal | None:
        if not (month := next((each for each in self.months(wanted) if each.is_exceeded), None)):
            return None
        return Conflict(
            f"It needs {month.asked:,.1f} GPU-hours in {month.first_day:%B %Y}, and {self.group} has "
            f"{max(0, month.budget - month.spent):,.1f} left of its budget of {month.budget:,}. "
            "Ask for less, release another reservation, or ask an admin for a larger budget.",
            limit="budget",
        )

    def _over_quota(self, wanted: Reservation) -> Refusal | None:
        if (quota := self.group.gpu_quota) is None or not wanted.gpus:
            return None
        at_most = f"{self.group} may hold at most {quota:,} GPUs at once"
        asked = max((each.gpus for each in self._asked(wanted)), default=0)
        if asked > quota:
            return Invalid.at("gpus", f"{at_most}.")
        peak = timeline.peak(
            (each.start.timestamp(), each.end.timestamp(), each.gpus)
            for each in self._spending.current[self.group.pk]
            if each.start < wanted.end and each.end > wanted.start and not each.preemptible
            if not wanted.pk or each.reservation != wanted.pk
        )
        if peak + asked <= quota:
            return None
        advice = "Ask for fewer GPUs, or for another time."
        return Conflict(f"{at_most}, and already holds {peak:,} in this period. {advice}", limit="quota")


def _gpu_hours(charges: Iterable[Charge], since: datetime, until: datetime) -> float:
    # Timestamps, because subtracting two times of one zone ignores a clock change between them.
    seconds = (
        each.gpus * (min(each.end, until).timestamp() - max(each.start, since).timestamp())
        for each in charges
        if each.start < until and each.end > since
    )
    return sum(seconds) / HOUR.total_seconds()


def _month_of(moment: datetime) -> datetime:
    local = moment.astimezone(timezone.get_default_timezone())
    return local.replace(day=1, hour=0, minute=0, second=0, microsecond=0, fold=0)


def _calendar_months(start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    since = _month_of(start)
    while since < end:
        until = _month_of(since + timedelta(days=32))
        yield since, until
        since = until
