"""Intensities in the database, as the series that the forecast and the engine work on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from django.db.models import F, QuerySet

from hardware.grid import forecast
from hardware.grid.gpu_power import COMMON_BOARDS, PowerTable
from hardware.grid.series import DAY, HOUR, Hourly, Readings, hour_of
from hardware.models import BoardPower, CarbonSource, Intensity

AHEAD_S = (forecast.HORIZON_HOURS + 1) * HOUR
LONG_RANGE_S = (forecast.LONG_RANGE_HOURS + 1) * HOUR


class Hour(NamedTuple):
    actual: float | None = None
    forecast: float | None = None
    own_forecast: float | None = None
    renewable_pct: float | None = None

    @property
    def best(self) -> float | None:
        return next((each for each in self[:3] if each is not None), None)


def current() -> QuerySet[Intensity]:
    """Each site's rows on the basis of its present source."""
    return Intensity.objects.filter(basis=F("site__carbon_source__basis"))


def hours(
    sources: Iterable[CarbonSource], start: float, end: float, now: float
) -> dict[int, dict[int, Hour]]:
    """By site id, the hours that overlap a period. An hour that has not begun has no actual figure."""
    found: dict[int, dict[int, Hour]] = defaultdict(dict)
    stored = []
    for source in sources:
        if source.kind == CarbonSource.Kind.FIXED:
            fixed = Hour(source.fixed_grams_per_kwh, source.fixed_grams_per_kwh)
            found[source.pk] = dict.fromkeys(range(hour_of(start), math.ceil(end), HOUR), fixed)
        else:
            stored.append(source.pk)
    rows = current().filter(site__in=stored, hour__gte=hour_of(start), hour__lt=end)
    for site, hour, *figures in rows.values_list("site", "hour", *Hour._fields):
        found[site][hour] = Hour(*figures)
    for each in found.values():
        each.update({hour: row._replace(actual=None) for hour, row in each.items() if hour > now})
    return found


def series(rows: Mapping[int, Hour], figure: str) -> Hourly:
    return Hourly.of(
        {hour: value for hour, row in rows.items() if (value := getattr(row, figure)) is not None}
    )


def outlooks(sources: Iterable[CarbonSource], now: float, ahead_s: float = AHEAD_S) -> dict[int, Hourly]:
    """By site id, the best figure for the present hour and each of those ahead."""
    return {site: series(rows, "best") for site, rows in hours(sources, now, now + ahead_s, now).items()}


def first_gap(source: CarbonSource, start: float, end: float) -> float:
    """The first hour to begin in a period that has no actual figure, or else the period's end."""
    span = range(math.ceil(start / HOUR) * HOUR, math.ceil(end), HOUR)
    priced = _rows(source).filter(hour__gte=span.start, hour__lt=span.stop, actual__isnull=False)
    return min(set(span).difference(priced.values_list("hour", flat=True)), default=end)


def save(source: CarbonSource, readings: Readings) -> list[int]:
    """Store what a feed or file gave, keeping what it left out. Returns the hours whose actual changed."""
    before = {}
    if readings.actual:
        span = (min(readings.actual), max(readings.actual))
        before = dict(_rows(source).filter(hour__range=span).values_list("hour", "actual"))
    changed = {hour: grams for hour, grams in readings.actual.items() if before.get(hour) != grams}
    _write(source, "actual", changed)
    _write(source, "forecast", readings.forecast)
    _write(source, "renewable_pct", readings.renewable_pct)
    return sorted(changed)


def renew_forecast(source: CarbonSource, now: float) -> None:
    """Forecast the hours after the provider's last figure, and measure the forecast's error."""
    rows = hours([source], now - forecast.HISTORY_DAYS * DAY, now + LONG_RANGE_S, now)[source.pk]
    given = {hour: row._replace(own_forecast=None) for hour, row in rows.items()}
    ours = forecast.long_range(series(given, "best"), now).between(now, now + LONG_RANGE_S)
    accuracy = forecast.measure(series(rows, "actual").ended_by(now))
    _rows(source).filter(hour__gte=hour_of(now)).update(own_forecast=None)
    _write(source, "own_forecast", {hour: round(grams, 1) for hour, grams in ours.known().items()})
    CarbonSource.objects.filter(pk=source.pk).update(
        forecast_error=accuracy and accuracy.ours,
        yesterday_error=accuracy and accuracy.repeating_yesterday,
        error_days=accuracy.days if accuracy else 0,
    )


def forget_future(source: CarbonSource, now: float) -> None:
    Intensity.objects.filter(site=source.pk, hour__gt=now).delete()
    Intensity.objects.filter(site=source.pk, hour=hour_of(now)).update(forecast=None, own_forecast=None)


def power_table() -> PowerTable:
    edited = dict(BoardPower.objects.values_list("name", "watts"))
    return PowerTable(edited | {name: watts for name, watts in COMMON_BOARDS.items() if name not in edited})


def _rows(source: CarbonSource) -> QuerySet[Intensity]:
    return Intensity.objects.filter(site=source.pk, basis=source.basis)


def _write(source: CarbonSource, figure: str, values: Mapping[int, float]) -> None:
    Intensity.objects.bulk_create(
        (
            Intensity(site_id=source.pk, basis=source.basis, hour=hour, **{figure: v})
            for hour, v in values.items()
        ),
        update_conflicts=True,
        unique_fields=["site", "basis", "hour"],
        update_fields=[figure],
        batch_size=2000,
    )
