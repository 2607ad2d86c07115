"""Entering in the ledger a job that a cluster's own scheduler has started, on the nodes that it chose.

The job gets only GPUs that the ledger has free, and only until they are promised to something else. So the
ledger promises no GPU twice, whatever the cluster does. Call this under the lock.
"""

from collections.abc import Sequence
from datetime import datetime
from math import inf
from typing import NamedTuple

from django.db.models import Max

from hardware.models import Node
from scheduling.backends.delegation import JobStatus
from scheduling.core import bulk, ledger, snapshots
from scheduling.engine import timeline
from scheduling.engine.messages import Message
from scheduling.engine.resources import NO_DEVICES, Assignment, FreeResources, Resources, pick
from scheduling.models import Allocation, Attempt, EventKind, Handover, Replica, ReplicaState, Task
from scheduling.services.tasks import transitions


class Slot(NamedTuple):
    """Where one replica could be entered: on the whole node, or inside its reservation's allocation there."""

    capacity: FreeResources
    others: timeline.Timeline
    parent: int | None = None
    since: float = -inf
    until: float = inf


def adopt(handover: Handover, job: JobStatus) -> bool:
    """Begin its attempt. False if it runs on GPUs that the ledger does not have free yet."""
    assert job.replica
    task, now = handover.task, ledger.now()
    role, nodes = task.roles.get(), Node.objects.only("name", "pool").in_bulk(job.nodes)
    if not len(nodes) == len(job.nodes) == role.replicas:
        return False
    began = min(max(job.replica.started_at or now, handover.created_at), now)
    is_over = job.replica.state == ReplicaState.GONE
    reached = min(max(job.replica.ended_at or now, began), now) if is_over else now
    need, slots = Resources(role.gpus), [_slot(task, node, began) for node in job.nodes]
    period = _period(slots, need, began.timestamp(), reached.timestamp(), handover.limit_s)
    if period:
        start, end = map(snapshots.moment, period)
        free = (timeline.fit(slot.capacity, need, timeline.during(slot.others, *period)) for slot in slots)
        places = [
            (pick(each or NO_DEVICES, int(role.gpus)), slot.parent)
            for each, slot in zip(free, slots, strict=True)
        ]
    elif is_over:  # it is charged nothing, and its log and exit code are kept
        start, end, places = began, began, [(NO_DEVICES, None)] * len(slots)
    else:
        return False
    held = [
        ledger.draft(task, Assignment(node, devices), nodes[node].pool_id, start, end, parent)
        for node, (devices, parent) in zip(job.nodes, places, strict=True)
    ]
    _begin_attempt(handover, job, role.pk, ledger.add(held))
    where = nodes[job.nodes[0]].name
    where = Message("and_more", first=where, n=len(nodes) - 1) if len(nodes) > 1 else where
    transitions.move(EventKind.TASK_STARTED, {task: Message("task_started", where=where)})
    Task.objects.filter(pk=task.pk, started_at=now).update(started_at=start)
    return True


def _slot(task: Task, node: int, since: datetime) -> Slot:
    """Only GPUs are counted. The cluster's scheduler looks after CPUs and memory."""
    rows = sorted(snapshots.allocations_on([node], since), key=timeline.IN_ORDER)
    if task.reservation_id is None:
        devices = snapshots.capacities_of([node])[node].devices
        return Slot(FreeResources(devices, inf, inf), [each for each in rows if each.parent is None])
    ids = set(
        Allocation.objects.filter(reservation=task.reservation_id, node=node).values_list("pk", flat=True)
    )
    begun = [each for each in rows if each.id in ids and each.start <= ledger.now().timestamp()]
    if not begun:
        return Slot(timeline.CLOSED, [], until=-inf)
    parent = begun[-1]
    inside = [each for each in rows if each.parent == parent.id]
    return Slot(FreeResources(parent.devices, inf, inf), inside, parent.id, parent.start, parent.end)


def _period(
    slots: Sequence[Slot], need: Resources, began: float, reached: float, limit_s: float
) -> tuple[float, float] | None:
    """The earliest period in which every replica fits until `reached`, up to its limit or the next holder."""
    later = {moment for slot in slots for moment in (slot.since, *(each.end for each in slot.others))}
    for start in sorted({began, *(moment for moment in later if began < moment <= reached)}):
        free_until = (timeline.free_until(slot.capacity, need, slot.others, start) for slot in slots)
        end = min(*free_until, *(slot.until for slot in slots))
        if (
            end >= reached
            and end > start
            and all(slot.since <= start and slot.capacity.covers(need) for slot in slots)
        ):
            return start, min(end, start + limit_s)
    return None


def _begin_attempt(handover: Handover, job: JobStatus, role: int, held: Sequence[Allocation]) -> None:
    task = handover.task
    number = task.attempts.aggregate(last=Max("number", default=0))["last"] + 1
    handover.attempt = Attempt.objects.create(
        task=task, number=number, backend=handover.pool.backend, started_at=held[0].start
    )
    handover.job_id = job.job_id
    handover.save(update_fields=["attempt", "job_id"])
    bulk.insert(
        Replica,
        ("rank", "allocation", "handle"),
        [(rank, each.pk, f"{handover.key}.{rank}") for rank, each in enumerate(held)],
        attempt=handover.attempt_id,
        role=role,
        state=ReplicaState.STARTING.value,
        account=job.account[:64],
    )
