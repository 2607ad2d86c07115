"""The part of a snapshot that the queue and the carbon preview share."""

from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from hardware.models import Node, Pool
from scheduling.backends import registry
from scheduling.core import external, snapshots
from scheduling.core.snapshots import resumables
from scheduling.core.snapshots.tasks import pending_tasks
from scheduling.engine import queue
from scheduling.models import Allocation, Task
from scheduling.services.tasks import accounts


def tasks_and_nodes(now: datetime, until: datetime | None = None) -> queue.Snapshot:
    """A snapshot without groups or blocked GPUs.

    With `until` it is an outline: enough to see what is free before then, and whether urgent tasks fit now.
    """
    pending = as_waiting(Task.objects.queued(), in_outline=until is not None)
    if until:
        urgent_s = max(
            (task.limit_s for task in pending if task.priority is queue.Priority.URGENT), default=0
        )
        until = max(until, now + timedelta(seconds=urgent_s))
    fleet = task_fleet()
    delegated = {node.pool for node in fleet.nodes if node.is_delegated}
    # A cluster may have thousands of other people's jobs, which matter only to tasks that could go there.
    wanted = delegated and delegated & {pool for task in pending for pool in task.requirements.pools}
    outside = external.scheduled(Q(node__pool__in=delegated)) if delegated and (wanted or until) else []
    return queue.Snapshot(
        now=now.timestamp(),
        fleet=fleet,
        allocations=snapshots.allocations(Allocation.objects.overlapping(now, until)) + outside,
        pending=pending,
        groups={},
    )


def as_waiting(tasks: QuerySet[Task], *, in_outline: bool = False) -> list[queue.PendingTask]:
    """With all that limits where and for how long each may run next."""
    pending = pending_tasks(tasks, in_outline=in_outline)
    accounts.confine(pending, tasks)
    resumables.to_next_runs(pending, tasks)
    return pending


def task_fleet() -> queue.Fleet:
    """A draining node, or one in a closed pool, still runs the tasks of a reservation that holds it."""
    setups = registry.setups()
    rows = Node.objects.filter(state__in=(Node.State.IN_SERVICE, Node.State.DRAINING))
    rows = rows.filter(pool__backend__in=registry.backends_with(runs_tasks=True))
    rows = rows.exclude(pool__in=list(registry.halted_pools(setups)))
    rows = rows.exclude(pk__in=[node.id for each in registry.halted_nodes(setups).values() for node in each])
    closed = rows.filter(Q(state=Node.State.DRAINING) | Q(pool__status=Pool.Status.CLOSED))
    return queue.Fleet(
        snapshots.nodes(rows), registry.clusters(setups), set(closed.values_list("id", flat=True))
    )
