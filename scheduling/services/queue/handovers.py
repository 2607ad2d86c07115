"""Passing tasks on to a cluster's own queue. They stay pending, and hold nothing, until it starts them."""

import math

from hardware.models import Pool
from scheduling.backends import registry
from scheduling.core import events, ledger
from scheduling.engine.messages import Message
from scheduling.engine.queue import Cycle, PendingTask, Requirements, Role, Snapshot, Start, handovers
from scheduling.models import EventKind, Handover, Task
from scheduling.services.queue.starts import batches, still_valid
from scheduling.services.tasks import transitions


def count_waiting(cycle: Cycle) -> None:
    """Charge the tasks in clusters' queues to their groups and owners. Call it before the cycle decides."""
    if not any(node.is_delegated for node in cycle.fleet.nodes):
        return
    rows = Handover.objects.filter(task__is_handed_over=True).order_by()
    columns = ("task", "task__group", "task__gpus", "limit_s", "task__owner", "task__reservation", "pool")
    for pk, group, gpus, limit_s, owner, reservation, pool in rows.values_list(*columns):
        task = PendingTask(pk, group, 0, limit_s, (Role(1, gpus),), Requirements(()), reservation=reservation)
        handovers.charge(cycle, task, (owner, reservation or pool))


def hand_over(cycle: Cycle, version: int) -> list[Start]:
    """Record a decided cycle's handovers. Returns its other starts, which are ours to make."""
    ours, theirs = handovers.divide(cycle)
    for batch in batches(theirs):
        with ledger.locked():
            _record(still_valid(batch, cycle.snapshot, version), cycle.snapshot)
    return ours


def _record(starts: list[Start], snapshot: Snapshot) -> None:
    fleet, ids = snapshot.fleet, [start.task for start in starts]
    pools = {start.task: fleet.nodes[fleet.index_of[start.assignments[0].node]].pool for start in starts}
    setups = {pool.pk: registry.setup_of(pool) for pool in Pool.objects.filter(pk__in=set(pools.values()))}
    tasks, rows, said = Task.objects.in_bulk(ids), [], []
    for start in starts:
        task, setup = tasks[start.task], setups[pools[start.task]]
        limit_s = task.limit_s
        if task.resumable:  # it runs in pieces
            limit_s = math.ceil(min(start.end - snapshot.now, setup.max_limit_s or math.inf))
        rows.append(Handover(task=task, pool_id=pools[task.pk], limit_s=limit_s, created_at=ledger.now()))
        said.append(events.draft(EventKind.TASK_HANDED_OVER, task, Message("handed_over", to=setup.cluster)))
    Handover.objects.filter(task__in=ids).delete()  # of an earlier run, whose job is then cancelled
    Handover.objects.bulk_create(rows)
    transitions.hand_over(Task.objects.filter(pk__in=ids), Message("job_not_submitted"))
    events.record_all(said)
