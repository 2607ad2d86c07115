"""Which allocations no longer fit, once nodes have changed. Nothing here writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from hardware import mig
from hardware.models import Node
from hardware.taints import Effect, untolerated
from scheduling.core import snapshots
from scheduling.engine import fleet, resources
from scheduling.engine.fleet import Kind
from scheduling.engine.resources import Assignment, Devices, devices_of
from scheduling.models import Allocation, Reservation, ReservationState, Task
from scheduling.models.reservation import least_gpu_memory_gib

USABLE = (Node.State.IN_SERVICE, Node.State.DRAINING)


@dataclass(frozen=True)
class Loss:
    row: Allocation
    at: datetime
    left: Assignment | None = None  # what a running reservation can keep of this node
    back_at: datetime | None = None  # when a running reservation has the node again

    @property
    def work(self) -> Reservation | Task:
        return _work_of(self.row)


def _work_of(row: Allocation) -> Reservation | Task:
    work = row.reservation or row.task
    assert work is not None
    return work


def nodes_with_work() -> set[int]:
    live = Allocation.objects.overlapping(timezone.now()).exclude(kind=Kind.MAINTENANCE)
    return set(live.order_by().values_list("node", flat=True).distinct())


def snapshot(node_ids: Iterable[int]) -> dict[int, fleet.Node]:
    ids = list(node_ids)
    return {node.id: node for node in snapshots.nodes(Node.objects.filter(id__in=ids))} if ids else {}


def reduced(before: Mapping[int, fleet.Node]) -> set[int]:
    """The nodes that now lack something that they offered. The work on the others need not be read."""
    return {pk for pk, node in snapshot(before).items() if not _offers_as_much(node, before[pk])}


def _offers_as_much(node: fleet.Node, was: fleet.Node) -> bool:
    amounts = ((node.cpus, was.cpus), (node.memory_gib, was.memory_gib))
    return (
        (node.pool, node.projects) == (was.pool, was.projects)
        and (node.gpus == was.gpus or all(gpu in node.gpus for gpu in was.gpus))
        and all(has is None or (had is not None and has >= had) for has, had in amounts)
        and all(taint in was.taints for taint in node.taints if taint.effect is Effect.NO_EXECUTE)
    )


def work_on(nodes: Iterable[int], start: datetime, end: datetime | None = None) -> list[Allocation]:
    """The allocations of reservations and tasks, by priority: those that have started, then the oldest."""
    rows = (
        Allocation.objects.filter(node__in=list(nodes)).overlapping(start, end).exclude(kind=Kind.MAINTENANCE)
    )
    related = rows.select_related("node", "reservation__project", "task__project")
    return sorted(related, key=lambda row: (_has_not_started(row), row.reservation_id or 0, row.pk))


def _has_not_started(row: Allocation) -> bool:
    return row.reservation is not None and row.reservation.state == ReservationState.APPROVED


def after_changes(node_ids: Iterable[int], now: datetime) -> Iterator[Loss]:
    by_parent: dict[tuple[int, int | None], list[Allocation]] = defaultdict(list)
    for row in work_on(node_ids, now):
        by_parent[row.node_id, row.parent_id].append(row)
    for node in snapshots.nodes(Node.objects.filter(id__in={node for node, _ in by_parent})):
        whole = devices_of(gpu.index for gpu in node.gpus)
        top = _divide(by_parent[node.id, None], node, whole, node.cpus, node.memory_gib, now)
        for row, left in top:
            if left != snapshots.assignment(row):
                yield Loss(row, now, left)
            parent = left or Assignment(node.id, 0)
            inside = by_parent.get((node.id, row.pk), [])
            for child, rest in _divide(
                inside, node, parent.devices, parent.cpus or None, parent.memory_gib or None, now
            ):
                if rest is None or left is None:
                    yield Loss(child, now)


def _divide(
    rows: list[Allocation],
    node: fleet.Node,
    gpus: int,
    cpus: int | None,
    memory_gib: int | None,
    now: datetime,
) -> Iterator[tuple[Allocation, Assignment | None]]:
    """What each row keeps, in order of priority. Only a running reservation may keep less than it had."""
    kept: list[tuple[Allocation, Assignment]] = []
    for row in rows:
        rivals = [(other, its) for other, its in kept if other.start < row.end and row.start < other.end]
        moments = {max(each.start, row.start, now) for each, _ in rivals}
        busy = [[its for each, its in rivals if each.start <= at < each.end] for at in moments]
        left = Assignment(
            node.id,
            resources.common(resources.common(row.gpu_mask, gpus), _divided_as_before(row, node)),
            _at_most(row.cpus, cpus, [sum(its.cpus for its in held) for held in busy]),
            _at_most(row.memory_gib, memory_gib, [sum(its.memory_gib for its in held) for held in busy]),
            row.share,
        )
        can_shrink = row.reservation is not None and not _has_not_started(row)
        had_and_has = ((row.gpu_mask, left.devices), (row.cpus, left.cpus), (row.memory_gib, left.memory_gib))
        enough = all(has == had or (has and can_shrink) for had, has in had_and_has)
        if enough and _still_suits(row, node):
            kept.append((row, left))
            yield row, left
        else:
            yield row, None


def _at_most(held: int, capacity: int | None, uses: list[int]) -> int:
    return held if capacity is None else max(0, min(held, capacity - max(uses, default=0)))


def _still_suits(row: Allocation, node: fleet.Node) -> bool:
    work = _work_of(row)
    evicting = [taint for taint in node.taints if taint.effect is Effect.NO_EXECUTE]
    return (
        row.node.state in USABLE
        and row.pool_id == node.pool
        and not untolerated(evicting, snapshots.tolerations(work.tolerations))
        and (node.projects is None or work.project_id in node.projects)
        and (not _has_not_started(row) or _gpus_are_as_approved(row, node))
    )


def _divided_as_before(row: Allocation, node: fleet.Node) -> Devices:
    """After a repartition, an index may stand for a board in place of a slice, or for another slice."""
    work = _work_of(row)
    profile = work.mig_profile if isinstance(work, Task) else mig.profile_of(work.given_model)
    return devices_of(gpu.index for gpu in node.gpus if gpu.mig_profile == profile and gpu.parts >= row.share)


def _gpus_are_as_approved(row: Allocation, node: fleet.Node) -> bool:
    reservation = row.reservation
    assert reservation is not None
    least_gib = least_gpu_memory_gib(reservation.gpu_memory_gib, reservation.given_memory_gib)
    return all(
        gpu.model == (reservation.given_model or gpu.model)
        # A GPU whose memory is no longer recorded has not shrunk.
        and (gpu.memory_gib >= least_gib if gpu.memory_gib else not reservation.gpu_memory_gib)
        for gpu in node.gpus
        if resources.includes(row.gpu_mask, gpu.index)
    )
