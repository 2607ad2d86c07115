"""For the task form: starting now against what the planner would choose."""

from dataclasses import dataclass, replace
from datetime import datetime

from django.utils import timezone

from hardware.grid.series import HOUR
from scheduling.core import snapshots
from scheduling.core.snapshots.carbon import flexible_tasks, planned_tasks
from scheduling.core.snapshots.groups import group_quotas
from scheduling.core.snapshots.run_times import predict
from scheduling.engine.carbon import Flexible, Progress
from scheduling.engine.carbon.load import SLOT_S
from scheduling.engine.carbon.search_space import SearchSpace
from scheduling.models import Scheduler
from scheduling.services.carbon import planning
from scheduling.services.tasks.accounts import as_pending
from scheduling.services.tasks.create import Draft
from scheduling.services.tasks.snapshot import tasks_and_nodes


@dataclass(frozen=True)
class Preview:
    """Forecast grams over the whole time limit; None without data. With no `site`, waiting gains nothing."""

    grams_now: float | None
    grams_later: float | None
    start: datetime
    delay_h: float
    site: str | None
    reason: str
    advise_only: bool
    pauses: int
    finish: datetime  # if it needs its whole limit

    @property
    def saved_grams(self) -> float:
        return (self.grams_now or 0) - (self.grams_later or 0)

    @property
    def saved_pct(self) -> float:
        return 100 * self.saved_grams / self.grams_now if self.grams_now else 0


def preview(draft: Draft) -> Preview | None:
    """The plan that the draft would get if it were deferrable.

    None for a task in a reservation, which is never deferred, and for one that waits for other tasks, which
    is planned only once they end.
    """
    task, now, scheduler = draft.task, timezone.now(), Scheduler.get()
    if task.reservation_id or draft.predecessors:
        return None
    pending = as_pending(task, draft.roles, draft.pools)
    pending.submitted = now.timestamp()
    terms = Flexible(task.deadline.timestamp() if task.deadline else None, task.energy_kwh)
    if task.resumable:
        terms = terms._replace(progress=Progress(task.left_s, task.restart_cost_s))
    flexible = flexible_tasks(planned_tasks()) | {pending.id: terms}
    reach = snapshots.moment(SearchSpace(pending, terms, now.timestamp()).end + SLOT_S)
    outline = tasks_and_nodes(now, until=reach)
    snapshot = replace(outline, groups=group_quotas(now))
    predict(snapshot)
    running = planning.running_tasks(flexible)
    plan = planning.planner(snapshot, flexible, scheduler, running).plan([pending])[pending.id]
    return Preview(
        grams_now=plan.grams_at_once,
        grams_later=plan.grams,
        start=snapshots.moment(plan.start),
        delay_h=(plan.start - plan.made_at) / HOUR,
        site=plan.site,
        reason=plan.advice if scheduler.carbon_advise_only else plan.reason,
        advise_only=scheduler.carbon_advise_only,
        pauses=len(plan.windows) - 1,
        finish=snapshots.moment(plan.windows[-1][1]),
    )
