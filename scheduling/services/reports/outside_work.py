"""Other people's jobs and reservations in a cluster with a scheduler of its own, for drawing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from scheduling.engine.fleet import Kind
from scheduling.engine.resources import Devices, devices_of, indices_of
from scheduling.models import ExternalWorkload, OutsideJob
from scheduling.services.reports.calendars import MAX_TASK_HOLDS, Entry, GpuRow, Held

STATE = "outside"
COLUMNS = ("node", "name", "login", "gpus", "start", "end", "reservation")


def entries(
    boards: Mapping[int, list[GpuRow]], held: Sequence[Entry], start: datetime, end: datetime
) -> Held:
    """A cluster does not say which GPUs a job has, so each is drawn on some that nothing else is drawn on."""
    overlapping = {"node__in": list(boards), "start__lt": end, "end__gt": start}
    rows = list(
        ExternalWorkload.objects.filter(**overlapping)
        .order_by("-gpus")
        .values_list(*COLUMNS)[:MAX_TASK_HOLDS]
    )
    ended = OutsideJob.objects.filter(**overlapping).order_by("-end").values_list(*COLUMNS)
    rows += ended[: MAX_TASK_HOLDS - len(rows)]
    drawn: dict[int, list[tuple[Entry, Devices]]] = defaultdict(list)
    for entry in held:
        for node, devices in entry.parts:
            drawn[node].append((entry, devices))
    found = []
    for node, name, login, gpus, since, until, host in sorted(rows, key=lambda row: (row[4], row[1])):
        indices = [board.number for board in boards[node]]
        if login is None:  # a reservation, which closes the whole node
            found.append(
                Entry(
                    Kind.MAINTENANCE,
                    0,
                    STATE,
                    name,
                    "",
                    len(indices),
                    since,
                    until,
                    parts=[(node, devices_of(indices))],
                )
            )
            continue
        entry = Entry(Kind.TASK, 0, STATE, name, login, gpus, since, until, host)
        entry.parts = [(node, devices_of(_emptiest(indices, entry, drawn[node])[:gpus]))]
        drawn[node].append((entry, entry.parts[0][1]))
        found.append(entry)
    return Held(found, len(rows) == MAX_TASK_HOLDS)


def _emptiest(indices: list[int], entry: Entry, drawn: list[tuple[Entry, Devices]]) -> list[int]:
    """Highest first, since our own tasks fill a node from 0."""
    beside = (
        each
        for other, each in drawn
        if other.kind is Kind.TASK and other.start < entry.end and entry.start < other.end
    )
    taken = {index for devices in beside for index in indices_of(devices)}
    return sorted(indices, key=lambda index: (index in taken, -index))
