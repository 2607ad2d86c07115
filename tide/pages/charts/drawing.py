"""What time charts and bar charts have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext

from tide.common import formats
from tide.common.tones import PALETTE, Tone
from tide.pages.charts.axes import ValueAxis

Extent = tuple[float, float]
"""The values at the foot and the head of a mark."""


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[float | None]
    """One for each time or label. None and NaN are gaps, never zero."""
    tone: Tone | None = None
    area: bool = False
    dashed: bool = False
    """For a forecast, a limit or an entitlement: a line that is never stacked."""

    def value(self, index: int) -> float | None:
        value = self.values[index]
        return float(value) if value is not None and math.isfinite(value) else None


@dataclass(frozen=True)
class Box:
    css: str
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Column:
    """A strip of the plot that shows a tooltip."""

    x: float
    width: float
    tooltip: str
    css: str = "chart-column"
    y: float = 0


def drawn(columns: Sequence[Column]) -> SafeString:
    """A chart has hundreds of marks, so they skip the template engine."""
    return mark_safe(
        "".join(
            f'<rect class="{each.css}" x="{each.x}%" width="{each.width}%" y="{each.y}%" height="100%">'
            f"<title>{escape(each.tooltip)}</title></rect>"
            for each in columns
        )
    )


@dataclass(kw_only=True)
class Chart(ABC):
    title: str
    """Read out by screen readers. The visible heading belongs to the card around the chart."""
    unit: str
    series: Sequence[Series]
    stacked: bool = False
    height_px: int = 200
    axis_reaches: float = 0
    """The value axis goes at least this far, however small the values are."""

    def __str__(self) -> str:
        context: dict[str, Any] = {
            "title": self.title,
            "unit": self.unit,
            "height_px": self.height_px,
            "now_at": None,
        }
        extents = self._extents()
        values = [value for row in extents for extent in row if extent for value in extent]
        if values:
            axis = ValueAxis([*values, self.axis_reaches])
            context |= {"y_ticks": axis.ticks(), "legend": self.legend(), **self.marks(extents, axis)}
            context["drawn_columns"] = drawn(context["columns"])
        return render_to_string("charts/chart.html", context)

    @abstractmethod
    def marks(self, extents: list[list[Extent | None]], axis: ValueAxis) -> dict[str, Any]:
        """The template's `x_ticks` and `columns`, and any `boxes` and `paths`."""

    def tone_class(self, position: int) -> str:
        return f"tone-{self.series[position].tone or PALETTE[position % len(PALETTE)]}"

    def legend(self) -> list[tuple[str, str]]:
        return [
            (series.name, self.tone_class(position) + (" dashed" if series.dashed else ""))
            for position, series in enumerate(self.series)
        ]

    def tooltip(self, heading: str, index: int) -> str:
        readings = [
            f"{name}: {formats.number(value)} {unit}"
            for series, name, unit in self._worded_series
            if (value := series.value(index)) is not None
        ]
        return "\n".join([heading, *(readings or [gettext("No data")])])

    @cached_property
    def _worded_series(self) -> list[tuple[Series, str, str]]:
        """Each with its name and unit for this reader, once for hundreds of tooltips."""
        return [(each, formats.worded(each.name), formats.worded(self.unit)) for each in self.series]

    def require_one_value_each(self, count: int) -> None:
        for series in self.series:
            if len(series.values) != count:
                raise ValueError(f"Series {series.name!r} has {len(series.values)} values, not {count}.")

    def _extents(self) -> list[list[Extent | None]]:
        """Gains stack upwards from zero and losses downwards, so that neither hides the other."""
        piles: dict[tuple[int, bool], float] = {}

        def place(series: Series, index: int) -> Extent | None:
            value = series.value(index)
            if value is None:
                return None
            if series.dashed or not self.stacked:
                return 0, value
            foot = piles.get((index, value < 0), 0)
            piles[index, value < 0] = foot + value
            return foot, foot + value

        return [[place(series, index) for index in range(len(series.values))] for series in self.series]
