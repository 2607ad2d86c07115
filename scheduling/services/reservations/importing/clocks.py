"""Times of day and lengths of time, as people write them in a cell."""

import re
import unicodedata
from datetime import timedelta
from typing import NamedTuple

from hardware.errors import quoted
from hardware.tables.numbers import SECONDS, parse_number

UNITS = SECONDS | dict.fromkeys(("w", "week", "weeks", "周"), 7 * 86400)
DAY = timedelta(days=1)
CLOCK = re.compile(
    r"(?P<before>上午|早上|凌晨|下午|晚上)?(?P<hour>\d\d?)"
    r"(?:(?:[:h点时]|\.(?=00|15|30|45))(?P<minute>\d\d)分?(?::(?P<second>\d\d)(?:\.\d+)?)?|[h点时](?P<half>半)?)?"
    r"(?P<after>[ap]m)?",
    re.ASCII,
)
AFTERNOON = ("pm", "下午", "晚上")
FRACTION_OF_A_DAY = re.compile(r"0[.,]\d+", re.ASCII)
COUNTED_SECONDS = re.compile(r"(\d{1,6})\.\d+s", re.ASCII)  # how a workbook's [h]:mm cells arrive
HOURS_AND_MINUTES = re.compile(r"(\d{1,4}):([0-5]\d)(?::([0-5]\d))?", re.ASCII)
AMOUNT = re.compile(r"[\d.,]+[^\d.,]+")


class Clock(NamedTuple):
    since_midnight: timedelta
    could_be_pm: bool = False  # such as 5:00, but not 05:00, 17:00 or 5 am


def _compact(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text[:100]).lower().split()).replace(".m.", "m")


def parse_clock(text: str) -> Clock | None:
    """None if the text is something else, such as a date."""
    plain = _compact(text)
    if plain in ("1900-01-01", "1900-01-01t00:00:00"):  # 24:00, as a workbook stores it
        return Clock(DAY)
    if FRACTION_OF_A_DAY.fullmatch(plain):
        return Clock(timedelta(minutes=round(float(plain.replace(",", ".")) * 24 * 60)))
    if counted := COUNTED_SECONDS.fullmatch(plain):
        return Clock(timedelta(seconds=int(counted[1])))
    if not (parts := CLOCK.fullmatch(plain)):
        return None
    hour, half_of_day = int(parts["hour"]), parts["before"] or parts["after"]
    minute, second = 30 if parts["half"] else int(parts["minute"] or 0), int(parts["second"] or 0)
    if (hour, minute, second) > (24, 0, 0) or max(minute, second) > 59 or (parts["after"] and hour > 12):
        raise ValueError(f"{quoted(text)} is not a time of day.")
    if half_of_day == "晚上" and hour == 12:
        hour = 24
    elif half_of_day and hour <= 12:
        hour = hour % 12 + (12 if half_of_day in AFTERNOON else 0)
    could_be_pm = not half_of_day and 0 < hour < 12 and not parts["hour"].startswith("0")
    return Clock(timedelta(hours=hour, minutes=minute, seconds=second), could_be_pm)


def parse_length(text: str, unit: str, decimal: str | None) -> timedelta:
    """`8h`, `1 day 6 h`, `1:30`, or a bare number in the `unit` that the header names."""
    plain = _compact(text)
    if parts := HOURS_AND_MINUTES.fullmatch(plain):
        return timedelta(hours=int(parts[1]), minutes=int(parts[2]), seconds=int(parts[3] or 0))
    amounts = AMOUNT.findall(plain)
    if "".join(amounts) != plain:
        if unit not in UNITS:
            raise ValueError(f"{quoted(text)} needs a unit. Write 8 h, or call the column 'Hours' or 'Days'.")
        amounts = [text]
    seconds = sum(parse_number(amount, UNITS, unit, decimal, unmistakable=".") for amount in amounts)
    if not 0 < seconds <= 3653 * 86400:
        raise ValueError(f"{quoted(text)} must be more than nothing, and at most ten years.")
    return timedelta(seconds=round(seconds))
