"""GPUs against time, for the nodes of one pool."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe
from lucide.templatetags.lucide import lucide

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.backends.registry import capabilities
from scheduling.engine.fleet import Kind
from scheduling.models.reservation import UNDECIDED
from scheduling.services.reports import outside_work, timeline
from scheduling.services.reports.timeline import Entry, Placement
from tide.common.tones import STATE_ICONS
from tide.pages.timeline import bands, grid, lanes, strips
from tide.pages.timeline.bands import Band
from tide.pages.timeline.bars import Painter
from tide.pages.timeline.lanes import PADDING_PX, Extent
from tide.pages.timeline.window import VIEWS, Window

NOW_FLAG_PCT = 5  # an hour's label that is nearer than this to the flag would lie under it
OVERFLOW_ROW_PX = 24
ICONS = STATE_ICONS | {"task": "square-terminal", outside_work.STATE: "lock"}

Rows = list[tuple[Extent, Band | None]]  # of an entry's GPUs, with a band where it has only part of one


class OverflowRow(NamedTuple):
    """Reservations that have no GPUs to be drawn on."""

    title: str
    height: int
    left_out: int
    bars: SafeString


class Timeline:
    """What templates/timeline/_drawing.html shows."""

    views = VIEWS

    def __init__(
        self, pool: Pool, nodes: Sequence[Node], window: Window, *, closed: bool = False, tall: bool = False
    ) -> None:
        self.pool, self.window, self.now = pool, window, timezone.now()
        self._painter = Painter(window)
        self.icons = mark_safe(
            "".join(lucide(icon, size=12, id=f"bar-{name}") for name, icon in ICONS.items())
        )
        self.days, self.hours, self.now_at = window.days(), window.hours(), window.at(self.now)
        flag_at = self.now_at if window.start < self.now < window.end else -NOW_FLAG_PCT
        self.hour_labels = [(x, label) for x, label in self.hours if abs(x - flag_at) >= NOW_FLAG_PCT]
        self.lanes = lanes.lay_out(nodes, timeline.gpu_rows([node.pk for node in nodes]), tall=tall)
        self.height = sum(lane.height for lane in self.lanes.values())
        self.labels = mark_safe("".join(map(grid.label, self.lanes.values())))
        self.lines = mark_safe("".join(map(grid.lines, self.lanes.values())))
        self.strips = [strip] if (strip := strips.carbon(pool, window)) else []

        ids, period = set(self.lanes), (window.start, window.end)
        held, self.lacks_tasks = timeline.held(ids, *period)
        if capabilities(pool).has_own_scheduler:
            outside = outside_work.entries({pk: lane.gpus for pk, lane in self.lanes.items()}, held, *period)
            held, self.lacks_tasks = outside.entries + held, self.lacks_tasks or outside.lacks_tasks
        drawable, rest = lanes.split_drawable(timeline.requested(pool.pk, ids, *period, closed=closed), held)
        self.bars = self._in_lanes([*held, *drawable])
        unplaced = {
            Phrase("Competing requests"): [each for each in rest if each.state in UNDECIDED],
            Phrase("Closed requests"): [each for each in rest if each.state not in UNDECIDED],
        }
        self.overflow_rows = [
            self._overflow_row(title, entries) for title, entries in unplaced.items() if entries
        ]

    def _in_lanes(self, entries: list[Entry]) -> SafeString:
        """In reading order, except that tasks come after the reservations that they are painted on."""
        stacked = bands.stack(entries)
        placed = [(entry, self._rows(entry, stacked)) for entry in entries]
        placed.sort(key=lambda pair: _reading_order(*pair))
        hosts = {entry.host for entry in entries}
        boxes_of_hosts: dict[int, list[Extent]] = defaultdict(list)
        drawn = []
        for entry, rows in placed:
            if entry.host:
                rows = [(bands.in_reservation(row, boxes_of_hosts[entry.host]), band) for row, band in rows]
            boxes = [band.of(row) if band else row for row, band in rows]
            if has_tasks := entry.kind is Kind.RESERVATION and entry.id in hosts:
                boxes_of_hosts[entry.id] += boxes
            drawn.append(self._painter.draw(entry, boxes, has_tasks=has_tasks))
        return mark_safe("".join(drawn))

    def _rows(self, entry: Entry, stacked: Mapping[Placement, Band]) -> Rows:
        rows = [
            (extent, stacked.get(placement))
            for placement in entry.placements
            for extent in self.lanes[placement.node].extents(placement.devices)
        ]
        # An entry without GPUs, on a node that has some, is a thin line along the top of the lane.
        return rows or [((self.lanes[each.node].y, bands.THINNEST_PX), None) for each in entry.placements]

    def _overflow_row(self, title: str, entries: list[Entry]) -> OverflowRow:
        rows = lanes.pack_rows(entries)
        drawn = [
            self._painter.draw(entry, [(PADDING_PX + index * OVERFLOW_ROW_PX, OVERFLOW_ROW_PX)])
            for index, row in enumerate(rows)
            for entry in row
        ]
        height = len(rows) * OVERFLOW_ROW_PX + 2 * PADDING_PX
        return OverflowRow(title, height, len(entries) - len(drawn), mark_safe("".join(drawn)))


def _reading_order(entry: Entry, rows: Rows) -> tuple[bool, int, datetime]:
    return entry.host is not None, min(top for (top, _), _ in rows), entry.start
