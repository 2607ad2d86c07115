"""Times of day and lengths of time, as people write them in a cell."""

import re
import unicodedata
from datetime import timedelta
from itertools import product
from typing import NamedTuple

from hardware.errors import quoted
from hardware.phrases import Phrase
from hardware.tables.numbers import SECONDS, parse_number

UNITS = SECONDS | dict.fromkeys(("w", "week", "weeks", "周"), 7 * 86400)
DAY = timedelta(days=1)
CLOCK = re.compile(
    r"(?P<before>上午|早上|凌晨|中午|下午|傍晚|晚上|晚)?(?P<hour>\d\d?)"
    r"(?:(?:[:h点时]|\.(?=00|15|30|45))(?P<minute>\d\d)分?(?::(?P<second>\d\d)(?:\.\d+)?)?|[h点时](?P<half>半)?)?"
    r"(?P<after>[ap]m?)?",
    re.ASCII,
)
AFTERNOON = ("pm", "p", "下午", "傍晚", "晚上", "晚")
NAMED_TIMES = {"noon": "12pm", "12noon": "12pm", "midday": "12pm", "midnight": "12am", "12midnight": "12am"}
ALL_DAY = {"allday", "all-day", "wholeday", "fullday", "24h", "24hours", "全天", "整天"}
YEAR_OR_SERIAL = re.compile(r"(?<![\d.,])\d{4}|\d([-/.])\d\d?\1\d\d", re.ASCII)
EARLIEST_PLAIN_START = timedelta(hours=7)  # "2:00" may well be in the afternoon; "9:00" is not in the evening
FRACTION_OF_A_DAY = re.compile(r"0[.,]\d+", re.ASCII)
COUNTED_SECONDS = re.compile(r"(\d{1,6})\.\d+s", re.ASCII)  # how a workbook's [h]:mm cells arrive
HOURS_AND_MINUTES = re.compile(r"(\d{1,4}):([0-5]\d)(?::([0-5]\d))?", re.ASCII)
AMOUNT = re.compile(r"[\d.,]+[^\d.,]+")


class Clock(NamedTuple):
    since_midnight: timedelta
    is_twelve_hour: bool = False  # it says am or pm
    is_bare: bool = False  # such as 5:00, but not 05:00, 17:00 or 5 am

    def __str__(self) -> str:
        hours, minutes = divmod(self.since_midnight // timedelta(minutes=1), 60)
        if self.is_twelve_hour:
            return f"{hours % 12 or 12}:{minutes:02}{'pm' if 12 <= hours < 24 else 'am'}"
        return f"{hours}:{minutes:02}" if self.is_bare else f"{hours:02}:{minutes:02}"

    def in_either_half(self) -> list["Clock"]:
        """As written, and then twelve hours away."""
        return [Clock(self.since_midnight), Clock((self.since_midnight + DAY / 2) % DAY)]

    def readings(self) -> list["Clock"]:
        return self.in_either_half() if self.is_bare else [Clock(self.since_midnight)]


def _compact(text: str) -> str:
    return (
        "".join(unicodedata.normalize("NFKC", text[:100]).lower().split())
        .replace(".m.", "m")
        .replace(".m", "m")
    )


def parse_clock(text: str) -> Clock | None:
    """None if the text is something else, such as a date."""
    plain = _compact(text)
    plain = NAMED_TIMES.get(plain, plain)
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
        raise ValueError(Phrase("{text} is not a time of day.", text=quoted(text)))
    if half_of_day in ("晚上", "晚") and hour == 12:
        hour = 24
    elif half_of_day == "中午":
        hour += 12 if hour < 3 else 0
    elif half_of_day and hour <= 12:
        hour = hour % 12 + (12 if half_of_day in AFTERNOON else 0)
    is_bare = not half_of_day and 0 < hour <= 12 and not parts["hour"].startswith("0")
    return Clock(timedelta(hours=hour, minutes=minute, seconds=second), bool(half_of_day), is_bare)


def is_all_day(text: str) -> bool:
    return _compact(text) in ALL_DAY


def is_time_of_day(text: str) -> bool:
    """Whether a cell of times has no date in it."""
    return not YEAR_OR_SERIAL.search(_compact(text))


def span_readings(opens: Clock, closes: Clock) -> list[tuple[Clock, Clock]]:
    """What a start and an end within one day of it can fairly mean, the shortest first.

    An am or pm on one of them settles the other: `8-11pm` is three hours, and `11-1pm` is two.
    """
    spans = sorted(product(opens.readings(), closes.readings()), key=_length)
    as_written = Clock(opens.since_midnight), Clock(closes.since_midnight)
    if closes.is_twelve_hour and not opens.is_twelve_hour and DAY / 24 <= opens.since_midnight < DAY / 2:
        shortest = min(product(opens.in_either_half(), closes.readings()), key=_length)
        return [shortest] if opens.is_bare else list(dict.fromkeys([shortest, as_written]))  # 08:00-11pm
    if opens.is_twelve_hour or closes.is_twelve_hour:
        return spans[:1]
    is_early = opens.is_bare and closes.is_bare and opens.since_midnight < EARLIEST_PLAIN_START
    ends_in_doubt = closes.is_bare and _length(as_written) > DAY / 2
    return spans if is_early or ends_in_doubt else [as_written]


def _length(span: tuple[Clock, Clock]) -> timedelta:
    return (span[1].since_midnight - span[0].since_midnight) % DAY or DAY


def parse_length(text: str, unit: str, decimal: str | None) -> timedelta:
    """`8h`, `1 day 6 h`, `1:30`, or a bare number in the `unit` that the header names."""
    plain = _compact(text)
    if parts := HOURS_AND_MINUTES.fullmatch(plain):
        return timedelta(hours=int(parts[1]), minutes=int(parts[2]), seconds=int(parts[3] or 0))
    amounts = AMOUNT.findall(plain)
    if "".join(amounts) != plain:
        if unit not in UNITS:
            raise ValueError(
                Phrase(
                    "{text} needs a unit. Write 8 h, or call the column 'Hours' or 'Days'.", text=quoted(text)
                )
            )
        amounts = [text]
    seconds = sum(parse_number(amount, UNITS, unit, decimal, unmistakable=".") for amount in amounts)
    if not 0 < seconds <= 3653 * 86400:
        raise ValueError(
            Phrase("{text} must be more than nothing, and at most ten years.", text=quoted(text))
        )
    return timedelta(seconds=round(seconds))
