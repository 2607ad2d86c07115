"""Times and lengths of time, as they are typed."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError
from contextlib import suppress
from datetime import datetime, time, timedelta, timezone

from tide.client.records import parse_time

EXAMPLES = "14:00, 'tomorrow 9:00', 'fri 9:00', '2027-01-31 14:00' or +2h"
TIMES = f"TIME is {EXAMPLES}, in your account's time zone."
UNITS = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
AMOUNT = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)(w|d|h|m(?:in)?|s)", re.ASCII)
MAX_DURATION_S = 3653 * 86400
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
DAY_AND_CLOCK = re.compile(r"(?:([a-z]{3,9}|\d{4}-\d\d-\d\d) )?([01]?\d|2[0-3]):([0-5]\d)", re.ASCII)


def duration(text: str) -> timedelta:
    compact = text.lower().replace(" ", "")
    total_s = round(sum(float(number) * UNITS[unit[0]] for number, unit in AMOUNT.findall(compact)))
    if AMOUNT.sub("", compact) or not 0 < total_s <= MAX_DURATION_S:
        raise ArgumentTypeError(f"{text!r} is not a length of time, such as 8h, 90m or 2d12h")
    return timedelta(seconds=total_s)


def seconds(text: str) -> int:
    """A length that may be zero. A bare number is in seconds."""
    bare = re.fullmatch(r"(\d{1,9})s?", text, re.ASCII)
    return int(bare[1]) if bare else round(duration(text).total_seconds())


def as_typed(length: timedelta) -> str:
    left, parts = round(length.total_seconds()), []
    for unit in "dhms":
        number, left = divmod(left, UNITS[unit])
        parts.append(f"{number}{unit}" if number else "")
    return "".join(parts)


def checked(text: str) -> str:
    """Check a time's syntax at once. It is resolved later, in the account's zone."""
    moment(text, datetime.now(timezone.utc))
    return text


def moment(text: str, now: datetime, start: datetime | None = None) -> datetime:
    """A bare time or a weekday is its next occurrence, after `start` if this is the end of a period.

    The result is naive unless it names an instant.
    """
    words = " ".join(text.lower().split())
    if words == "now":
        return now
    with suppress(ValueError, ArgumentTypeError):
        if words.startswith("+"):
            return datetime.fromtimestamp(now.timestamp() + duration(words[1:]).total_seconds(), now.tzinfo)
        if parts := DAY_AND_CLOCK.fullmatch(words):
            day, clock = parts[1] or "", time(int(parts[2]), int(parts[3]))
            if start and day not in ("today", "tomorrow"):
                now = max(now, (start + timedelta(minutes=1)).astimezone(now.tzinfo))
            return _next(day, clock, now.replace(tzinfo=None))
        if 1970 < (found := parse_time(words.upper())).year < 9000:
            return found
    raise ArgumentTypeError(f"{text!r} is not a time. Write it like {EXAMPLES}.")


def _next(day: str, clock: time, now: datetime) -> datetime:
    if day[:1].isdigit():
        return datetime.combine(datetime.fromisoformat(day), clock)
    today = datetime.combine(now, clock)
    if day in ("today", "tomorrow"):
        return today + timedelta(days=day == "tomorrow")
    ahead, step = 0, 1
    if day:
        ahead, step = ([name.startswith(day) for name in WEEKDAYS].index(True) - now.weekday()) % 7, 7
    has_passed = today + timedelta(days=ahead, minutes=1) <= now
    return today + timedelta(days=ahead + step * has_passed)
