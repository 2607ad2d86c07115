"""Pending tasks as the queue's engine sees them."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache, lru_cache
from math import ceil

import orjson
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from hardware.models import Pool
from scheduling.core import external, snapshots
from scheduling.core.bulk import InParts, Seconds
from scheduling.engine import queue
from scheduling.engine.parts import WHOLE, from_parts, to_parts
from scheduling.engine.queue.packing import MAX_ARRIVALS, Arrivals
from scheduling.engine.queue.reserved import BLOCKED_FOR_S
from scheduling.engine.resources import Assignment, Resources
from scheduling.models import (
    Allocation,
    Role,
    Task,
)
from scheduling.models.attempt import PRESENT
from scheduling.models.task import ELIGIBLE_AT

PRIORITIES = {priority.value: priority for priority in queue.Priority}

Roles = tuple[queue.Role, ...]


def blocked(now: datetime) -> list[Assignment]:
    """What the ledger calls free, though a replica that has not gone, or outside work, is still there."""
    lingering = Allocation.objects.filter(replica__state__in=PRESENT, end__lte=now)
    return [each.assignment for each in snapshots.allocations(lingering)] + external.blocked(now)


def departing(now: datetime) -> list[Assignment]:
    """Of the replicas that have not gone, those that can be expected to at any moment."""
    lately = now - timedelta(seconds=BLOCKED_FOR_S)
    rows = Allocation.objects.filter(replica__state__in=PRESENT, end__range=(lately, now))
    return [each.assignment for each in snapshots.allocations(rows)]


def arrivals() -> Arrivals:
    latest = Role.objects.order_by("-id").values_list("task__pool", "gpus", "cpus", "memory_gib")
    return Arrivals((row[0], Resources(*row[1:])) for row in list(latest[:MAX_ARRIVALS])[::-1])


def pending_tasks(tasks: QuerySet[Task], *, in_outline: bool = False) -> list[queue.PendingTask]:
    """`in_outline` skips the roles, and treats each task as one replica with all its GPUs."""
    # Tasks are read first. Their roles and pools were committed with them and never change.
    columns = (
        *("id", InParts("gpus"), "group", Seconds(ELIGIBLE_AT), "limit_s", "priority", "reservation"),
        *("preemptible", "grace_s", Seconds("backfill_since"), "pool", "gpu_model", "gpu_vendor"),
        *("gpu_memory_gib", "gpu_slice_gib", "mig_profile", "project"),
        *(Cast("node_labels", TextField()), Cast("tolerations", TextField())),
    )
    if not (rows := list(tasks.order_by("id").values_list(*columns))):
        return []
    theirs = Q(task__in=tasks, task__gte=rows[0][0])  # the bound spares PostgreSQL a search for each task
    roles = {row[0]: _outline(row[1]) for row in rows} if in_outline else _roles(theirs)
    pools = defaultdict[int, tuple[str, ...]](tuple)
    for task, pool in Task.pools.through.objects.filter(theirs).order_by("id").values_list("task", "pool"):
        pools[task] += (pool,)
    needs = cache(_requirements)
    return [
        queue.PendingTask(
            key, group, submitted, limit_s, roles[key],
            needs(pools[key], () if in_outline else roles[key], *rest),
            PRIORITIES[priority], reservation, preemptible, grace_s, since,
        )
        for (
            key, _, group, submitted, limit_s, priority, reservation, preemptible, grace_s, since, *rest
        ) in rows
        if key in roles  # it was stopped while we read
    ]  # fmt: skip


def _roles(where: Q) -> dict[int, Roles]:
    found, role = defaultdict[int, Roles](tuple), cache(queue.Role)
    rows = Role.objects.filter(where).values_list("task", "replicas", InParts("gpus"), "cpus", "memory_gib")
    for task, replicas, parts, cpus, memory_gib in rows:
        found[task] += (role(replicas, from_parts(parts), cpus, memory_gib),)
    return found


@lru_cache(maxsize=1024)
def _outline(parts: int) -> Roles:
    return (queue.Role(1, from_parts(parts) if parts < WHOLE else ceil(parts / WHOLE)),)


def unsaved_task(task: Task, roles: Sequence[Role], pools: Sequence[Pool]) -> queue.PendingTask:
    """A task that has not been submitted yet. Its id is 0."""
    gpu = task.gpu_model, task.gpu_vendor, task.gpu_memory_gib, task.gpu_slice_gib, task.mig_profile
    texts = json.dumps(task.node_labels), json.dumps(task.tolerations)
    shapes = tuple(queue.Role(role.replicas, role.gpus, role.cpus, role.memory_gib) for role in roles)
    needs = _requirements(tuple(p.pk for p in pools), shapes, task.pool_id, *gpu, task.project.pk, *texts)
    submitted, priority = task.submitted_at.timestamp(), PRIORITIES[task.priority]
    return queue.PendingTask(
        0, task.group_id, submitted, task.limit_s, shapes, needs, priority, task.reservation_id
    )


def _requirements(
    pools: tuple[str, ...],
    roles: Roles,
    home: str,
    model: str,
    vendor: str,
    memory_gib: int,
    slice_gib: float,
    mig_profile: str,
    project: int,
    labels: str,
    tolerations: str,
) -> queue.Requirements:
    most_gpus = max((role.gpus for role in roles), default=0)
    return queue.Requirements(
        tuple(dict.fromkeys((home, *pools))),
        model,
        vendor,
        memory_gib or None,
        tuple(sorted(orjson.loads(labels).items())),
        snapshots.tolerations(orjson.loads(tolerations)),
        project,
        most_gpus > 1,
        gpu_slice_gib=slice_gib,
        mig_profile=mig_profile,
        share=to_parts(min(most_gpus, 1)),
    )
