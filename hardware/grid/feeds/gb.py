"""The GB Carbon Intensity API of the National Energy System Operator. It needs no key."""

import re
from typing import Any

from hardware.grid.feeds.responses import FeedError, figure, get_json, mapping, moment, rows, spell
from hardware.grid.series import DAY, Basis, Readings, by_hour, hour_of
from hardware.phrases import Phrase

SLOT_S = 1800
RENEWABLE_FUELS = ("wind", "solar", "hydro", "biomass")


def region_path(region: str) -> str:
    """The end of a regional URL, from a region's number or a postcode; empty for the whole of GB."""
    region = region.strip().upper()
    if not region:
        return ""
    if re.fullmatch(r"[1-9]|1[0-8]", region):
        return f"/regionid/{region}"
    if postcode := re.fullmatch(r"([A-Z]{1,2}[0-9][A-Z0-9]?)( ?[0-9][A-Z]{2})?", region):
        return f"/postcode/{postcode[1]}"
    raise FeedError(
        Phrase(
            "“{region}” is neither a GB region number (1 to 18) nor a postcode such as RG10.", region=region
        )
    )


def fetch(base_url: str, region: str, since: float, now: float) -> Readings:
    where = region_path(region)
    prefix = f"{base_url}/regional" if where else base_url

    def two_days_from(start: float) -> dict[float, dict[str, Any]]:
        # A request that starts exactly on a slot boundary would also return the previous slot.
        return _slots(get_json(f"{prefix}/intensity/{spell(start + 60)}/fw48h{where}"))

    slots, mixes, notes = two_days_from(hour_of(now)), {}, []
    try:
        for start in reversed(range(hour_of(since), hour_of(now), 2 * DAY)):
            slots = two_days_from(start) | slots
        if not where:
            mixes = _slots(get_json(f"{base_url}/generation/{spell(now)}/pt24h"))
    except FeedError as error:
        if error.retry_after_s is not None:
            raise
        notes.append(Phrase("Some history or the generation mix is missing. {error}", error=error))

    def hours(key: str, until: float = float("inf")) -> dict[int, float]:
        return by_hour(
            (start, start + SLOT_S, figure(mapping(slot.get("intensity")).get(key)))
            for start, slot in slots.items()
            if start <= until
        )

    return Readings(
        Basis.DIRECT,
        # Regional figures are modelled, never measured, so a past slot's forecast counts as actual.
        actual=hours("forecast" if where else "actual", until=now),
        forecast=hours("forecast"),
        renewable_pct=by_hour((at, at + SLOT_S, _renewable_pct(row)) for at, row in (mixes or slots).items()),
        notes=tuple(notes),
    )


def _slots(reply: dict[str, Any]) -> dict[float, dict[str, Any]]:
    """The rows by start time. A region's rows come wrapped in an object, or in a list of one object."""
    data = reply.get("data")
    found = [data] if isinstance(data, dict) else rows(data)
    if found and "data" in found[0]:
        found = rows(found[0]["data"])
    return {start: row for row in found if (start := moment(row.get("from"))) is not None}


def _renewable_pct(slot: dict[str, Any]) -> float | None:
    mix = [row for row in rows(slot.get("generationmix")) if row.get("fuel") in RENEWABLE_FUELS]
    shares = [share for row in mix if (share := figure(row.get("perc"), most=100)) is not None]
    return min(100, sum(shares)) if shares else None
