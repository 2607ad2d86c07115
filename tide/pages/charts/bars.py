import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.text import Truncator

from tide.common import formats
from tide.pages.charts.axes import Tick, ValueAxis
from tide.pages.charts.drawing import Box, Chart, Column, Extent

MAX_LABELS = 12
LABEL_ROOM_CHARACTERS = 84
WIDEST_BAR_PERCENT = 9


@dataclass(kw_only=True)
class BarChart(Chart):
    """Upright bars for each label, side by side or stacked."""

    labels: Sequence[str]

    def __post_init__(self) -> None:
        self.require_one_value_each(len(self.labels))

    def marks(self, extents: list[list[Extent | None]], axis: ValueAxis) -> dict[str, Any]:
        slot = 100 / len(self.labels)
        abreast = 1 if self.stacked else len(self.series)
        width = min(0.7 * slot / abreast, WIDEST_BAR_PERCENT)
        boxes = []
        for position, row in enumerate(extents):
            inset = (slot - abreast * width) / 2 + (0 if self.stacked else position * width)
            css = f"chart-bar {self.tone_class(position)}"
            for index, extent in enumerate(row):
                if extent:
                    top, bottom = sorted(map(axis.at, extent))
                    x = round(index * slot + inset, 2)
                    boxes.append(Box(css, x, top, round(width, 2), round(bottom - top, 2)))
        columns = [
            Column(round(index * slot, 2), round(slot, 2), self.tooltip(formats.worded(label), index))
            for index, label in enumerate(self.labels)
        ]
        return {"boxes": boxes, "columns": columns, "x_ticks": self._ticks(slot)}

    def _ticks(self, slot: float) -> list[Tick]:
        shown = range(0, len(self.labels), math.ceil(len(self.labels) / MAX_LABELS))
        room = LABEL_ROOM_CHARACTERS // len(shown)
        labels = [Truncator(formats.worded(self.labels[index])).chars(room) for index in shown]
        crowded = max(map(len, labels)) * len(labels) > LABEL_ROOM_CHARACTERS / 2
        return [
            Tick(round((index + 0.5) * slot, 2), label, ("upper", "lower")[count % 2] if crowded else "")
            for count, (index, label) in enumerate(zip(shown, labels, strict=True))
        ]
