"""Dividing a GPU's row: among the entries that share the GPU, and between a reservation and its tasks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scheduling.engine.fleet import Kind
from scheduling.services.reports.timeline import Entry, Placement
from tide.pages.timeline.lanes import Extent

THINNEST_PX, THICKEST_TASK_PX, LABEL_PX = 3, 17, 20
ROUNDING_ERROR = 1e-9


class Band(NamedTuple):
    """In fractions of the row, or of the reservation that a task lies in."""

    top: float
    height: float

    def of(self, row: Extent) -> Extent:
        y, height = row
        least = min(THINNEST_PX, height)
        top = min(round(self.top * height), height - least)
        return y + top, max(round((self.top + self.height) * height) - top, least)


def stack(entries: Sequence[Entry]) -> dict[Placement, Band]:
    """A band for each placement that has only part of a GPU."""
    parts = [(entry, each) for entry in entries for each in entry.placements if each.share < 1]
    reserved = {entry.id: each.share for entry, each in parts if entry.kind is Kind.RESERVATION}
    bands, on_gpu = {}, defaultdict[object, list[tuple[Entry, Band]]](list)
    for entry, placement in sorted(parts, key=lambda pair: pair[0].start):
        others = on_gpu[entry.host, placement.node, placement.devices]
        others[:] = [(other, band) for other, band in others if other.end > entry.start]
        height = min(placement.share / reserved.get(entry.host or 0, 1), 1)
        bands[placement] = _in_a_gap(height, (band for _, band in others))
        others.append((entry, bands[placement]))
    return bands


def _in_a_gap(height: float, taken: Iterable[Band]) -> Band:
    """A band in the first gap that is tall enough. If none is, the band shrinks to the tallest gap."""
    gaps, reached = [], 0.0
    for band in sorted([*taken, Band(1, 0)]):
        gaps.append(Band(reached, max(band.top - reached, 0)))
        reached = max(reached, band.top + band.height)
    tall_enough = (Band(gap.top, height) for gap in gaps if gap.height + ROUNDING_ERROR >= height)
    return next(tall_enough, max(gaps, key=lambda gap: gap.height))


def in_reservation(rows: Extent, reservation: Sequence[Extent]) -> Extent:
    """A task lies along the foot of its GPUs' rows. The top rows shrink to fit the reservation's label."""
    y, height = rows
    box_y, box_height = next(((top, size) for top, size in reservation if y - size < top < y + height), rows)
    if box_height < height:  # the reservation has only part of the GPU
        y, height = box_y, box_height
    shrunk_px = min(box_height, 2 * LABEL_PX)
    label_px = min(shrunk_px * 3 // 4, LABEL_PX)

    def lowered(edge: int) -> int:
        return edge + label_px * max(box_y + shrunk_px - edge, 0) // shrunk_px

    foot = lowered(y + height)
    thickness = max(min(height * 2 // 5, foot - lowered(y), THICKEST_TASK_PX), 2)
    return foot - thickness, thickness
