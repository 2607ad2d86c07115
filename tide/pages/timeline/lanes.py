"""Where things go from top to bottom, in pixels: a lane for each node, and a row in it for each GPU."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hardware.models import Node
from scheduling.engine.resources import Devices, common, devices_of, includes
from scheduling.models import ReservationState
from scheduling.services.reports.timeline import Entry, GpuRow, Placement

PREFERRED_HEIGHT_PX = 480
THINNEST_ROW_PX, RULED_ROW_PX, LABELLED_ROW_PX, THICKEST_ROW_PX = 4, 10, 18, 40
MIN_LANE_PX = 20  # room for the node's name
PADDING_PX = 2
MAX_OVERFLOW_ROWS = 4

Extent = tuple[int, int]  # a top and a height


@dataclass(frozen=True, slots=True)
class Lane:
    node: Node
    gpus: Sequence[GpuRow]  # with none, the lane still has one row
    y: int
    row_px: int

    @property
    def top(self) -> int:
        return self.y + PADDING_PX

    @property
    def height(self) -> int:
        return max(len(self.gpus), 1) * self.row_px + 2 * PADDING_PX

    @property
    def model(self) -> str:
        """Empty if the node has several models, or none."""
        models = {gpu.model for gpu in self.gpus}
        return models.pop() if len(models) == 1 else ""

    def rows(self) -> list[tuple[int, int]]:
        """The top and the GPU's index for each row, if rows are tall enough to be told apart."""
        if self.row_px < RULED_ROW_PX:
            return []
        return [(self.top + row * self.row_px, gpu.number) for row, gpu in enumerate(self.gpus)]

    def extents(self, devices: Devices) -> Iterator[Extent]:
        """One for each run of neighbouring rows among these GPUs."""
        first = None
        for row, is_in in enumerate([*(includes(devices, gpu.number) for gpu in self.gpus), False]):
            if is_in and first is None:
                first = row
            elif not is_in and first is not None:
                yield self.top + first * self.row_px, (row - first) * self.row_px
                first = None
        if not self.gpus:
            yield self.top, self.row_px

    def unusable(self) -> list[Extent]:
        if self.node.state != Node.State.IN_SERVICE:
            return [(self.y, self.height)]
        broken = devices_of(gpu.number for gpu in self.gpus if not gpu.in_service)
        return list(self.extents(broken)) if broken else []


def lay_out(nodes: Sequence[Node], gpus: Mapping[int, list[GpuRow]], *, tall: bool) -> dict[int, Lane]:
    """Rows get thinner as there are more of them, but every node keeps room for its name."""
    rows = [max(len(gpus[node.pk]), 1) for node in nodes]
    thinnest = LABELLED_ROW_PX if tall else THINNEST_ROW_PX
    row_px = min(max(PREFERRED_HEIGHT_PX // max(sum(rows), 1), thinnest), THICKEST_ROW_PX)
    lanes, y = {}, 0
    for node, count in zip(nodes, rows, strict=True):
        lanes[node.pk] = Lane(node, gpus[node.pk], y, max(row_px, -(-MIN_LANE_PX // count)))
        y += lanes[node.pk].height
    return lanes


def split_drawable(requests: Iterable[Entry], held: Iterable[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The pending requests that can be drawn on their GPUs without hiding anything, and the rest."""
    taken: dict[int, list[tuple[Entry, Placement]]] = defaultdict(list)  # by node

    def take(entry: Entry) -> None:
        for placement in entry.placements:
            taken[placement.node].append((entry, placement))

    def has_room(request: Entry, wanted: Placement) -> bool:
        beneath = (
            theirs.share
            for other, theirs in taken[wanted.node]
            if other.overlaps(request) and (common(wanted.devices, theirs.devices) or not wanted.devices)
        )
        return sum(beneath, wanted.share) <= 1

    for entry in held:
        if not entry.host:
            take(entry)
    drawable, rest = [], []
    for request in requests:
        is_placed = request.state == ReservationState.PENDING and request.placements
        if is_placed and all(has_room(request, each) for each in request.placements):
            drawable.append(request)
            take(request)
        else:
            rest.append(request)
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
