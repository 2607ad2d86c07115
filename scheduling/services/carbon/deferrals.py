"""The carbon planner's part in the tick, and what an owner can do about its plans."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from django.db.models import F, QuerySet
from django.utils import timezone

from hardware.grid import store
from hardware.grid.series import HOUR
from hardware.models import Pool, Site
from hardware.phrases import Phrase
from scheduling.core import access, events, ledger, snapshots
from scheduling.core.batch import ROWS_PER_TICK, change_each
from scheduling.core.snapshots import resumables
from scheduling.core.snapshots.carbon import deferrable_tasks, flexible_tasks, grids, pausable_tasks, rules
from scheduling.engine.carbon import Flexible, Plan, Planner, Verdict, following, to_plan
from scheduling.engine.carbon.grids import watts_by_node
from scheduling.engine.messages import Message
from scheduling.engine.queue import PendingTask, Snapshot
from scheduling.errors import Conflict, Invalid
from scheduling.models import Attempt, Deferral, EventKind, Scheduler, StopCause, Sweep, Task, TaskState, User
from scheduling.models.task import ACTIVE, KIND_NOUNS
from scheduling.services.tasks import attempts
from scheduling.services.tasks.snapshot import as_waiting

PLAN_FIELDS = ("verdict", "made_at", "start", "site", "grams", "grams_at_once", "windows")
JUST_ENDED = timedelta(days=1)
NOTABLE_MOVE = timedelta(minutes=30)  # a plan that moves by less is not worth a line in the history
UNFINISHED: dict[str, str] = {
    TaskState.PENDING: Phrase("in the queue"),
    TaskState.STARTING: Phrase("starting"),
    TaskState.RUNNING: Phrase("running"),
    TaskState.STOPPING: Phrase("stopping"),
}


def defer(snapshot: Snapshot) -> tuple[Snapshot, dict[int, str]]:
    """Plan what needs it, and pause the running tasks whose plans say so.

    Returns the snapshot as the queue should see it, and why tasks are held back.
    """
    scheduler = Scheduler.get()
    if not (flexible := flexible_tasks(keep_advice=scheduler.carbon_advise_only)):
        return snapshot, {}
    changed_at = scheduler.carbon_changed_at.timestamp() if scheduler.carbon_changed_at else 0
    plans = {task: terms.plan for task, terms in flexible.items() if terms.plan}
    # While the scheduler is paused, a task that paused could not resume.
    running = [] if scheduler.carbon_advise_only or snapshot.paused else running_tasks(flexible)
    if due := to_plan([*snapshot.pending, *running], flexible, snapshot.now, changed_at):
        fresh = planner(snapshot, flexible, scheduler, running).plan(due)
        plans = {task: plan for task, plan in plans.items() if task not in fresh}
        plans |= _save(fresh, advisory=scheduler.carbon_advise_only)
    if scheduler.carbon_advise_only:
        return snapshot, {}
    waiting = [following(task, plans.get(task.id)) for task in snapshot.pending]
    reasons = {task: plan.reason for task, plan in plans.items() if plan.start > snapshot.now}
    return replace(snapshot, pending=waiting), reasons


def running_tasks(flexible: Mapping[int, Flexible]) -> list[PendingTask]:
    if not any(terms.running_since for terms in flexible.values()):
        return []
    found = as_waiting(pausable_tasks())
    return [task for task in found if task.id in flexible and flexible[task.id].running_since]


def planner(
    snapshot: Snapshot, flexible: Mapping[int, Flexible], scheduler: Scheduler, running: Sequence[PendingTask]
) -> Planner:
    watts = watts_by_node(snapshot.fleet.nodes, store.power_table())
    known = grids(snapshot.now, store.LONG_RANGE_S)
    habits = resumables.limits_used() if any(terms.progress for terms in flexible.values()) else []
    return Planner(snapshot, flexible, known, watts, rules(scheduler), running, habits)


def _save(plans: Mapping[int, Plan], advisory: bool) -> dict[int, Plan]:
    """Returns those that still apply: an owner may have pressed "run now" since the snapshot."""
    with ledger.locked():
        sites = dict(Site.objects.values_list("name", "id"))
        tasks = deferrable_tasks().filter(id__in=plans).only("pool", "project", "state")
        earlier = Deferral.objects.in_bulk(plans)
        pools = set(Pool.objects.values_list("id", flat=True))
        rows, history = [], []
        for task in tasks:
            plan, old = plans[task.pk], earlier.get(task.pk, Deferral())
            row = Deferral(
                task_id=task.pk,
                verdict=plan.verdict.value,
                made_at=snapshots.moment(plan.made_at),
                start=snapshots.moment(plan.start),
                site_id=sites.get(plan.site or ""),
                grams=plan.grams,
                grams_at_once=plan.grams_at_once,
                windows=plan.windows,
                advisory=advisory,
                shifted=old.shifted or (plan.site is not None and not advisory),
                home_id=old.home_id or (plan.home if plan.home in pools else None),
                could_start_at=old.could_start_at,
            )
            if row.holds_back and plan.passed_up_home:
                row.could_start_at = old.could_start_at or row.made_at
            if row.holds_back and task.state != TaskState.PENDING:
                _pause(task, plan)
            elif change := _plan_change(old, row, plan):
                kind, message = change
                said = Message("plan_yielded", change=message) if plan.yielded else message
                history.append(events.draft(kind, task, said))
            rows.append(row)
        Deferral.objects.bulk_create(
            rows,
            update_conflicts=True,
            unique_fields=["task"],
            update_fields=[*PLAN_FIELDS, "advisory", "shifted", "home", "could_start_at"],
        )
        events.record_all(history)
    return {row.task_id: plans[row.task_id] for row in rows}


def _pause(task: Task, plan: Plan) -> None:
    attempt = Attempt.objects.select_related("task").get(task=task, ended_at=None)
    until = snapshots.moment(plan.start)
    reason = Message("paused_for_room" if plan.gives_way else "paused_for_carbon", until=until)
    attempts.begin_stopping(attempt, StopCause.PAUSED, reason)


def _plan_change(old: Deferral, new: Deferral, plan: Plan) -> tuple[EventKind, str] | None:
    """What a task's history should say of its new plan. A wait that has run its course needs no word."""
    was_bound, is_bound = (each.site_id is not None and not each.advisory for each in (old, new))
    if not was_bound:
        return (EventKind.TASK_DEFERRED, plan.reason) if is_bound else None
    if not is_bound:
        if old.holds_back and old.start <= new.made_at and not plan.yielded:
            return None
        return EventKind.TASK_DEFERRAL_CHANGED, Message("plan_cancelled", reason=plan.reason)
    moved = new.start - max(old.start, new.made_at)
    if abs(moved) < NOTABLE_MOVE and new.site_id == old.site_id:
        return (EventKind.TASK_DEFERRAL_CHANGED, plan.reason) if plan.yielded else None
    how = "site" if abs(moved) < NOTABLE_MOVE else "later" if new.start > old.start else "sooner"
    message = Message(f"replanned_{how}", hours=abs(moved).total_seconds() / HOUR, reason=plan.reason)
    return EventKind.TASK_DEFERRAL_CHANGED, message


