"""Daily and weekly repeats, which keep their wall-clock times across clock changes."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo


@dataclass(frozen=True, slots=True)
class Occurrence:
    day: date
    period: tuple[datetime, datetime] | None  # in UTC; None if the clocks skip its start or end that day


def occurrences(
    start: datetime, end: datetime, zone: tzinfo, step: timedelta, last_day: date
) -> list[Occurrence]:
    """The first period and its repeats that start by `last_day`. A time that occurs twice is the first."""
    start, end = start.astimezone(zone), end.astimezone(zone)
    found = [Occurrence(start.date(), (start.astimezone(UTC), end.astimezone(UTC)))]
    for number in range(1, (last_day - start.date()) // step + 1):
        since, until = start + number * step, end + number * step  # arithmetic in a zone is by the wall clock
        period = since.astimezone(UTC), until.astimezone(UTC)
        found.append(Occurrence(since.date(), period if exists(since) and exists(until) else None))
    return found


def exists(local: datetime) -> bool:
    return local.astimezone(UTC).astimezone(local.tzinfo).time() == local.time()
