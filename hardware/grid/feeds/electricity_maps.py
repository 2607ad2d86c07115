"""Electricity Maps. Every plan has the last day; forecasts and older history depend on the plan."""

from typing import Any

from hardware.grid.feeds.responses import FeedError, figure, get_json, moment, rows, spell
from hardware.grid.series import DAY, HOUR, MAX_GRAMS_PER_KWH, Basis, Readings, by_hour, hour_of
from hardware.phrases import Phrase, sentences

MAX_RANGE_S = 10 * DAY


def fetch(base_url: str, zone: str, key: str, basis: Basis, since: float, now: float) -> Readings:
    notes = []

    def ask(path: str, **params: str) -> list[dict[str, Any]]:
        # Without the last parameter, the API answers an unknown zone with the zone of our own IP address.
        params |= {"zone": zone, "emissionFactorType": basis.value, "disableCallerLookup": "true"}
        reply = get_json(f"{base_url}/{path}", params, {"auth-token": key})
        points = rows(reply.get("history") or reply.get("forecast") or reply.get("data"))
        for part in (reply, *points):
            if str(part.get("zone") or zone).casefold() != zone.casefold():
                raise FeedError(
                    Phrase(
                        "The provider answered for a zone other than {zone}. Check the zone's id.", zone=zone
                    )
                )
            if part.get("emissionFactorType") not in (None, basis.value):
                raise FeedError(
                    Phrase(
                        "The provider's figures are not on the basis asked for ({basis}).", basis=basis.label
                    )
                )
        return points

    def ask_if_offered(if_not: str, path: str, **params: str) -> list[dict[str, Any]]:
        try:
            return ask(path, **params)
        except FeedError as error:
            if error.retry_after_s is not None:
                raise
            notes.append(sentences(if_not, str(error)))
            return []

    history = ask("carbon-intensity/history")
    forecast = ask_if_offered(Phrase("No forecast."), "carbon-intensity/forecast", horizonHours="48")
    shares = ask_if_offered(Phrase("No renewable share."), "renewable-energy/history")
    older = []
    if since < hour_of(now) - DAY:
        start = max(hour_of(since), hour_of(now) - MAX_RANGE_S)
        period = {"start": spell(start), "end": spell(hour_of(now))}
        older = ask_if_offered(Phrase("No history beyond a day."), "carbon-intensity/past-range", **period)
    return Readings(
        basis,
        actual=_hours(older, "carbonIntensity") | _hours(history, "carbonIntensity"),
        forecast=_hours(forecast, "carbonIntensity"),
        renewable_pct=_hours(shares, "renewablePercentage", most=100),
        notes=tuple(notes),
    )


def _hours(points: list[dict[str, Any]], name: str, most: float = MAX_GRAMS_PER_KWH) -> dict[int, float]:
    """Versions of the API differ on whether a figure goes by its own name or by `value`."""
    return by_hour(
        (start, start + HOUR, figure(point.get(name, point.get("value")), most))
        for point in points
        if (start := moment(point.get("datetime"))) is not None
    )
