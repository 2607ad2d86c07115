"""The carbon planner's step in the tick: plan, store the plans, and pause the tasks that they stop."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from hardware.grid import store
from hardware.grid.series import HOUR
from hardware.models import Pool, Site
from scheduling.core import events, ledger, snapshots
from scheduling.core.snapshots import resumables
from scheduling.core.snapshots.carbon import deferrable_tasks, flexible_tasks, grids, pausable_tasks, rules
from scheduling.engine.carbon import Flexible, Plan, Planner, following, to_plan
from scheduling.engine.carbon.grids import watts_by_node
from scheduling.engine.messages import Message
from scheduling.engine.queue import PendingTask, Snapshot
from scheduling.models import Attempt, Deferral, EventKind, Scheduler, StopCause, Task, TaskState
from scheduling.services.tasks import attempts
from scheduling.services.tasks.snapshot import as_waiting

SAVED_FIELDS = [field.name for field in Deferral._meta.fields if not field.primary_key]
NOTABLE_MOVE = timedelta(minutes=30)  # a plan that moves by less is not worth a line in the history


def defer(snapshot: Snapshot) -> tuple[Snapshot, dict[int, str]]:
    """Plan what needs it, and pause the running tasks whose plans say so.

    Returns the snapshot as the queue should see it, and why tasks are held back.
    """
    scheduler = Scheduler.get()
    if not (flexible := flexible_tasks(deferrable_tasks(), keep_advice=scheduler.carbon_advise_only)):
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
    limits_used = resumables.limits_used() if any(terms.progress for terms in flexible.values()) else []
    return Planner(snapshot, flexible, known, watts, rules(scheduler), running, limits_used)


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
            rows, update_conflicts=True, unique_fields=["task"], update_fields=SAVED_FIELDS
        )
        events.record_all(history)
    return {row.task_id: plans[row.task_id] for row in rows}


def _pause(task: Task, plan: Plan) -> None:
    attempt = Attempt.objects.select_related("task").get(task=task, ended_at=None)
    until = snapshots.moment(plan.start)
    reason = Message("paused_for_room" if plan.gives_way else "paused_for_carbon", until=until)
    attempts.begin_stopping(attempt, StopCause.PAUSED, reason)


def _plan_change(old: Deferral, new: Deferral, plan: Plan) -> tuple[EventKind, str] | None:
    """The event for a task's new plan. There is none for a small move, or for a wait that is simply over."""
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
