import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, pairwise
from typing import Any

from tide.common import formats
from tide.common.tones import Tone
from tide.pages.charts.axes import TimeAxis, ValueAxis
from tide.pages.charts.drawing import Box, Chart, Column, Extent

MAX_TOOLTIPS = 200

Point = tuple[float, float, float]
"""x, then the y of the foot and of the head."""


@dataclass(frozen=True)
class Span:
    """A shaded period, such as planned work. Spans of one name share an entry in the legend."""

    name: str
    start: datetime
    end: datetime
    tone: Tone = "green"


@dataclass(kw_only=True)
class TimeChart(Chart):
    """Lines and areas over ascending times. Each value holds until the next time."""

    times: Sequence[datetime]
    now: datetime | None = None
    spans: Sequence[Span] = ()

    def __post_init__(self) -> None:
        self.require_one_value_each(len(self.times))

    def legend(self) -> list[tuple[str, str]]:
        spans = dict.fromkeys((span.name, f"tone-{span.tone} span") for span in self.spans)
        return [*super().legend(), *spans]

    def marks(self, extents: list[list[Extent | None]], axis: ValueAxis) -> dict[str, Any]:
        time_axis = TimeAxis(self.times[0], self.times[-1])
        xs = [time_axis.at(moment) for moment in self.times]
        now_at = time_axis.at(self.now) if self.now else -1
        return {
            "x_ticks": time_axis.ticks(),
            "now_at": now_at if 0 <= now_at <= 100 else None,
            "boxes": list(self._span_boxes(time_axis)),
            "columns": self._columns(xs),
            "paths": [
                path
                for position, row in enumerate(extents)
                for run in self._runs(xs, row, axis)
                for path in self._paths(position, run)
            ],
        }

    def _runs(self, xs: list[float], row: list[Extent | None], axis: ValueAxis) -> Iterator[list[Point]]:
        """The stretches of a series between its gaps."""
        for _, indices in groupby(range(len(xs)), key=lambda index: row[index] is None):
            run = [
                (x, axis.at(extent[0]), axis.at(extent[1]))
                for index in indices
                if (extent := row[index])
                for x in xs[index : index + 2]
            ]
            if run:
                yield run

    def _paths(self, position: int, run: list[Point]) -> Iterator[tuple[str, str]]:
        series, tone = self.series[position], self.tone_class(position)
        head = "M" + " ".join(f"{x:g},{y:g}" for x, _, y in run)
        stacked = self.stacked and not series.dashed
        if series.area or stacked:
            foot = " ".join(f"{x:g},{y:g}" for x, y, _ in reversed(run))
            yield f"chart-area {tone}{' stacked' if stacked else ''}", f"{head} {foot}Z"
        # The final stroke of no length draws a lone reading as a dot.
        yield f"chart-line {tone}{' dashed' if series.dashed else ''}", f"{head}h0"

    def _span_boxes(self, time_axis: TimeAxis) -> Iterator[Box]:
        for span in self.spans:
            left, right = max(time_axis.at(span.start), 0), min(time_axis.at(span.end), 100)
            if left < right:
                yield Box(f"chart-span tone-{span.tone}", left, 0, round(right - left, 2), 100)

    def _columns(self, xs: list[float]) -> list[Column]:
        shown = range(0, len(xs), math.ceil(len(xs) / MAX_TOOLTIPS))
        borders = [xs[index] for index in shown[1:]]
        return [
            Column(
                round(left, 2), round(right - left, 2), self.tooltip(formats.when(self.times[index]), index)
            )
            for index, (left, right) in zip(shown, pairwise([0.0, *borders, 100.0]), strict=True)
        ]
