"""Which tasks need a plan, and what a plan means to the queue.

A plan is made on arrival, again whenever the forecast changes, and once more when its time comes: to
start or, for a running task, to pause.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf

from hardware.grid.series import HOUR, hour_of
from scheduling.engine.carbon.load import SLOT_S
from scheduling.engine.carbon.plans import Flexible, Plan, Verdict, is_urgent
from scheduling.engine.queue import PendingTask

MOVE_TIMEOUT_S = 30  # how long a due task is kept to its planned site before it may take any of its own
MAX_REVISIONS = 300  # in one pass; the rest keep their plans until the next
WHILE_RUNNING = (Verdict.PAUSES, Verdict.RUNS_ON)


def to_plan(
    tasks: Sequence[PendingTask], flexible: Mapping[int, Flexible], now: float, forecast_at: float = 0
) -> list[PendingTask]:
    """The tasks that need a new plan. `forecast_at` is when the outlooks or the rules last changed."""
    needed, stale, changed_at = [], [], max(forecast_at, hour_of(now))
    urgent_at = max((task.submitted for task in tasks if is_urgent(task)), default=-inf)
    for task in tasks:
        if (terms := flexible.get(task.id)) is None:
            continue
        if (plan := terms.plan) is None or now >= _review_at(terms):
            needed.append(task)
        elif plan.start > max(now, latest := terms.latest_start(task, now)):
            needed.append(task)  # its priority or deadline has changed
        elif terms.progress and plan.start <= now < latest and plan.made_at < urgent_at <= now:
            needed.append(task)  # it may have to make room
        elif plan.made_at < changed_at and now < latest and (task.backfill_since is None or terms.progress):
            stale.append((plan.made_at if terms.progress else plan.start, task.id, task))
    return needed + [task for *_, task in sorted(stale)[:MAX_REVISIONS]]


def _review_at(terms: Flexible) -> float:
    plan, since = terms.plan, terms.running_since
    assert plan
    if since is not None and (plan.verdict not in WHILE_RUNNING or since > plan.start + SLOT_S):
        return since  # it is running, but not as the plan had it
    if terms.progress and (paused_at := terms.progress.paused_at) and plan.start < paused_at:
        return paused_at  # something else has paused it
    if plan.verdict is Verdict.PAUSES:
        return plan.windows[0][1]
    if plan.site is None:
        return inf
    return plan.start + (MOVE_TIMEOUT_S if plan.verdict is Verdict.MOVED else 0)


def next_look(flexible: Iterable[Flexible], now: float) -> float:
    """When a plan is next due for review, if nothing else happens."""
    return min([hour_of(now) + HOUR, *(_review_at(terms) for terms in flexible if terms.plan)])


def following(task: PendingTask, plan: Plan | None) -> PendingTask:
    """The task as the queue should see it."""
    is_bound = plan and plan.site is not None and plan.verdict is not Verdict.PAUSES
    not_before, site = (plan.start, plan.site) if plan and is_bound else (None, None)
    if (task.not_before, task.site) == (not_before, site):
        return task
    return replace(task, not_before=not_before, site=site)
