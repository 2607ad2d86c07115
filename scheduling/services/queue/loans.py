"""Idle GPUs that tasks borrow: telling a reservation that it lends, and taking the GPUs back."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from scheduling.core import events, eviction, ledger
from scheduling.engine.messages import Message
from scheduling.engine.queue import Eviction
from scheduling.models import Allocation, Event, EventKind, Reservation, StopCause, Task, TaskState
from scheduling.services.tasks import attempts

NOTICE_INTERVAL = timedelta(hours=1)  # a stream of short borrowers must not flood the owner


def of(reservation: Reservation) -> QuerySet[Allocation]:
    """Its borrowers' allocations, newest first."""
    rows = Allocation.objects.filter(parent__reservation=reservation, task__reservation=None)
    rows = rows.annotate(is_open=Q(end__gt=timezone.now()))
    return rows.select_related("task__owner", "node").order_by("-id")


def record_lent(allocations: Collection[int], now: datetime) -> None:
    """Tell the lenders of these borrowers' new allocations. Call it under the lock."""
    told = Event.objects.filter(kind=EventKind.RESERVATION_LENT, at__gt=now - NOTICE_INTERVAL)
    rows = Allocation.objects.filter(pk__in=allocations)
    rows = rows.exclude(parent__reservation__in=told.values("reservation"))
    by_lender: dict[Reservation, list[Allocation]] = defaultdict(list)
    for row in rows.select_related("parent__reservation", "task__owner"):
        if row.parent and row.parent.reservation:
            by_lender[row.parent.reservation].append(row)
    events.record_all(
        [events.draft(EventKind.RESERVATION_LENT, lender, _lent(lent)) for lender, lent in by_lender.items()]
    )


def _lent(rows: list[Allocation]) -> str:
    first, *others = dict.fromkeys(row.task for row in rows if row.task)
    gpus = sum(row.gpus for row in rows)
    what = Message("idle_gpus", n=gpus) if gpus else Message("idle_cpus")
    whom = Message("task_of", name=first.name, owner=first.owner)
    whom = Message("task_and_more", whom=whom, n=len(others)) if others else whom
    return Message("lent", what=what, whom=whom)


def recall(evictions: list[Eviction]) -> None:
    """Each borrower gets its grace period. The task that is due its GPUs starts once it has gone."""
    for each in evictions:
        with ledger.locked():
            wanted_by = Task.objects.filter(pk=each.wanted_by, state=TaskState.PENDING).first()
            borrower = Task.objects.get(pk=each.task)
            if not wanted_by or not eviction.recall(borrower):
                continue
            if wanted_by.reservation_id is None:
                why = Message("loan_recalled", task=wanted_by.name, group=wanted_by.group)
                for attempt in borrower.attempts.filter(ended_at=None, stop_cause=""):
                    attempts.begin_stopping(attempt, StopCause.PREEMPTED, why)
            else:
                message = Message(
                    "reclaimed",
                    borrower=borrower.name,
                    owner=borrower.owner,
                    grace_s=borrower.grace_s,
                    wanted_by=wanted_by.name,
                )
                events.record(EventKind.RESERVATION_RECLAIMED, wanted_by.reservation, message)
