"""Months as reports name them, such as 2030-01, in the installation's time zone."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.conf import settings

from hardware.phrases import Phrase
from scheduling.errors import Invalid

MONTH = re.compile(r"(19[7-9][0-9]|2[0-9]{3})-(0[1-9]|1[0-2])")
HOW_TO_WRITE = Phrase("Write a month as its year and number, such as 2030-01.")
USUAL_MONTHS = 12
MAX_MONTHS = 120
QUARTER_HOUR_S = 900  # every zone's midnight falls on one


class Month(NamedTuple):
    name: str
    end: float


def containing(seconds: float) -> Month:
    return _containing_quarter(seconds // QUARTER_HOUR_S, settings.TIME_ZONE)


@lru_cache(maxsize=4096)
def _containing_quarter(quarter: float, zone: str) -> Month:
    local = datetime.fromtimestamp(quarter * QUARTER_HOUR_S, ZoneInfo(zone))
    following = (local.replace(day=1) + timedelta(days=32)).replace(day=1, hour=0, minute=0)
    return Month(f"{local:%Y-%m}", following.timestamp())


def current(now: datetime) -> str:
    return containing(now.timestamp()).name


def split(start: float, end: float) -> Iterator[tuple[str, float, float]]:
    """Each month of a period, with the part of the period that falls in it."""
    while start < end:
        month = containing(start)
        yield month.name, start, min(end, month.end)
        start = month.end


def between(first: str, last: str, now: datetime) -> list[str]:
    """From `first` to `last`, inclusive. By default, the twelve up to this one."""
    last = last or current(now)
    end = number("last", last)
    start = number("first", first) if first else end - USUAL_MONTHS + 1
    if start > end:
        raise Invalid.at("first", Phrase("The first month must not be after the last, {last}.", last=last))
    if end - start >= MAX_MONTHS:
        raise Invalid.at("first", Phrase("A report covers at most {most} months.", most=MAX_MONTHS))
    return [f"{each // 12}-{each % 12 + 1:02}" for each in range(start, end + 1)]


def number(field: str, month: str) -> int:
    if not (parts := MONTH.fullmatch(month)):
        raise Invalid.at(field, HOW_TO_WRITE)
    return int(parts[1]) * 12 + int(parts[2]) - 1