def run_now(user: User, task: Task) -> None:
    """Stop it waiting or pausing for cleaner electricity. It still takes its turn in the queue."""
    set_deferrable(user, task, False)


def set_deferrable(user: User, task: Task, deferrable: bool) -> None:
    access.require_inside(user, task, Phrase("change whether it waits for cleaner electricity"))
    with ledger.locked():
        task.refresh_from_db()
        if task.deferrable == deferrable:
            return
        if task.state != TaskState.PENDING and not (task.resumable and task.state in ACTIVE):
            raise Conflict(
                Phrase(
                    "{name} is no longer waiting: it is {state}.",
                    name=task.name,
                    state=TaskState(task.state).word,
                )
            )
        if task.is_handed_over and not task.resumable:
            raise Conflict(
                Phrase(
                    "{name} is in its cluster's own queue already. Stop it, and run it again.", name=task.name
                )
            )
        if task.is_interactive:
            raise Invalid.at(
                "deferrable",
                Phrase("A {kind} never waits for cleaner electricity.", kind=KIND_NOUNS[task.kind]),
            )
        if task.reservation_id:
            raise Invalid.at(
                "deferrable", Phrase("A task inside a reservation runs when the reservation does.")
            )
        task.deferrable = deferrable
        _change_deferrable(user, Task.objects.filter(pk=task.pk), deferrable)


def run_sweep_now(user: User, sweep: Sweep) -> None:
    access.require_inside(user, sweep, Phrase("change whether it waits for cleaner electricity"))
    with ledger.locked():
        _change_deferrable(user, sweep.runs.filter(state=TaskState.PENDING, deferrable=True), False)


def _change_deferrable(user: User, tasks: QuerySet[Task], deferrable: bool) -> None:
    now = ledger.now()
    if first := tasks.order_by("id").first():
        Deferral.objects.filter(task__in=tasks).update(
            verdict=Verdict.OPTED_OUT.value, made_at=now, start=now, site=None, grams=None, grams_at_once=None
        )
        tasks.update(deferrable=deferrable)
        message = Message("may_defer") if deferrable else Message("may_not_defer")
        events.record(EventKind.TASK_DEFERRAL_CHANGED, first, message, by=user)


def mark_missed_deadlines() -> None:
    """A task that misses its deadline carries on. It is marked once, and its owner is told."""
    now = timezone.now()
    unmarked = Task.objects.filter(missed_deadline=False, deadline__lt=now)
    change_each(unmarked.filter(state__in=(TaskState.PENDING, *ACTIVE)), _mark_missed, ROWS_PER_TICK)
    change_each(
        unmarked.filter(ended_at__gt=now - JUST_ENDED).filter(ended_at__gt=F("deadline")),
        _mark_missed,
        ROWS_PER_TICK,
    )


def _mark_missed(task: Task) -> None:
    task.missed_deadline = True
    task.save(update_fields=["missed_deadline"])
    where = (
        Message("ended_late") if task.ended_at else Message("still_in_state", state=UNFINISHED[task.state])
    )
    events.record(EventKind.TASK_MISSED_DEADLINE, task, Message("missed_deadline", where=where))
