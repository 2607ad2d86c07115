"""Figures by the hour. Times are epoch seconds, and a missing hour is NaN, never zero."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from hardware.phrases import Phrase

HOUR = 3600
DAY = 24 * HOUR
GRAMS_PER_KWH_IN_LB_PER_MWH = 0.45359237
MAX_GRAMS_PER_KWH = 3000  # lignite, the dirtiest source, emits about 1,200

Floats = NDArray[np.float64]


class Basis(StrEnum):
    """What an intensity counts. Figures on different bases do not compare."""

    LIFECYCLE = "lifecycle"
    DIRECT = "direct"
    MARGINAL = "marginal"

    @property
    def label(self) -> str:
        return {
            Basis.LIFECYCLE: Phrase("average, life-cycle"),
            Basis.DIRECT: Phrase("average, direct"),
            Basis.MARGINAL: Phrase("marginal, direct"),
        }[self]


def hour_of(moment: float) -> int:
    """The start of the hour that holds a moment."""
    return int(moment // HOUR) * HOUR


def by_hour(slots: Iterable[tuple[float, float, float | None]]) -> dict[int, float]:
    """Average `(start, end, value)` slots of any length into clock hours, skipping those with no value."""
    totals: dict[int, float] = defaultdict(float)
    seconds: dict[int, float] = defaultdict(float)
    for start, end, value in slots:
        if value is None:
            continue
        for hour in range(hour_of(start), math.ceil(end), HOUR):
            overlap = min(end, hour + HOUR) - max(start, hour)
            totals[hour] += value * overlap
            seconds[hour] += overlap
    return {hour: round(totals[hour] / seconds[hour], 3) for hour in sorted(totals) if seconds[hour] > 0}


@dataclass(frozen=True)
class Readings:
    """What a feed or a file gave, keyed by the start of each hour."""

    basis: Basis
    actual: Mapping[int, float] = field(default_factory=dict)  # g/kWh
    forecast: Mapping[int, float] = field(default_factory=dict)  # g/kWh
    renewable_pct: Mapping[int, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Hourly:
    """A value for each of a run of consecutive hours."""

    start: int
    values: Floats

    @classmethod
    def of(cls, hours: Mapping[int, float]) -> "Hourly":
        start = min(hours, default=0)
        values = np.full((max(hours, default=-HOUR) - start) // HOUR + 1, np.nan)
        values[[(hour - start) // HOUR for hour in hours]] = list(hours.values())
        return cls(start, values)

    @property
    def end(self) -> int:
        return self.start + len(self.values) * HOUR

    def known(self) -> dict[int, float]:
        hours = range(self.start, self.end, HOUR)
        return {hour: v for hour, v in zip(hours, self.values.tolist(), strict=True) if not math.isnan(v)}

    def between(self, start: float, end: float) -> "Hourly":
        """Every hour that overlaps a period, NaN where this series has none."""
        first = hour_of(start)
        values = np.full(max(0, math.ceil((end - first) / HOUR)), np.nan)
        shift = (first - self.start) // HOUR
        low, high = max(0, -shift), min(len(values), len(self.values) - shift)
        if low < high:
            values[low:high] = self.values[low + shift : high + shift]
        return Hourly(first, values)

    def ended_by(self, moment: float) -> "Hourly":
        return Hourly(self.start, self.values[: max(0, int((moment - self.start) // HOUR))])

    def trimmed(self) -> "Hourly":
        """Without the missing hours at either end."""
        known = np.flatnonzero(~np.isnan(self.values))
        if not len(known):
            return Hourly(self.start, self.values[:0])
        return Hourly(self.start + int(known[0]) * HOUR, self.values[known[0] : known[-1] + 1])

    def mean(self, start: float, end: float) -> float | None:
        """The time-weighted mean over a period, or None if any of it is missing."""
        end = max(end, start + 1e-3)
        part = self.between(start, end)
        edges = np.clip(part.start + HOUR * np.arange(len(part.values) + 1), start, end)
        mean = float(np.average(part.values, weights=np.diff(edges)))
        return None if math.isnan(mean) else mean
