"""Dates and times as people write them."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from hardware.errors import quoted
from hardware.phrases import Phrase

MONTHS = "january february march april may june july august september october november december"
DATES = (
    r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?",
    r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
    r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- ](?P<month>[a-z]{3,9})\.?,?[- ](?P<year>\d{4}|\d\d)",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
)
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
CLOCK = (
    r"(?:(?:t|,? +| at )(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?|(?= ?[ap]m))"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)?"
)
PATTERNS = [re.compile(WEEKDAY + date + CLOCK) for date in DATES]
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ][01]\d:\d\d(:\d\d)?(Z|[-+]\d\d:\d\d)?)?|\d{8}(T\d{4,6}Z?)?", re.ASCII)
SERIAL_ZERO = datetime.fromisoformat("1899-12-30")


def _fields(text: str) -> dict[str, str] | None:
    plain = unicodedata.normalize("NFKC", text[:100]).lower().replace("−", "-")
    return next((match.groupdict("") for pattern in PATTERNS if (match := pattern.fullmatch(plain))), None)


def day_comes_first(cells: Iterable[str]) -> bool | None:
    """Whether the day comes first, judged by the first unambiguous date. None if there is none."""
    dotted = None
    for cell in cells:
        if not ISO.fullmatch(cell) and (fields := _fields(cell)) and "first" in fields:
            first, second = int(fields["first"]), int(fields["second"])
            if (first > 12) != (second > 12):
                return first > 12
            if fields["mark"] == ".":
                dotted = True  # no country puts the month first and dots between
    return dotted


def parse_time(text: str, day_first: bool | None = None) -> datetime:
    """A date, with or without a time; naive unless the text has an offset or counts from the epoch."""
    if ISO.fullmatch(text):
        try:
            return _in_range(datetime.fromisoformat(text))
        except ValueError:
            raise ValueError(Phrase("{value} is not a date that exists.", value=quoted(text))) from None
    if moment := _from_count(text):
        return moment
    fields = _fields(text)
    if fields is None:
        raise ValueError(
            Phrase("{value} is not a date and time. Write it like 2027-01-31 14:00.", value=quoted(text))
        )
    if "first" in fields:
        first, second = fields["first"], fields["second"]
        if day_first is None and int(first) != int(second) and max(int(first), int(second)) <= 12:
            raise ValueError(
                Phrase(
                    "{value} could have the day or the month first. "
                    "Say which comes first, or write dates like 2027-01-31.",
                    value=quoted(text),
                )
            )
        day_first = int(first) > 12 if day_first is None else day_first
        fields["day"], fields["month"] = (first, second) if day_first else (second, first)
    try:
        return _in_range(_from_fields(fields))
    except (ValueError, OverflowError):
        if "first" not in fields:
            problem = Phrase("{value} is not a date and time that exists.", value=quoted(text))
        elif day_first:
            problem = Phrase(
                "{value} is not a date and time that exists, with the day first.", value=quoted(text)
            )
        else:
            problem = Phrase(
                "{value} is not a date and time that exists, with the month first.", value=quoted(text)
            )
        raise ValueError(problem) from None


def _in_range(moment: datetime) -> datetime:
    if not 1900 <= moment.year < 3000:
        raise ValueError(moment.year)
    return moment


def _from_count(text: str) -> datetime | None:
    """The ranges, about 1954 to 2119 for a spreadsheet's days and from 1973 for Unix time, do not overlap."""
    if not re.fullmatch(r"\d{1,13}([.,]\d+)?", text, re.ASCII):
        return None
    count = float(text.replace(",", "."))
    if 20_000 <= count < 80_000:
        # Spreadsheets write days to five places or so, which misses the minute by up to half a second.
        return SERIAL_ZERO + timedelta(seconds=round(count * 86400))
    for per_second in (1, 1000):
        if 1e8 <= count / per_second < 5e9:
            return datetime.fromtimestamp(count / per_second, UTC)
    return None


def _from_fields(fields: dict[str, str]) -> datetime:
    if fields["month"].isdigit():
        month = int(fields["month"])
    else:
        month = [name.startswith(fields["month"]) for name in MONTHS.split()].index(True) + 1
    year = int(fields["year"]) + (2000 if len(fields["year"]) == 2 else 0)
    hour, minute = int(fields["hour"] or 0), int(fields["minute"] or 0)
    seconds = float(fields["seconds"].replace(",", ".") or 0)
    if (fields["half"] and not 1 <= hour <= 12) or (hour, minute, seconds) > (24, 0, 0):
        raise ValueError(hour)
    if max(minute, seconds) >= 60:
        raise ValueError(minute)
    if fields["half"]:
        hour = hour % 12 + (12 if fields["half"] == "pm" else 0)
    zone = UTC if fields["utc"] else None
    if fields["sign"]:
        offset = timedelta(hours=int(fields["hours"]), minutes=int(fields["minutes"] or 0))
        zone = timezone(-offset if fields["sign"] == "-" else offset)
    midnight = datetime(year, month, int(fields["day"]), tzinfo=zone)
    return midnight + timedelta(hours=hour, minutes=minute, seconds=seconds)


def readings(moment: datetime, zone: tzinfo) -> list[datetime]:
    """The instants, in UTC, that a time can mean: none or two when the clocks change."""
    if moment.tzinfo:
        return [moment.astimezone(UTC)]
    instants = {moment.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(each for each in instants if each.astimezone(zone).replace(tzinfo=None) == moment)
