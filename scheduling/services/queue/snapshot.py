"""The database as the queue's engine sees it. The number of queries is fixed."""

from dataclasses import replace
from datetime import datetime

from django.db.models import Max

from scheduling.core.snapshots.groups import group_states, name_groups
from scheduling.core.snapshots.run_times import predict
from scheduling.core.snapshots.tasks import arrivals, blocked, departing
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
from scheduling.services.queue.personal_limits import budgets_of, with_personal_limits
from scheduling.services.reservations.allowance import Allowance
from scheduling.services.reservations.spending import Spending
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
        blocked=blocked(now),
        paused=switches.paused,
        max_starts=max_starts,
        arrivals=arrivals(),
    )
    if snapshot.blocked:
        snapshot = replace(snapshot, departing=departing(now))
    name_groups(snapshot, now)
    predict(snapshot)
    return with_personal_limits(snapshot, now)


def _with_budgets(groups: dict[int, queue.Group], now: datetime) -> dict[int, queue.Group]:
    queued = Task.objects.queued().filter(reservation=None, gpus__gt=0).order_by()
    budgeted = queued.filter(group__in=list(groups), group__monthly_gpu_hours__isnull=False)
    longest_s = dict(budgeted.values_list("group").annotate(Max("limit_s")))
    spending = Spending(longest_s, now)
    for key, group in Group.objects.in_bulk(longest_s).items():
        budgets = budgets_of(Allowance(group, now, spending), longest_s[key])
        groups[key] = groups[key]._replace(budgets=budgets)
    return groups
