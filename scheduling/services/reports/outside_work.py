"""Other people's jobs and reservations in a cluster with a scheduler of its own, for drawing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from scheduling.engine.fleet import Kind
from scheduling.engine.resources import Devices, devices_of, indices_of
from scheduling.models import ExternalWorkload, OutsideJob
from scheduling.services.reports.timeline import MAX_TASK_ALLOCATIONS, Entry, GpuRow, Held, Placement

STATE = "outside"
COLUMNS = ("start", "name", "node", "login", "gpus", "end", "reservation")


def entries(
    gpu_rows: Mapping[int, Sequence[GpuRow]], ours: Sequence[Entry], start: datetime, end: datetime
) -> Held:
    """A cluster does not say which GPUs a job has, so each is drawn on some that no other task is on."""
    overlapping = {"node__in": list(gpu_rows), "start__lt": end, "end__gt": start}
    present = ExternalWorkload.objects.filter(**overlapping).order_by("-gpus")
    ended = OutsideJob.objects.filter(**overlapping).order_by("-end")
    rows = list(present.values_list(*COLUMNS)[:MAX_TASK_ALLOCATIONS])
    rows += ended.values_list(*COLUMNS)[: MAX_TASK_ALLOCATIONS - len(rows)]
    tasks: dict[int, list[tuple[Entry, Devices]]] = defaultdict(list)  # by node
    for entry in ours:
        for placement in entry.placements if entry.kind is Kind.TASK else ():
            tasks[placement.node].append((entry, placement.devices))
    found = []
    for since, name, node, login, gpus, until, host in sorted(rows, key=lambda row: row[:2]):
        indices = [row.number for row in gpu_rows[node]]
        if login is None:  # a reservation, which closes the whole node
            entry = Entry(Kind.MAINTENANCE, 0, STATE, name, "", len(indices), since, until)
            devices = devices_of(indices)
        else:
            entry = Entry(Kind.TASK, 0, STATE, name, login, gpus, since, until, host)
            devices = devices_of(_free_first(indices, entry, tasks[node])[:gpus])
            tasks[node].append((entry, devices))
        entry.placements = [Placement(node, devices)]
        found.append(entry)
    return Held(found, len(rows) == MAX_TASK_ALLOCATIONS)


def _free_first(indices: list[int], entry: Entry, tasks: list[tuple[Entry, Devices]]) -> list[int]:
    """Among equals the highest comes first, since our own tasks fill a node from 0."""
    taken = {index for other, devices in tasks if other.overlaps(entry) for index in indices_of(devices)}
    return sorted(indices, key=lambda index: (index in taken, -index))
