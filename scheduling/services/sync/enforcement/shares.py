"""Who has more of a shared GPU's memory than their part of it, by a node's latest reading."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from hardware.models import Node
from scheduling.backends.environment import shared_memory_gib
from scheduling.engine.parts import WHOLE
from scheduling.models import Allocation, ExternalWorkload, GpuReading, Task, TaskState
from scheduling.models.external import FRESH_FOR
from scheduling.services.sync.usage import shared_gpus
from scheduling.services.sync.usage.owners import is_on_team


class Excess(NamedTuple):
    work: Task | ExternalWorkload
    login: str
    gpu: int
    used_gib: float
    share_gib: float
    has_neighbours: bool
    read_at: datetime


def excesses(node: Node, now: datetime) -> list[Excess]:
    """MIG slices are left out, since the hardware keeps work to them."""
    fresh = GpuReading.objects.filter(report=node.pk, report__at__gte=now - FRESH_FOR, holders__isnull=False)
    readings = fresh.exclude(index__in=node.gpus.exclude(board=None).values("index")).select_related("report")
    if not readings:
        return []
    rows = node.allocations.at(now).filter(gpus__gt=0, maintenance=None).select_related("task", "replica")
    held = list(rows.prefetch_related("node__gpus", "reservation__project__members"))
    work = list(node.workloads.filter(verdict=ExternalWorkload.Verdict.USE).exclude(pid=None))
    return [
        excess
        for reading in readings
        for excess in _on_gpu(reading, [each for each in held if reading.index in each.gpu_indices], work)
    ]


def _on_gpu(
    reading: GpuReading, held: Sequence[Allocation], work: Sequence[ExternalWorkload]
) -> Iterator[Excess]:
    index, at, processes = reading.index, reading.report.at, shared_gpus.processes(reading)
    total_gib = (reading.memory_total_mib or 0) / 1024
    shares = {each: shared_memory_gib(each) or total_gib * each.share / WHOLE for each in held}
    if not all(shares.values()):
        return
    in_tasks = Counter[int | None]()
    for process in processes:
        in_tasks[process.task] += process.memory_mib
    tasks = {each.task: each for each in held if each.task}
    in_reservations = Counter[int | None]()
    for task, one in tasks.items():
        own = [each for each in held if each.task == task]  # several of its replicas may share the GPU
        used_gib, share_gib = in_tasks[task.pk] / 1024, sum(map(shares.__getitem__, own))
        # Its excess counts against the task alone, and not against its reservation too.
        in_reservations[task.reservation_id] += int(1024 * min(used_gib, share_gib))
        if used_gib > share_gib and one.share < WHOLE and task.state == TaskState.RUNNING:
            others = any(each not in own and each.pk != one.parent_id for each in held)
            yield Excess(task, one.replica.account, index, used_gib, share_gib, others, at)

    # Someone who logs in may use all their teams' parts together. An excess is put on their largest process.
    by_hand = {each.pid: each for each in processes if each.reservation and not each.task}
    for process in by_hand.values():
        in_reservations[process.reservation] += process.memory_mib
    rows = [row for row in work if row.gpu_indices == [index] and row.pid in by_hand]
    answered: set[int | None] = set()
    for row in sorted(rows, key=lambda row: by_hand[row.pid].memory_mib, reverse=True):
        own = [each for each in held if is_on_team(row, each.reservation)]
        if row.reservation_id in answered or not 0 < sum(each.share for each in own) < WHOLE:
            continue
        answered.update(each.reservation_id for each in own)
        used_gib = sum(in_reservations[each.reservation_id] for each in own) / 1024
        if used_gib > (share_gib := sum(map(shares.__getitem__, own))):
            others = any(each not in own and each.parent_id is None for each in held)
            yield Excess(row, row.login or "", index, used_gib, share_gib, others, at)
