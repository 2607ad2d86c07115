"""GPUs against time, for the nodes of one pool."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe
from lucide.templatetags.lucide import lucide

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.backends.registry import capabilities
from scheduling.engine.fleet import Kind
from scheduling.models.reservation import UNDECIDED
from scheduling.services.reports import calendars, outside_work
from scheduling.services.reports.calendars import Entry
from tide.common.tones import STATE_ICONS
from tide.pages.timeline import bands, bars, grid, lanes, strips
from tide.pages.timeline.bands import Band
from tide.pages.timeline.window import VIEWS, Window

NOW_FLAG_PCT = 5  # nearer labels would lie under it
ICONS = STATE_ICONS | {"task": "square-terminal", outside_work.STATE: "lock"}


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
        self.icons = mark_safe(
            "".join(lucide(icon, size=12, id=f"bar-{name}") for name, icon in ICONS.items())
        )
        self.days, self.hours, self.now_at = window.days(), window.hours(), window.at(self.now)
        flag_at = self.now_at if window.start < self.now < window.end else -NOW_FLAG_PCT
        self.hour_labels = [(x, label) for x, label in self.hours if abs(x - flag_at) >= NOW_FLAG_PCT]
        self.lanes = lanes.lay_out(nodes, calendars.boards([node.pk for node in nodes]), tall=tall)
        self.height = sum(lane.height for lane in self.lanes.values())
        self.labels = mark_safe("".join(map(grid.label, self.lanes.values())))
        self.lines = mark_safe("".join(map(grid.lines, self.lanes.values())))
        self.strips = [strip] if (strip := strips.carbon(pool, window)) else []

        ids, period = set(self.lanes), (window.start, window.end)
        held, self.lacks_tasks = calendars.held(ids, *period)
        if capabilities(pool).has_own_scheduler:
            boards = {pk: list(lane.boards) for pk, lane in self.lanes.items()}
            outside = outside_work.entries(boards, held, *period)
            held, self.lacks_tasks = outside.entries + held, self.lacks_tasks or outside.lacks_tasks
        drawable, rest = lanes.split_drawable(calendars.wanted(pool.pk, ids, *period, closed=closed), held)
        self.bars = self._in_lanes([*held, *drawable])
        unplaced = {
            Phrase("Competing requests"): [each for each in rest if each.state in UNDECIDED],
            Phrase("Closed requests"): [each for each in rest if each.state not in UNDECIDED],
        }
        self.overflow_rows = [
            self._overflow_row(title, entries) for title, entries in unplaced.items() if entries
        ]

    def _in_lanes(self, entries: list[Entry]) -> SafeString:
        """In reading order, except that a task comes after the reservation that it is painted on."""
        stacked = bands.stack(entries)
        placed = [(self._runs(entry, stacked), entry) for entry in entries]
        placed.sort(key=lambda pair: (pair[1].is_inside, min(run for run, _ in pair[0])[0], pair[1].start))
        hosts = {entry.host for entry in entries}
        rooms: dict[int | None, list[bars.Run]] = defaultdict(list)
        drawn = []
        for rows, entry in placed:
            if entry.is_inside:
                rows = [(_inside(run, rooms[entry.host]), band) for run, band in rows]
            runs = [band.of(run) if band else run for run, band in rows]
            if has_tasks := entry.kind is Kind.RESERVATION and entry.id in hosts:
                rooms[entry.id] += runs
            drawn.append(bars.draw(entry, runs, self.window, has_tasks=has_tasks))
        return mark_safe("".join(drawn))

    def _runs(
        self, entry: Entry, stacked: Mapping[tuple[int, int], Band]
    ) -> list[tuple[bars.Run, Band | None]]:
        """The rows of its GPUs, each with its band if it has only part of the GPU."""
        runs = [
            (run, stacked.get((id(entry), position)))
            for position, (node, devices) in enumerate(entry.parts)
            for run in self.lanes[node].runs(devices)
        ]
        # Without GPUs on a node that has some, it is a thin line along the top of the lane.
        return runs or [((self.lanes[node].y, 3), None) for node, _ in entry.parts]

    def _overflow_row(self, title: str, entries: list[Entry]) -> OverflowRow:
        rows = lanes.pack_rows(entries)
        drawn = [
            bars.draw(
                entry,
                [(lanes.PADDING_PX + index * lanes.OVERFLOW_ROW_PX, lanes.OVERFLOW_ROW_PX)],
                self.window,
            )
            for index, row in enumerate(rows)
            for entry in row
        ]
        height = len(rows) * lanes.OVERFLOW_ROW_PX + 2 * lanes.PADDING_PX
        return OverflowRow(title, height, len(entries) - len(drawn), mark_safe("".join(drawn)))


def _inside(run: bars.Run, hosts: Sequence[bars.Run]) -> bars.Run:
    """A reservation of part of a GPU is thinner than its task's row."""
    top, height = run
    host = next(((y, size) for y, size in hosts if y < top + height and top < y + size), run)
    return bars.inside(host if host[1] < height else run, host)
