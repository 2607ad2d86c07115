"""A carbon feed in the format of the GB Carbon Intensity API. Every region gets the same made-up figures."""

from datetime import datetime, timedelta
from typing import Any

from aiohttp import web

from tide.demo import grids

SLOT = timedelta(minutes=30)


def app() -> web.Application:
    feed = web.Application()
    feed.add_routes([web.get("/regional/intensity/{start}/fw48h/{by}/{region}", _two_days)])
    return feed


async def _two_days(request: web.Request) -> web.Response:
    try:
        asked = datetime.strptime(request.match_info["start"], "%Y-%m-%dT%H:%M%z")
    except ValueError:
        raise web.HTTPBadRequest from None
    first = asked.replace(minute=asked.minute // 30 * 30)
    return web.json_response({"data": {"data": [_slot(first + SLOT * number) for number in range(96)]}})


def _slot(start: datetime) -> dict[str, Any]:
    grams = grids.grams_per_kwh(grids.FED_SITE, start)
    wind = grids.renewable_percent(grams)
    return {
        "from": f"{start:%Y-%m-%dT%H:%MZ}",
        "to": f"{start + SLOT:%Y-%m-%dT%H:%MZ}",
        "intensity": {"forecast": grams},
        "generationmix": [{"fuel": "wind", "perc": wind}, {"fuel": "gas", "perc": 100 - wind}],
    }
