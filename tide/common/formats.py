"""How numbers and times read on pages. They are in the viewer's zone and language, the active ones."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache

from django.utils import dateformat, timezone, translation
from django.utils.translation import gettext

from hardware import phrases
from scheduling.core.prices import Estimate
from scheduling.engine.parts import Fractional

UNKNOWN = "–"


def number(value: float | Decimal | str | None, places: int | None = None) -> str:
    """1,234 · 12.3 · 0.46: the smaller the number the more decimals, unless `places` says how many."""
    if value is None or value == "":
        return UNKNOWN
    if isinstance(value, str):
        return value
    if places is not None:
        return f"{value:z,.{places}f}"
    size = abs(float(value))
    if isinstance(value, Fractional) and size < 100:
        return f"{value}"
    if size >= 100:
        return f"{value:,.0f}"
    return f"{value:z.{1 if size >= 1 else 2}f}".rstrip("0").rstrip(".")


def exact(value: float | Decimal | None, places: int = 9) -> str:
    """1,234.5678: every digit, for figures that a reader may add up."""
    if value is None or isinstance(value, str):
        return UNKNOWN
    return number(value, places).rstrip("0").rstrip(".").replace("-", "−")


def money(amount: Decimal | None) -> str:
    return number(amount, 2).replace("-", "−")


def estimate(cost: Estimate) -> str:
    """12.00 EUR · 12.00 to 48.00 EUR."""
    pattern = "{least}" if cost.least == cost.most else gettext("{least} to {most}")
    return f"{pattern.format(least=money(cost.least), most=money(cost.most))} {cost.currency}"


def worded(message: str) -> str:
    return phrases.worded(message, timezone.get_current_timezone(), translation)


def compact(value: float) -> str:
    """12k · 1.5M, for axes."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:zg}"


def percent(fraction: float | None) -> str:
    return UNKNOWN if fraction is None or isinstance(fraction, str) else f"{fraction:z.0%}"


def mass(grams: float | None) -> str:
    """0.4 g · 640 g · 12.3 kg · 4.1 t."""
    if grams is None or isinstance(grams, str):
        return UNKNOWN
    size, unit = (1e6, "t") if abs(grams) >= 1e6 else (1e3, "kg") if abs(grams) >= 1e3 else (1, "g")
    return f"{number(grams / size).replace('-', '−')} {unit}"


def duration(length: timedelta | float | None) -> str:
    """A timedelta or seconds, in its two largest units: 45 s · 12 min · 3 h 20 min · 2 d 4 h."""
    if length is None or isinstance(length, str):
        return UNKNOWN
    seconds = round(length.total_seconds() if isinstance(length, timedelta) else length)
    if seconds < 0:
        return f"−{duration(-seconds)}"
    if seconds < 60:
        return gettext("{n} s").format(n=seconds)
    return _minutes_in(translation.get_language(), round(seconds / 60))


@lru_cache(maxsize=512)
def _minutes_in(active_language: str, length: int) -> str:
    """The language is only the cache's key."""
    hours, minutes = divmod(length, 60)
    days, hours = divmod(hours, 24)
    parts = [
        (days, phrases.marked("{n} d")),
        (hours, phrases.marked("{n} h")),
        (minutes, phrases.marked("{n} min")),
    ]
    largest = parts[:2] if days else parts[1:]
    return " ".join(gettext(unit).format(n=count) for count, unit in largest if count)


def day(moment: datetime) -> str:
    """Mon 4 Jan, with the year when it is not this one."""
    return _day(timezone.localtime(moment))


def _day(local: datetime) -> str:
    is_this_year = local.year == timezone.now().astimezone(local.tzinfo).year
    return _dated(local.date(), phrases.marked("D j M") if is_this_year else phrases.marked("D j M Y"))


def day_of_month(local: date) -> str:
    """4 Jan."""
    return _dated(local, phrases.marked("j M"))


def month(local: date) -> str:
    """Jan 2031."""
    return _dated(local, phrases.marked("M Y"))


def _dated(local: date, pattern: str) -> str:
    return _dated_in(translation.get_language(), local, pattern)


@lru_cache(maxsize=512)
def _dated_in(active_language: str, local: date, pattern: str) -> str:
    """The language is only the cache's key."""
    return dateformat.format(local, gettext(pattern))


def clock(moment: datetime) -> str:
    """14:30, with the zone's abbreviation in the hour that a clock change repeats."""
    return _clock(timezone.localtime(moment))


def _clock(local: datetime) -> str:
    face = f"{local.hour:02}:{local.minute:02}"
    return f"{face} {local:%Z}" if is_repeated(local) else face


def when(moment: datetime) -> str:
    return _when(timezone.localtime(moment))


def _when(local: datetime) -> str:
    return gettext("{day}, {clock}").format(day=_day(local), clock=_clock(local))


def period(start: datetime, end: datetime | None) -> str:
    if end is None:
        return gettext("from {time}").format(time=when(start))
    start, end = timezone.localtime(start), timezone.localtime(end)
    return _when(start) + (f"–{_clock(end)}" if start.date() == end.date() else f" – {_when(end)}")


def relative(moment: datetime) -> str:
    """5 min ago · in 3 h 20 min."""
    ahead = moment.astimezone(UTC) - timezone.now()
    if abs(ahead) < timedelta(seconds=5):
        return gettext("just now")
    pattern = gettext("in {length}") if ahead > timedelta() else gettext("{length} ago")
    return pattern.format(length=duration(abs(ahead)))


def start_of(day: date, hour: int = 0) -> datetime:
    """When a day, or an hour of it, begins for the viewer."""
    return datetime.combine(day, time(hour), timezone.get_current_timezone())


def is_repeated(local: datetime) -> bool:
    """Whether clocks going back make this wall time happen twice."""
    return local.replace(fold=0).timestamp() < local.replace(fold=1).timestamp()


def is_skipped(local: datetime) -> bool:
    """Whether clocks going forward jump over this wall time."""
    return local.replace(fold=0).timestamp() > local.replace(fold=1).timestamp()
