"""Where things go from top to bottom, in pixels: a lane for each node, and a row in it for each GPU."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from hardware.models import Node
from scheduling.engine.resources import Devices, common, devices_of, includes
from scheduling.models import ReservationState
from scheduling.services.reports.calendars import Entry, GpuRow

PREFERRED_HEIGHT_PX = 480
THINNEST_ROW_PX, RULED_ROW_PX, LABELLED_ROW_PX, THICKEST_ROW_PX = 4, 10, 18, 40
MIN_LANE_PX = 20  # room for the node's name
PADDING_PX = 2
OVERFLOW_ROW_PX, MAX_OVERFLOW_ROWS = 24, 4


@dataclass(frozen=True, slots=True)
class Lane:
    node: Node
    boards: Sequence[GpuRow]  # a node without GPUs has one row
    y: int
    row_px: int

    @property
    def top(self) -> int:
        return self.y + PADDING_PX

    @property
    def height(self) -> int:
        return max(len(self.boards), 1) * self.row_px + 2 * PADDING_PX

    @property
    def model(self) -> str:
        """Empty if it has several, or none."""
        models = {board.model for board in self.boards}
        return models.pop() if len(models) == 1 else ""

    def rows(self) -> list[tuple[int, int]]:
        """The top and the GPU's index for each row, if rows are tall enough to be told apart."""
        if self.row_px < RULED_ROW_PX:
            return []
        return [(self.top + row * self.row_px, board.number) for row, board in enumerate(self.boards)]

    def runs(self, devices: Devices) -> Iterator[tuple[int, int]]:
        """The top and height of each run of neighbouring GPUs among these."""
        first = None
        for row, is_in in enumerate([*(includes(devices, board.number) for board in self.boards), False]):
            if is_in and first is None:
                first = row
            elif not is_in and first is not None:
                yield self.top + first * self.row_px, (row - first) * self.row_px
                first = None
        if not self.boards:
            yield self.top, self.row_px

    def unusable(self) -> list[tuple[int, int]]:
        if self.node.state != Node.State.IN_SERVICE:
            return [(self.y, self.height)]
        broken = devices_of(board.number for board in self.boards if not board.in_service)
        return list(self.runs(broken)) if broken else []


def lay_out(nodes: Sequence[Node], boards: Mapping[int, list[GpuRow]], *, tall: bool) -> dict[int, Lane]:
    """Rows get thinner as there are more of them, but every node keeps room for its name."""
    rows = [max(len(boards[node.pk]), 1) for node in nodes]
    thinnest = LABELLED_ROW_PX if tall else THINNEST_ROW_PX
    row_px = min(max(PREFERRED_HEIGHT_PX // max(sum(rows), 1), thinnest), THICKEST_ROW_PX)
    lanes, y = {}, 0
    for node, count in zip(nodes, rows, strict=True):
        lanes[node.pk] = Lane(node, boards[node.pk], y, max(row_px, -(-MIN_LANE_PX // count)))
        y += lanes[node.pk].height
    return lanes


def split_drawable(requests: Iterable[Entry], held: Iterable[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The pending requests that can be drawn on their GPUs without hiding anything, and the rest."""
    taken = defaultdict(list)

    def take(entry: Entry) -> None:
        for position, (node, devices) in enumerate(entry.parts):
            taken[node].append((devices, entry.shares.get(position, 1), entry))

    for entry in held:
        if not entry.is_inside:
            take(entry)
    drawable, rest = [], []
    for request in requests:
        beneath = (
            share
            for node, devices in request.parts
            for theirs, share, other in taken[node]
            if (common(devices, theirs) or not devices)
            and other.start < request.end
            and other.end > request.start
        )
        hides = any(total > 1 for total in accumulate(beneath, initial=request.shares.get(0, 1)))
        if hides or not request.parts or request.state != ReservationState.PENDING:
            rest.append(request)
            continue
        drawable.append(request)
        take(request)
    return drawable, rest


def pack_rows(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Pack entries into a few rows without overlaps. Those that do not fit are left out."""
    rows: list[list[Entry]] = []
    for entry in sorted(entries, key=lambda entry: entry.start):
        if row := next((row for row in rows if row[-1].end <= entry.start), None):
            row.append(entry)
        elif len(rows) < MAX_OVERFLOW_ROWS:
            rows.append([entry])
    return rows
