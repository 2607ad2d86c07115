"""The result of a replay: who had which GPUs, and when."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from hardware.tables import write_csv
from scheduling.engine.parts import WHOLE, from_parts
from scheduling.engine.resources import Devices, count, indices_of


class Placement(NamedTuple):
    """One replica of a task, or one node of a booking."""

    name: str
    node: str
    devices: Devices
    start: float
    end: float
    expected_start: float | None = None  # what a task's owner was told on submitting it
    share: int = WHOLE  # of each of the devices

    @property
    def gpus(self) -> float:
        return from_parts(count(self.devices) * self.share)


def placements_csv(placements: Iterable[Placement]) -> str:
    rows = (
        (name, node, " ".join(map(str, indices_of(devices))), _iso(start), _iso(end), _iso(expected))
        for name, node, devices, start, end, expected, _ in placements
    )
    # Programs read this file, and most of them would take a byte-order mark for part of the first header.
    return write_csv(("name", "node", "gpus", "start", "end", "expected_start"), rows).removeprefix("\ufeff")


def _iso(seconds: float | None) -> str:
    return "" if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
