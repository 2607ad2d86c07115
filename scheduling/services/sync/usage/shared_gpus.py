"""Whose each process on a shared GPU is, so that nobody answers for a neighbour's use."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hardware.importers.reporter import Owner, Sample
from hardware.models import Node
from scheduling.engine.parts import WHOLE
from scheduling.models import Allocation, ExternalWorkload, GpuReading
from scheduling.services.sync.usage.owners import ANONYMOUS


class Process(NamedTuple):
    """An entry of `GpuReading.holders`. It has neither id if it is not known to be any holder's."""

    reservation: int | None
    task: int | None
    pid: int | None
    memory_mib: int


def processes(reading: GpuReading) -> list[Process]:
    return [Process(*each) for each in reading.holders or ()]


def attribute(
    node: Node, readings: Sequence[GpuReading], samples: Mapping[int, Sample], held: Sequence[Allocation]
) -> None:
    """Set `holders` of the unsaved readings. Call it once the node's outside work is recorded."""
    shared = {index for each in held if each.share < WHOLE for index in each.gpu_indices}
    if not (busy := [each for each in readings if each.index in shared and samples[each.index].owners]):
        return
    tasks = {each.replica.handle: each.task for each in held if each.task and hasattr(each, "replica")}
    booked = node.workloads.filter(verdict=ExternalWorkload.Verdict.USE, knows_devices=True)
    teams = {(row.gpu_indices[0], row.login, row.pid): row.reservation_id for row in booked}

    def holder(index: int, owner: Owner) -> tuple[int | None, int | None]:
        if owner.replica and (task := tasks.get(owner.replica)):
            return task.reservation_id, task.pk
        # Only an agent tells a task's processes from the rest, and it gives each one's pid.
        may_be_a_tasks = not owner.pid and any(each.task and index in each.gpu_indices for each in held)
        is_unknown = may_be_a_tasks or owner.account in ANONYMOUS
        return None if is_unknown else teams.get((index, owner.account, owner.pid)), None

    for reading in busy:
        used = samples[reading.index].memory_mib.items()
        reading.holders = [[*holder(reading.index, owner), owner.pid, mib] for owner, mib in used]
