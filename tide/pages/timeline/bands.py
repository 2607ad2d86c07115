"""Dividing a GPU's row among the entries that share the GPU."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scheduling.services.reports.calendars import Entry

THINNEST_PX = 3
SLACK = 1e-9


class Band(NamedTuple):
    """In fractions of the row, or of the reservation that a task lies in."""

    top: float
    height: float

    def of(self, run: tuple[int, int]) -> tuple[int, int]:
        y, height = run
        least = min(THINNEST_PX, height)
        top = min(round(self.top * height), height - least)
        return y + top, max(round((self.top + self.height) * height) - top, least)


def stack(entries: Sequence[Entry]) -> dict[tuple[int, int], Band]:
    """A band for each part of a GPU, by the `id` of its entry and its position in `Entry.parts`."""
    sharing = sorted((each for each in entries if each.shares), key=lambda each: each.start)
    hosts = {each.id: each.gpus for each in sharing if each.is_part_of_a_gpu}
    bands, on_gpu = {}, defaultdict[object, list[tuple[Entry, Band]]](list)
    for entry in sharing:
        for position, share in entry.shares.items():
            others = on_gpu[entry.host, entry.parts[position]]
            others[:] = [(other, band) for other, band in others if other.end > entry.start]
            height = min(share / hosts.get(entry.host or 0, 1), 1)
            bands[id(entry), position] = _in_a_gap(height, (band for _, band in others))
            others.append((entry, bands[id(entry), position]))
    return bands


def _in_a_gap(height: float, taken: Iterable[Band]) -> Band:
    """The first that is tall enough. What is free may lie in several gaps, and then it fills the tallest."""
    gaps, reached = [], 0.0
    for band in sorted([*taken, Band(1, 0)]):
        gaps.append(Band(reached, max(band.top - reached, 0)))
        reached = max(reached, band.top + band.height)
    tall_enough = (Band(gap.top, height) for gap in gaps if gap.height + SLACK >= height)
    return next(tall_enough, max(gaps, key=lambda gap: gap.height))
