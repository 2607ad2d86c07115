"""The days that a timeline shows, in the viewer's zone."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import NamedTuple, Self

from django.http import QueryDict
from django.utils import timezone

from hardware.phrases import Phrase
from tide.common import formats
from tide.common.fields import YEARS


class View(NamedTuple):
    label: str
    days: int
    hours_per_tick: int
    snap_minutes: int  # a drag moves in these steps


VIEWS = {
    "day": View(Phrase("Day"), 1, 2, 15),
    "days": View(Phrase("3 days"), 3, 6, 30),
    "week": View(Phrase("Week"), 7, 12, 60),
}


class Day(NamedTuple):
    date: date
    x: float
    is_today: bool


@dataclass(frozen=True)
class Window:
    """Positions are percentages of the time that really passes, so a 25-hour day is a little wider."""

    first_day: date
    key: str

    @classmethod
    def asked(cls, query: QueryDict, default: str) -> Self:
        """From `?view=` and `?date=`. Anything that makes no sense gives the default view of today."""
        day, view = timezone.localdate(), query.get("view", "")
        with suppress(ValueError):
            if (asked := date.fromisoformat(query.get("date", ""))).year in YEARS:
                day = asked
        return cls(day, view if view in VIEWS else default)

    @property
    def view(self) -> View:
        return VIEWS[self.key]

    @property
    def earlier(self) -> date:
        return self.first_day - timedelta(self.view.days)

    @property
    def later(self) -> date:
        return self.first_day + timedelta(self.view.days)

    @cached_property
    def start(self) -> datetime:
        return formats.start_of(self.first_day).astimezone(UTC)

    @cached_property
    def end(self) -> datetime:
        return formats.start_of(self.later).astimezone(UTC)

    @property
    def title_parts(self) -> list[str]:
        """The title may wrap between them, as it must when a date has its year."""
        first, last = formats.day(self.start), formats.day(self.end - timedelta.resolution)
        return [first] if first == last else [f"{first} –", last]

    @property
    def title(self) -> str:
        return " ".join(self.title_parts)

    def at(self, moment: datetime) -> float:
        return round(100 * min(max((moment - self.start) / (self.end - self.start), 0), 1), 3)

    def days(self) -> list[Day]:
        dates = [self.first_day + timedelta(offset) for offset in range(self.view.days)]
        return [Day(each, self.at(formats.start_of(each)), each == timezone.localdate()) for each in dates]

    def hours(self) -> list[tuple[float, str]]:
        """The ticks between midnights."""
        step = self.view.hours_per_tick
        moments = (formats.start_of(day.date, hour) for day in self.days() for hour in range(step, 24, step))
        return [(self.at(each), f"{each:%H:%M}") for each in moments if not formats.is_skipped(each)]
