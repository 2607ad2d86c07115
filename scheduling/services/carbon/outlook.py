"""Each site's grid now and ahead, with its capacity and the work planned there."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from hardware.grid import store
from hardware.grid.series import HOUR, hour_of
from hardware.models import CarbonSource, Site
from scheduling.core import capacity, snapshots
from scheduling.core.snapshots.carbon import deferrable_tasks
from scheduling.engine.carbon import Verdict
from scheduling.models import Deferral

PAST_HOURS, FRESH_HOURS = 24, 3
FIGURES = ("actual", "forecast", "own_forecast")


class Point(NamedTuple):
    start: datetime
    grams_per_kwh: float | None
    origin: str  # one of FIGURES, or empty if the hour is unknown
    renewable_pct: float | None
    planned_gpus: float  # the mean over the hour, of deferred tasks at their time limits


class Planned(NamedTuple):
    task: int
    name: str
    start: datetime
    end: datetime
    gpus: float
    advisory: bool


@dataclass(frozen=True)
class Outlook:
    site: Site
    source: CarbonSource | None  # has the basis, last error, credit and the forecast's measured error
    present: Point  # this hour; its figure may be a forecast, or missing
    reading_grams_per_kwh: float | None  # the latest actual figure, however old
    reading_age: timedelta | None  # since its hour ended; zero during that hour
    renewable_pct: float | None
    gpus: int
    free_gpus: float
    hours: list[Point]  # the last 24, this one and the next 48
    planned: list[Planned]  # in order of start; a task that pauses has one for each run

    @property
    def is_stale(self) -> bool:
        return self.reading_age is not None and self.reading_age > timedelta(hours=FRESH_HOURS)

    @property
    def cleanest(self) -> Point | None:
        """Of this hour and those to come."""
        ahead = [p for p in self.hours if p.start >= self.present.start and p.grams_per_kwh is not None]
        return min(ahead, key=lambda point: point.grams_per_kwh or 0, default=None)


def outlooks() -> list[Outlook]:
    """For every site, in a fixed number of queries."""
    moment = timezone.now()
    now = moment.timestamp()
    latest = (
        store.current().filter(site=OuterRef("site"), hour__lte=now, actual__isnull=False).order_by("-hour")
    )
    readings = CarbonSource.objects.annotate(
        last_hour=Subquery(latest.values("hour")[:1]), last_grams=Subquery(latest.values("actual")[:1])
    )
    sources = {source.pk: source for source in readings}
    span = range(hour_of(now) - PAST_HOURS * HOUR, hour_of(now) + store.AHEAD_S, HOUR)
    stored = store.hours(sources.values(), span.start, span.stop, now)
    planned, pools = _planned(), capacity.by_pool(moment).values()

    def outlook(site: Site) -> Outlook:
        source, rows, load = sources.get(site.pk), stored[site.pk], _gpus_by_hour(planned[site.pk], span)
        points = [point(hour, rows.get(hour, store.Hour()), load[hour]) for hour in span]
        present, last_hour, last_grams = points[PAST_HOURS], None, None
        if present.origin == "actual":
            last_hour, last_grams = hour_of(now), present.grams_per_kwh
        elif source:
            last_hour, last_grams = source.last_hour, source.last_grams
        gpus = capacity.add_up([row.gpus for row in pools if row.pool.site_id == site.pk])
        recent = points[PAST_HOURS - FRESH_HOURS : PAST_HOURS + 1]
        return Outlook(
            site=site,
            source=source,
            present=present,
            reading_grams_per_kwh=last_grams,
            reading_age=None if last_hour is None else timedelta(seconds=max(0, now - last_hour - HOUR)),
            renewable_pct=next(
                (p.renewable_pct for p in reversed(recent) if p.renewable_pct is not None), None
            ),
            gpus=gpus.total,
            free_gpus=gpus.free,
            hours=points,
            planned=planned[site.pk],
        )

    return [outlook(site) for site in Site.objects.all()]


def point(hour: int, row: store.Hour, planned_gpus: float = 0) -> Point:
    origin = next((name for name in FIGURES if getattr(row, name) is not None), "")
    return Point(snapshots.moment(hour), row.best, origin, row.renewable_pct, round(planned_gpus, 2))


def _planned() -> dict[int, list[Planned]]:
    plans = Deferral.objects.filter(
        task__in=deferrable_tasks(), verdict__in=(Verdict.DEFERRED, Verdict.PAUSES)
    )
    shown = ("name", "gpus", "limit_s", "ended_at", "is_paused", "deferrable")
    columns = ("site", "start", "windows", "advisory", *(f"task__{name}" for name in shown))
    found: dict[int, list[Planned]] = defaultdict(list)
    for plan in plans.select_related("task").only(*columns):
        name, gpus = plan.task.name, plan.task.gpus
        found[plan.site_id or 0] += [
            Planned(plan.pk, name, *each, gpus, plan.advisory) for each in plan.periods
        ]
    for planned in found.values():
        planned.sort(key=attrgetter("start"))
    return found


def _gpus_by_hour(planned: list[Planned], span: range) -> dict[int, float]:
    load: dict[int, float] = defaultdict(float)
    for task in planned:
        start, end = task.start.timestamp(), task.end.timestamp()
        for hour in range(hour_of(start), min(span.stop, int(end) + 1), HOUR):
            load[hour] += task.gpus * (min(end, hour + HOUR) - max(start, hour)) / HOUR
    return load
