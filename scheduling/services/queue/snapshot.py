"""The database as the queue's engine sees it. The number of queries is fixed."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Max

from scheduling.core.snapshots.groups import group_states, name_groups
from scheduling.core.snapshots.run_times import predict
from scheduling.core.snapshots.tasks import arrivals
from scheduling.engine import queue
from scheduling.models import (
    Group,
    Reservation,
    ReservationState,
    Scheduler,
    Task,
    TaskState,
)
from scheduling.models.reservation import HOLDING
from scheduling.services.reservations.allowance import Allowance, Spending
from scheduling.services.tasks.snapshot import tasks_and_nodes


def take_snapshot(now: datetime) -> queue.Snapshot:
    switches = Scheduler.get()
    max_starts = switches.max_starting
    if max_starts is not None:
        max_starts = max(0, max_starts - Task.objects.filter(state=TaskState.STARTING).count())
    holding = Reservation.objects.filter(state__in=HOLDING).order_by()
    snapshot = replace(
        tasks_and_nodes(now),
        groups=_with_budgets(group_states(now, switches.policy), now),
        reservations={
            key: queue.Reserved(state == ReservationState.RUNNING, lends)
            for key, state, lends in holding.values_list("id", "state", "lends_idle")
        },
        paused=switches.paused,
        max_starts=max_starts,
        arrivals=arrivals(),
    )
    name_groups(snapshot, now)
    predict(snapshot)
    return snapshot


def _with_budgets(groups: dict[int, queue.Group], now: datetime) -> dict[int, queue.Group]:
    queued = Task.objects.queued().filter(reservation=None, gpus__gt=0).order_by()
    budgeted = queued.filter(group__in=list(groups), group__monthly_gpu_hours__isnull=False)
    longest_s = dict(budgeted.values_list("group").annotate(Max("limit_s")))
    spending = Spending(longest_s, now)
    for key, group in Group.objects.in_bulk(longest_s).items():
        months = Allowance(group, now, spending).hours_left(now + timedelta(seconds=longest_s[key]))
        budgets = [
            queue.Budget(start.timestamp(), end.timestamp(), left * 3600) for start, end, left in months
        ]
        groups[key] = groups[key]._replace(budgets=budgets)
    return groups
