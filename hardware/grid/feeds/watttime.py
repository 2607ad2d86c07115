"""WattTime's marginal operating emissions rate."""

from typing import Any

from requests.auth import HTTPBasicAuth

from hardware.grid.feeds.responses import FeedError, figure, get_json, mapping, moment, rows, spell
from hardware.grid.series import (
    GRAMS_PER_KWH_IN_LB_PER_MWH,
    HOUR,
    MAX_GRAMS_PER_KWH,
    Basis,
    Readings,
    by_hour,
    hour_of,
)
from hardware.phrases import Phrase

UNITS = "lbs_co2_per_mwh"


def fetch(base_url: str, region: str, username: str, password: str, since: float, now: float) -> Readings:
    def log_in() -> dict[str, str]:
        credentials = HTTPBasicAuth(username.encode(), password.encode())  # as text, only Latin-1 would do
        token = get_json(f"{base_url}/login", auth=credentials).get("token")
        if not token:
            raise FeedError(Phrase("The provider accepted the login but gave no token."))
        return {"Authorization": f"Bearer {token}"}

    # A token expires by the next refresh, so tokens are not stored.
    headers = log_in()

    def ask(path: str, **params: str) -> dict[int, float]:
        url, params = f"{base_url}/v3/{path}", params | {"region": region, "signal_type": "co2_moer"}
        try:
            return _hours(get_json(url, params, headers))
        except FeedError as error:
            if error.status not in (401, 403):
                raise
        headers.update(log_in())
        return _hours(get_json(url, params, headers))

    forecast = ask("forecast", horizon_hours="48")
    try:
        actual = ask("historical", start=spell(hour_of(since)), end=spell(now))
    except FeedError as error:
        if error.retry_after_s is not None:
            raise
        return Readings(
            Basis.MARGINAL, forecast=forecast, notes=(Phrase("No history. {error}", error=error),)
        )
    return Readings(Basis.MARGINAL, actual, forecast)


def _hours(reply: dict[str, Any]) -> dict[int, float]:
    meta, points = mapping(reply.get("meta")), rows(reply.get("data"))
    if points and meta.get("units") != UNITS:
        raise FeedError(Phrase("The provider's figures are not in {unit}.", unit=UNITS))
    period_s = figure(meta.get("data_point_period_seconds"), most=HOUR) or 300
    most = MAX_GRAMS_PER_KWH / GRAMS_PER_KWH_IN_LB_PER_MWH
    return by_hour(
        (start, start + period_s, pounds * GRAMS_PER_KWH_IN_LB_PER_MWH)
        for point in points
        if (start := moment(point.get("point_time"))) is not None
        and (pounds := figure(point.get("value"), most)) is not None
    )
