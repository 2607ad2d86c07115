"""Recording starts that were planned outside the lock. An outdated one waits for the next tick."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import count

from django.db.models import Max, Q
from django.db.models.functions import Coalesce

from scheduling.core import bulk, external, ledger
from scheduling.engine.fleet import Allocation
from scheduling.engine.messages import Message
from scheduling.engine.queue import PendingTask, Snapshot, Start
from scheduling.engine.resources import NO_DEVICES, combined, common, gpus_of
from scheduling.models import Attempt, Event, EventKind, Replica, Role, Scheduler, Task
from scheduling.services.queue import loans
from scheduling.services.tasks import transitions

REPLICAS_PER_LOCK = 1000  # so that a long plan never keeps an approval waiting
UNSAVED_IDS = count(-1, -1)


def record_starts(starts: list[Start], snapshot: Snapshot, version: int) -> None:
    """`version` is the latest event from before the snapshot was taken."""
    tasks = {task.id: task for task in snapshot.pending}
    for batch in batches(starts):
        with ledger.locked() as now:
            valid = unoccupied(still_valid(batch, snapshot, version), now)
            wanted = {
                start.task: allocations_for(start, tasks[start.task], snapshot.now, now) for start in valid
            }
            granted = ledger.grant(wanted)
            begin_attempts([start for start in valid if start.task in granted], granted, snapshot, now)


def batches(starts: list[Start]) -> Iterator[list[Start]]:
    batch, replicas = [], 0
    for start in starts:
        batch.append(start)
        replicas += len(start.assignments)
        if replicas >= REPLICAS_PER_LOCK:
            yield batch
            batch, replicas = [], 0
    if batch:
        yield batch


def still_valid(starts: list[Start], snapshot: Snapshot, version: int) -> list[Start]:
    """Recheck everything except that the GPUs are free, which the ledger checks."""
    if Scheduler.get().paused:
        return []
    groups, people = set(), set()  # that may have used some of a limit since the snapshot
    since = Event.objects.filter(
        ~Q(kind__startswith="task.") | Q(kind=EventKind.TASK_EXTENDED), id__gt=version
    )
    payers = (Coalesce(f"reservation__{name}", f"task__{name}") for name in ("group", "owner"))
    for kind, group, owner in since.values_list("kind", *payers):
        if kind.startswith(("node.", "pool.")) or kind == EventKind.PEOPLE_CHANGED:
            return []  # taints, labels, pools or limits may differ now, and that change has asked for a tick
        if (limits := snapshot.groups.get(group)) and (limits.quota_gpus is not None or limits.budgets):
            groups.add(group)
        if owner:
            people.add(owner)
    pending = Task.objects.queued().filter(id__in=bulk.among(start.task for start in starts)).order_by()
    ids = set(pending.values_list("id", flat=True))
    ids -= {task.id for task in snapshot.pending if task.group in groups or task.owner in people}
    return [start for start in starts if start.task in ids]


def unoccupied(starts: list[Start], now: datetime) -> list[Start]:
    """Outside work is not in the ledger, and may have been seen since the plan was made."""
    occupied = {each.node: each.devices for each in combined(external.blocked(now))}
    return [
        start
        for start in starts
        if not any(common(each.devices, occupied.get(each.node, NO_DEVICES)) for each in start.assignments)
    ]


def allocations_for(start: Start, task: PendingTask, planned_at: float, now: datetime) -> list[Allocation]:
    """The time limit counts from now. An earlier end, set by a reservation, stays as planned."""
    begins = now.timestamp()
    end = start.end if start.end < planned_at + task.limit_s else begins + task.limit_s
    allocations = start._replace(end=end).allocations(task, begins)
    for each in allocations:
        each.id = next(UNSAVED_IDS)
    return allocations


def begin_attempts(
    starts: list[Start], allocations: dict[int, list[int]], snapshot: Snapshot, now: datetime
) -> None:
    if not starts:
        return
    ids = [start.task for start in starts]
    earlier = Attempt.objects.filter(task__in=bulk.among(ids)).order_by()
    numbers = dict(earlier.values_list("task").annotate(Max("number")))
    rows = [(start.task, numbers.get(start.task, 0) + 1, start.borrowed) for start in starts]
    attempts = bulk.insert(Attempt, ("task", "number", "borrowed"), rows, started_at=now)
    record_slices(starts, snapshot)
    roles = roles_by_rank(ids)
    replicas = [
        (attempt, role, rank, allocation)
        for task, attempt in zip(ids, attempts, strict=True)
        for rank, (role, allocation) in enumerate(zip(roles[task], allocations[task], strict=True))
    ]
    bulk.insert(Replica, ("attempt", "role", "rank", "allocation"), replicas)
    tasks = Task.objects.filter(id__in=bulk.among(ids)).only("pool", "project").order_by().in_bulk()
    transitions.move(EventKind.TASK_STARTED, {tasks[s.task]: announcement(s, snapshot) for s in starts})
    if borrowed := [pk for start in starts if start.borrowed for pk in allocations[start.task]]:
        loans.record_lent(borrowed, now)


def record_slices(starts: list[Start], snapshot: Snapshot) -> None:
    """The part of a GPU that a slice of memory comes to is known only once the task is placed."""
    sliced = {task.id for task in snapshot.pending if task.requirements.gpu_slice_gib}
    if rows := [(sum(map(gpus_of, each.assignments)), each.task) for each in starts if each.task in sliced]:
        bulk.update(Task, ["gpus"], rows)


def roles_by_rank(tasks: list[int]) -> dict[int, list[int]]:
    roles: dict[int, list[int]] = defaultdict(list)
    rows = Role.objects.filter(task__in=bulk.among(tasks))
    for task, role, replicas in rows.values_list("task", "id", "replicas"):
        roles[task] += [role] * replicas
    return roles


def announcement(start: Start, snapshot: Snapshot) -> str:
    fleet = snapshot.fleet
    first, *others = dict.fromkeys(part.node for part in start.assignments)
    name = fleet.nodes[fleet.index_of[first]].name
    where = Message("and_more", first=name, n=len(others)) if others else name
    if start.beyond_quota and not start.borrowed:
        return Message("task_started_beyond_quota", where=where)
    return Message("task_started_borrowing" if start.borrowed else "task_started", where=where)
