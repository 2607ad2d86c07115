"""The two small charts above the lanes: the grid's carbon, and how much of the pool is reserved."""

from datetime import datetime
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from django.utils import timezone
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from hardware.grid import store
from hardware.grid.series import HOUR
from hardware.models import CarbonSource, Pool
from hardware.phrases import Phrase
from scheduling.core import capacity, holdings, snapshots
from tide.common import formats
from tide.pages.charts.drawing import Column, drawn
from tide.pages.timeline.window import Window

CARBON_TONES = ("green", "amber", "orange")  # by thirds of the range in view
MIN_SPREAD = 0.1  # a flatter series is all one colour
LOAD_COLUMNS = 48


class Strip(NamedTuple):
    title: str
    scale: str
    columns: list[Column]
    outline: str = ""  # a path in a box of 100 by 100

    def drawn_columns(self) -> SafeString:
        return drawn(self.columns)


def carbon(pool: Pool, window: Window) -> Strip | None:
    sources = CarbonSource.objects.filter(site=pool.site_id)
    hours = store.hours(sources, window.start.timestamp(), window.end.timestamp(), timezone.now().timestamp())
    rows = hours[pool.site_id]
    figures = {hour: row.best for hour, row in sorted(rows.items()) if row.best is not None}
    if not figures:
        return None
    least, most = min(figures.values()), max(figures.values())
    varies, columns = most - least > MIN_SPREAD * most, []
    for hour, grams in figures.items():
        start, end = snapshots.moment(hour), snapshots.moment(hour + HOUR)
        tone = CARBON_TONES[min(int(3 * (grams - least) / (most - least)), 2)] if varies else "grey"
        origin = "forecast" if rows[hour].actual is None else "actual"
        reading = (
            gettext("{grams:,.0f} g CO₂e/kWh, forecast")
            if origin == "forecast"
            else gettext("{grams:,.0f} g CO₂e/kWh, actual")
        )
        tooltip = f"{reading.format(grams=grams)}\n{formats.when(start)}"
        x, y = window.at(start), round(100 - 100 * grams / (most or 1), 1)
        columns.append(Column(x, round(window.at(end) - x, 3), tooltip, f"tone-{tone} {origin}", y))
    scale = f"{least:,.0f}–{most:,.0f}" if round(most) > round(least) else f"{most:,.0f}"
    return Strip(Phrase("Grid carbon"), f"{scale} g/kWh", columns)


def load(pool: Pool, gpus: int, window: Window) -> Strip:
    """`gpus` is the pool's size now. Each figure is set against its size at the time."""
    steps = holdings.reserved_gpus([pool.pk], window.start, window.end)[pool.pk]
    departed = capacity.departures(pool, window.start)

    def size(moment: datetime, held: float = 0) -> int:
        return max(ceil(held), gpus + sum(lost for left_at, lost in departed if left_at > moment))

    def out_of(total: int) -> str:
        wording = gettext("of {total:,}") if total == gpus else gettext("of the {total:,} then")
        return wording.format(total=total)

    length = (window.end - window.start) / LOAD_COLUMNS
    peaks: list[tuple[float, int]] = [
        (0, size(window.start + index * length)) for index in range(LOAD_COLUMNS)
    ]
    for (since, held), (until, _) in pairwise(steps):
        last = min(-((window.start - until) // length), LOAD_COLUMNS)
        for index in range((since - window.start) // length, last):
            if held > peaks[index][0]:
                peaks[index] = held, size(max(since, window.start + index * length), held)
    top = max(1, *(total for _, total in peaks))
    outline = "".join(f"H{window.at(moment)}V{100 - 100 * held / top:.1f}" for moment, held in steps[:-1])
    width, columns = 100 / LOAD_COLUMNS, []
    for index, (peak, total) in enumerate(peaks):
        since = window.start + index * length
        reading = gettext("Reserved: up to {peak:,} GPUs {of_all}").format(peak=peak, of_all=out_of(total))
        tooltip = f"{reading}\n{formats.period(since, since + length)}"
        columns.append(Column(round(index * width, 3), round(width, 3), tooltip, "reading"))
    peak, total = max(peaks)
    scale = gettext("peak {peak:,} {of_all}").format(peak=peak, of_all=out_of(total))
    return Strip(Phrase("Reserved"), scale, columns, f"M-1 101{outline}H101V101")
