"""This installation's last days as a scenario: the work that ran, on today's nodes, under today's rules."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from math import ceil

from django.db.models import QuerySet
from django.utils import timezone

from hardware.grid import forecast, store
from hardware.grid.series import DAY, Basis, Readings
from hardware.models import CarbonSource, Site
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import snapshots
from scheduling.core.bulk import Seconds
from scheduling.core.snapshots.groups import terms_of
from scheduling.core.snapshots.tasks import pending_tasks
from scheduling.engine.carbon.grids import watts_by_node
from scheduling.errors import Invalid
from scheduling.models import Attempt, Group, Reservation, Scheduler, StopCause, Task, TaskState
from scheduling.models.task import DEFAULT_RESTART_S
from scheduling.replay import scenario as replayed

MAX_DAYS, MAX_TASKS = 366, 100_000
ASSUMED: str = Phrase(
    "Tasks that were still running count as far as they had come. Limits for each person are not replayed."
)


def as_it_is(days: int) -> replayed.Scenario:
    """Without its work, which is enough to check a change against. Raises Invalid if there is no work."""
    now = timezone.now()
    since = now - timedelta(days=days)
    if not (count := _tasks(since).count()):
        raise Invalid.at(
            "days", Phrase("No task was submitted to the queue and run in the last {days} days.", days=days)
        )
    if count > MAX_TASKS:
        raise Invalid.at(
            "days",
            Phrase("Those days had {count:,} tasks, and the limit is {most:,}.", count=count, most=MAX_TASKS),
        )
    serving = snapshots.serving().filter(pool__backend__in=registry.backends_with(runs_tasks=True))
    found = snapshots.nodes(serving.order_by("id"))
    nodes = [replace(node, id=key, occupants=(), is_delegated=False) for key, node in enumerate(found)]
    return replayed.Scenario(
        _sites(since, now),
        nodes,
        gpu_watts=watts_by_node(nodes, store.power_table()),
        groups={group.name: terms_of(group) for group in Group.objects.all()},
        policy=Scheduler.get().policy,
    )


def scenario(days: int) -> replayed.Scenario:
    present, now = as_it_is(days), timezone.now()
    since, notes = now - timedelta(days=days), [ASSUMED]
    if waiting := Task.objects.filter(state=TaskState.PENDING, reservation=None, started_at=None).count():
        notes.append(
            Phrase(
                "Tasks that have yet to start are left out, as their run times are unknown: {waiting:,}.",
                waiting=waiting,
            )
        )
    pools = {node.pool: node.site for node in present.nodes}
    tasks = sorted(_replayed(_tasks(since), pools, now), key=lambda task: task.submit)
    return replace(present, tasks=tasks, requests=_requests(since, pools), notes=notes)


def _tasks(since: datetime) -> QuerySet[Task]:
    return Task.objects.filter(reservation=None, submitted_at__gte=since, started_at__isnull=False)


def _sites(since: datetime, now: datetime) -> dict[str, replayed.Site]:
    sources, first = CarbonSource.objects.in_bulk(), since.timestamp() - forecast.HISTORY_DAYS * DAY
    hours = store.hours(sources.values(), first, now.timestamp(), now.timestamp())
    sites = {}
    for site in Site.objects.all():
        actual = store.series(hours[site.pk], "actual").known()
        readings = Readings(Basis(sources[site.pk].basis), actual) if actual else None
        sites[site.name] = replayed.Site(site.name, site.pue, readings=readings)
    return sites


def _replayed(rows: QuerySet[Task], pools: dict[str, str], now: datetime) -> list[replayed.Task]:
    ran_s = defaultdict[int, float](float)
    # What a task did before it was preempted is lost, unless it is resumable.
    attempts = Attempt.objects.filter(task__in=rows).exclude(
        stop_cause=StopCause.PREEMPTED, task__resumable=False
    )
    for key, start, end, restart_s in attempts.values_list(
        "task", Seconds("started_at"), Seconds("ended_at"), "restart_s"
    ):
        ran_s[key] += max(0, (end or now.timestamp()) - start - restart_s)
    columns = ("group__name", "owner", "deferrable", "resumable", "restart_s", Seconds("deadline"))
    facts, tasks = {key: rest for key, *rest in rows.values_list("id", *columns)}, []
    for task in (each for each in pending_tasks(rows) if each.id in ran_s and each.id in facts):
        group, owner, deferrable, resumable, restart_s, deadline = facts[task.id]
        replicas = sum(role.replicas for role in task.roles)
        as_run = replayed.Task(
            name=f"task-{task.id}",
            group=group,
            submit=task.submitted,
            duration_s=min(ran_s[task.id], task.limit_s),
            limit_s=task.limit_s,
            replicas=replicas,
            gpus_each=task.gpus / replicas,
            sites=tuple(dict.fromkeys(pools[pool] for pool in task.requirements.pools if pool in pools)),
            priority=task.priority,
            resume_cost_s=(DEFAULT_RESTART_S if restart_s is None else restart_s) if resumable else None,
            deadline=deadline,
            owner=str(owner),
            preemptible=task.preemptible,
            deferrable=deferrable,
            roles=task.roles,
            requirements=task.requirements,
        )
        tasks.append(as_run)
    return tasks


def _requests(since: datetime, pools: dict[str, str]) -> list[replayed.Request]:
    """The reservations that ran, for as long as they did."""
    rows = Reservation.objects.filter(pool__in=list(pools), started_at__isnull=False, end__gt=since)
    times = map(Seconds, ("created_at", "started_at", "end", "closed_at"))
    found = rows.order_by("created_at").values_list("id", "group__name", "pool", "node_count", "gpus", *times)
    return [
        replayed.Request(
            f"reservation-{key}",
            group,
            min(asked, start),
            start,
            min(end, closed or end),
            pool,
            nodes,
            ceil(gpus / nodes),
        )
        for key, group, pool, nodes, gpus, asked, start, end, closed in found
    ]
