"""A task's runs so far and those that are planned, beside its site's intensity."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from hardware.grid import store
from hardware.grid.series import DAY, HOUR, hour_of
from hardware.models import CarbonSource
from scheduling.models import Deferral, Task
from scheduling.services.carbon.outlook import Point, point

MAX_PAST_S = 28 * DAY
MARGIN_S = 2 * HOUR

Period = tuple[datetime, datetime]


@dataclass(frozen=True)
class Course:
    source: CarbonSource
    hours: list[Point]
    ran: list[Period]
    planned: list[Period]  # from now on, until its time limit
    plan: Deferral | None  # None once nothing is planned

    @property
    def finish(self) -> datetime | None:
        return self.planned[-1][1] if self.planned else None

    @property
    def pauses_ahead(self) -> int:
        return max(0, len(self.planned) - 1)


def course(task: Task) -> Course | None:
    """None unless the planner has shifted it, or advises to, at a site with carbon data."""
    plan, now = Deferral.objects.filter(task=task).first(), timezone.now()
    if not plan or not (plan.shifted or plan.site_id):
        return None
    site = plan.site_id or task.allocations.order_by("id").values_list("pool__site", flat=True).last()
    if not (
        source := CarbonSource.objects.select_related("site").filter(site=site or task.pool.site_id).first()
    ):
        return None
    ran = [(start, end or now) for start, end in task.attempts.values_list("started_at", "ended_at")]
    planned = [(max(start, now), end) for start, end in plan.periods if end > now]
    last = max(end for _, end in [*ran, *planned, (now, task.ended_at or now)]).timestamp()
    first = max(task.submitted_at.timestamp(), min(last, now.timestamp()) - MAX_PAST_S)
    span = range(
        hour_of(first - MARGIN_S), int(min(last + MARGIN_S, now.timestamp() + store.LONG_RANGE_S)), HOUR
    )
    rows = store.hours([source], span.start, span.stop, now.timestamp())[source.pk]
    hours = [point(hour, rows.get(hour, store.Hour())) for hour in span]
    return Course(source, hours, ran, planned, plan if planned else None)
