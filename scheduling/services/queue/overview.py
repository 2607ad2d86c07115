"""What operators see of the queue. Each function makes a fixed number of queries."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Case, Count, F, Q, QuerySet, Sum, When, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from scheduling.backends import registry
from scheduling.core import capacity, snapshots
from scheduling.core.snapshots.groups import group_states
from scheduling.engine.parts import WHOLE, share_of
from scheduling.engine.queue.policy import RANKS
from scheduling.engine.queue.shares import use_per_weight
from scheduling.engine.resources import count, includes
from scheduling.models import Allocation, Group, Scheduler, Task, TaskState
from scheduling.services.queue import shares


@dataclass(frozen=True)
class Summary:
    tasks: dict[str, int]  # by state, for every state that was asked for
    gpus: float
    used_gpus: float  # held now by reservations or tasks, once each
    free_gpus: float
    starting_gpus: float
    task_pools: list[capacity.PoolNow]  # those that run tasks


def summary(states: Sequence[str] = tuple(TaskState.values)) -> Summary:
    """To count the tasks that have ended is to read the whole history."""
    counts = dict(
        Task.objects.filter(state__in=states).order_by().values_list("state").annotate(Count("state"))
    )
    pools = capacity.by_pool(timezone.now()).values()
    gpus = capacity.add_up([each.gpus for each in pools])
    return Summary(
        tasks={state: counts.get(state, 0) for state in states},
        gpus=gpus.total,
        used_gpus=gpus.in_use,
        free_gpus=gpus.free,
        starting_gpus=starting().aggregate(total=Sum("gpus", default=0))["total"],
        task_pools=[each for each in pools if registry.capabilities(each.pool).runs_tasks],
    )


def starting() -> QuerySet[Task]:
    return Task.objects.filter(state=TaskState.STARTING)


@dataclass(frozen=True)
class GroupQueue:
    """One group's use and share. The amounts are those of its reservations and of its queued tasks."""

    group: Group
    use_per_weight: float
    recent_gpus: float
    entitled_gpus: float
    gpus: float
    gpu_memory_gib: float
    cpus: int
    memory_gib: int
    waiting_tasks: int
    waiting_gpus: float
    next_task: Task | None


def queues() -> list[GroupQueue]:
    """Every group: those with waiting tasks first, the least use per weight leading."""
    now, policy = timezone.now(), Scheduler.get().policy
    states, wanted = group_states(now, policy), shares.waiting_gpus()
    entitled = shares.entitled_gpus(states)
    gpu_memory_gib, memory_gib = _memory_held(now)
    heads, lengths = _heads()
    rows = [
        GroupQueue(
            group=group,
            use_per_weight=use_per_weight(state, policy, now.timestamp()),
            recent_gpus=state.recent_gpus,
            entitled_gpus=entitled[group.pk],
            gpus=state.held_gpus,
            gpu_memory_gib=gpu_memory_gib[group.pk],
            cpus=state.held_cpus,
            memory_gib=memory_gib[group.pk],
            waiting_tasks=lengths[group.pk],
            waiting_gpus=wanted.get(group.pk, 0),
            next_task=heads.get(group.pk),
        )
        for group in Group.objects.all()
        if (state := states.get(group.pk))
    ]
    return sorted(rows, key=lambda row: (0, row.use_per_weight) if row.next_task else (1, -row.gpus))


def _memory_held(now: datetime) -> tuple[dict[int, float], dict[int, int]]:
    boards = snapshots.gpus_by_node(Q())
    on_gpus, on_nodes = defaultdict[int, float](float), defaultdict[int, int](int)
    held = Allocation.objects.at(now).charged()
    columns = ("group", "node", "gpu_mask", "gpus", "memory_gib")
    sums: dict[tuple[int, int], float] = {}  # nodes that are alike share their tuple of boards
    for group, node, devices, amount, memory_gib in held.values_list(*columns):
        if (key := (id(gpus := boards.get(node, ())), devices)) not in sums:
            sums[key] = sum(
                (gpu.memory_gib or 0) * WHOLE / gpu.parts for gpu in gpus if includes(devices, gpu.index)
            )
        on_gpus[group] += sums[key] * share_of(amount, count(devices)) / WHOLE
        on_nodes[group] += memory_gib
    return on_gpus, on_nodes


def _heads() -> tuple[dict[int, Task], Counter[int]]:
    """Each group's task that is likely to start first, and its queue's length."""
    waiting = Task.objects.waiting().filter(reservation=None).order_by()
    rank = Case(*(When(priority=priority.value, then=rank) for priority, rank in RANKS.items()))
    order = (F("likely_start").asc(nulls_last=True), rank, "id")
    placed = waiting.annotate(
        place=Window(RowNumber(), partition_by="group", order_by=order),
        length=Window(Count("id"), partition_by="group"),
    )
    lengths = dict(placed.filter(place=1).values_list("id", "length"))
    heads = {task.group_id: task for task in Task.objects.in_bulk(lengths).values()}
    return heads, Counter({group: lengths[task.pk] for group, task in heads.items()})


def borrowed_gpu_hours(start: datetime, end: datetime) -> dict[int, float]:
    """By the id of the borrowing group, up to now at the latest."""
    end = min(end, timezone.now())
    loans = Allocation.objects.overlapping(start, end).in_reservations(borrowed=True)
    hours = defaultdict[int, float](float)
    for group, since, until, gpus in loans.values_list("task__group", "start", "end", "gpus"):
        hours[group] += gpus * (min(until, end) - max(since, start)).total_seconds() / 3600
    return dict(hours)
