"""Months as reports name them, such as 2030-01, in the installation's time zone."""

import re
from datetime import datetime

from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.errors import Invalid

MONTH = re.compile(r"(19[7-9][0-9]|2[0-9]{3})-(0[1-9]|1[0-2])")
HOW_TO_WRITE = Phrase("Write a month as its year and number, such as 2030-01.")
USUAL_MONTHS = 12
MAX_MONTHS = 120


def current(now: datetime) -> str:
    return f"{now.astimezone(timezone.get_default_timezone()):%Y-%m}"


def between(first: str, last: str, now: datetime) -> list[str]:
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
