"""The limits on the owners of waiting tasks, as the queue's engine sees them."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from hardware.models import Pool
from scheduling.engine import queue
from scheduling.engine.fleet import LimitKey
from scheduling.models import Allocation, Project, Task, User
from scheduling.services.reservations.allowance import Limits, PersonalAllowance
from scheduling.services.reservations.spending import PersonalSpending

ByKey = dict[LimitKey, queue.PersonalLimit]
Counted = dict[int, LimitKey]  # by the id of an allocation


def with_personal_limits(snapshot: queue.Snapshot, now: datetime) -> queue.Snapshot:
    waiting = Task.objects.queued().filter(gpus__gt=0).order_by()
    limits, counted = _of_students(waiting, now)
    for pool in Pool.objects.exclude(gpus_per_person=None, weekly_gpu_hours_per_person=None):
        in_pool, held = _in_pool(pool, waiting, now)
        limits, counted = limits | in_pool, counted | held
    if not limits:
        return snapshot
    owners = dict(waiting.filter(owner__in={owner for owner, _ in limits}).values_list("id", "owner"))
    for task in snapshot.pending:
        task.owner = owners.get(task.id)
    for each in snapshot.allocations:
        each.limit = counted.get(each.id)
    return replace(snapshot, personal_limits=limits)


def budgets_of(limits: Limits, longest_s: float) -> list[queue.Budget]:
    """For each period that a task of this length could reach."""
    periods = limits.hours_left(limits.now + timedelta(seconds=longest_s))
    return [queue.Budget(start.timestamp(), end.timestamp(), left * 3600) for start, end, left in periods]


def _of_students(waiting: QuerySet[Task], now: datetime) -> tuple[ByKey, Counted]:
    """The share binds all but full members and admins, or a student could shed it by leaving."""
    theirs = {"project": OuterRef("project"), "user": OuterRef("owner")}
    is_member, is_student = (
        Exists(each.through.objects.filter(**theirs)) for each in (Project.members, Project.students)
    )
    tasks = waiting.filter(reservation__isnull=False, project__student_gpus__gt=0)
    tasks = tasks.filter(is_student | (~is_member & Q(owner__is_superuser=False)))
    shares = tasks.values_list("owner", "reservation", "project__student_gpus").distinct()
    limits: ByKey = {(owner, reservation): queue.PersonalLimit(gpus) for owner, reservation, gpus in shares}
    rows = Allocation.objects.overlapping(now).filter(task__reservation__in={key[1] for key in limits})
    held = rows.values_list("id", "task__owner", "task__reservation")
    return limits, {pk: (owner, reservation) for pk, owner, reservation in held}


def _in_pool(pool: Pool, waiting: QuerySet[Task], now: datetime) -> tuple[ByKey, Counted]:
    tasks = waiting.filter(reservation=None, pools=pool)
    longest_s = dict(tasks.values_list("owner").annotate(Max("limit_s")))
    spending = PersonalSpending(longest_s, pool.pk, now)
    limits: ByKey = {
        (pk, pool.pk): queue.PersonalLimit(
            pool.gpus_per_person, budgets_of(PersonalAllowance(person, pool, now, spending), longest_s[pk])
        )
        for pk, person in User.objects.in_bulk(longest_s).items()
    }
    held = spending.rows().filter(end__gt=now).values_list("id", "payer")
    return limits, {pk: (owner, pool.pk) for pk, owner in held}
