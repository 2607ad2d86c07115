"""Where ticks go. Positions are percentages of the plot, from its left or its top."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.utils import timezone

from tide.common import formats

MAX_Y_STEPS = 5
MAX_X_TICKS = 8
CLOCK_STEPS_MINUTES = (1, 5, 10, 15, 30, 60, 120, 180, 360, 720)
DAY_MINUTES = 24 * 60


@dataclass(frozen=True)
class Tick:
    at: float
    label: str
    css: str = ""
    """On a narrow screen a "minor" label is left out, and an "upper" or "lower" one goes to that row."""


class ValueAxis:
    """Runs between round numbers and always includes zero, so that heights can be compared."""

    def __init__(self, values: Iterable[float]) -> None:
        known = [0.0, *values]
        least, most = min(known), max(known)
        if least == most:
            most = 1
        rough = (most - least) / MAX_Y_STEPS
        if all(value == int(value) for value in known):
            rough = max(rough, 1)
        magnitude = 10 ** math.floor(math.log10(rough))
        self.step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= rough)
        self.lowest = math.floor(least / self.step)
        self.highest = math.ceil(most / self.step)

    def at(self, value: float) -> float:
        return round(100 * (self.highest - value / self.step) / (self.highest - self.lowest), 2)

    def ticks(self) -> list[Tick]:
        values = (index * self.step for index in range(self.lowest, self.highest + 1))
        return [Tick(self.at(value), formats.compact(value)) for value in values]


class TimeAxis:
    """Ticks fall on round hours, days or months of the viewer's zone."""

    def __init__(self, start: datetime, end: datetime) -> None:
        self.start, self.end = timezone.localtime(start), timezone.localtime(end)
        self.seconds = max(end.timestamp() - start.timestamp(), 1)

    def at(self, moment: datetime) -> float:
        return round(100 * (moment.timestamp() - self.start.timestamp()) / self.seconds, 2)

    def ticks(self) -> list[Tick]:
        inside = [(at, label) for moment, label in self._round_times() if 0 <= (at := self.at(moment)) <= 100]
        # The ticks that stay on a narrow screen are those in step with the first date.
        first_date = next((index for index, (_, label) in enumerate(inside) if ":" not in label), 0)
        return [
            Tick(at, label, "minor" if len(inside) > 4 and (index - first_date) % 2 else "")
            for index, (at, label) in enumerate(inside)
        ]

    def _round_times(self) -> Iterator[tuple[datetime, str]]:
        least_minutes = self.seconds / 60 / MAX_X_TICKS
        least_days = math.ceil(least_minutes / DAY_MINUTES)
        if least_minutes <= CLOCK_STEPS_MINUTES[-1]:
            return self._hours(next(step for step in CLOCK_STEPS_MINUTES if step >= least_minutes))
        if least_days <= 14:
            return self._days(next(step for step in (1, 2, 4, 7, 14) if step >= least_days))
        return self._months(math.ceil(least_days / 31))

    def _hours(self, step_minutes: int) -> Iterator[tuple[datetime, str]]:
        for midnight, date_label in self._days(1):
            yield midnight, date_label
            for minutes in range(step_minutes, DAY_MINUTES, step_minutes):
                moment = midnight + timedelta(minutes=minutes)
                if not formats.is_skipped(moment):
                    yield moment, f"{moment:%H:%M}"

    def _days(self, step_days: int) -> Iterator[tuple[datetime, str]]:
        for ordinal in range(self.start.toordinal(), self.end.toordinal() + 1, step_days):
            day = date.fromordinal(ordinal)
            yield formats.start_of(day), formats.day_of_month(day)

    def _months(self, step_months: int) -> Iterator[tuple[datetime, str]]:
        first, last = (moment.year * 12 + moment.month - 1 for moment in (self.start, self.end))
        for months in range(first, last + 1, step_months):
            day = date(months // 12, months % 12 + 1, 1)
            yield formats.start_of(day), formats.month(day)
