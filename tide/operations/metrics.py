"""Prometheus metrics. Each is read from the database, so every web process gives the same answer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from django.db.models import Count, Min, Q, Sum
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from hardware.models import CarbonSource, Node
from scheduling.core import capacity
from scheduling.models import Reservation, ReservationState, Scheduler, Task, TaskState
from scheduling.models.reservation import LIVE
from scheduling.models.task import ELIGIBLE_AT
from scheduling.services.sync import health

QUANTILES = (0.5, 0.95)
WAITS_OVER = timedelta(hours=24)


class Installation(Collector):
    def collect(self) -> Iterator[Gauge]:
        now = timezone.now()
        for gauges in (_pools, _work, _waits, _tick, _feeds):
            yield from gauges(now)


def exposition() -> bytes:
    return generate_latest(Installation())


def _gauge(name: str, meaning: str, labels: Sequence[str], rows: Iterable[Sequence[Any]]) -> Gauge:
    """Each row is its labels' values, then its number. One whose number is unknown is left out."""
    gauge = Gauge(f"tide_{name}", meaning, labels=labels)
    for *values, number in rows:
        if number is not None:
            gauge.add_metric([str(value) for value in values], number)
    return gauge


def _pools(now: datetime) -> Iterator[Gauge]:
    pools, troubles = capacity.by_pool(now), health.outages()
    in_service = [(pool, row.gpus_in_service) for pool, row in pools.items()]
    yield _gauge("gpus", "GPUs in service.", ["pool"], in_service)
    for name, figure, meaning in (
        ("gpus_used", "in_use", "GPUs held now by reservations or tasks."),
        ("gpus_free", "free", "GPUs that new work could have now."),
        ("gpus_unavailable", "unavailable", "GPUs that are neither held by work of ours nor free."),
    ):
        yield _gauge(name, meaning, ["pool"], [(pk, getattr(row.gpus, figure)) for pk, row in pools.items()])
    yield _gauge(
        "backend_up",
        "0 while a pool's live tasks cannot be followed.",
        ["pool"],
        [(pool, pool not in troubles) for pool in pools],
    )
    nodes = Node.objects.order_by().values_list("pool", "state").annotate(Count("id"))
    yield _gauge("nodes", "Nodes.", ["pool", "state"], nodes)


def _work(now: datetime) -> Iterator[Gauge]:
    tasks = dict(Task.objects.order_by().values_list("state").annotate(Count("id")))
    yield _gauge("tasks", "Tasks.", ["state"], [(state, tasks.get(state, 0)) for state in TaskState.values])
    live = dict(
        Reservation.objects.filter(state__in=LIVE).order_by().values_list("state").annotate(Count("id"))
    )
    rows = [(state, live.get(state, 0)) for state in ReservationState.values if state in LIVE]
    yield _gauge("reservations", "Undecided, upcoming and running reservations.", ["state"], rows)
    pending = Task.objects.queued().order_by().values_list("group__name")
    queues = list(pending.annotate(Count("id"), Sum("gpus"), oldest=Min(ELIGIBLE_AT)))
    yield _gauge("queue_tasks", "Waiting tasks.", ["group"], [(group, n) for group, n, _, _ in queues])
    yield _gauge(
        "queue_gpus", "GPUs that waiting tasks want.", ["group"], [(group, n) for group, _, n, _ in queues]
    )
    ages = [(group, _age_s(now, oldest)) for group, _, _, oldest in queues]
    yield _gauge(
        "queue_oldest_seconds", "Time since the oldest waiting task joined the queue.", ["group"], ages
    )


def _waits(now: datetime) -> Iterator[Gauge]:
    since = now - WAITS_OVER
    recent = Task.objects.filter(
        Q(ended_at=None) | Q(ended_at__gte=since), started_at__gte=since, reservation=None
    )
    waits = defaultdict(list)
    for group, submitted, started in recent.order_by().values_list("group__name", ELIGIBLE_AT, "started_at"):
        assert started
        if started >= submitted:  # or it has been retried since
            waits[group].append((started - submitted).total_seconds())
    yield _gauge(
        "wait_seconds",
        "Time from joining the queue to first start, of queued tasks that started in the last 24 hours.",
        ["group", "quantile"],
        [(group, q, np.quantile(seconds, q)) for group, seconds in waits.items() for q in QUANTILES],
    )


def _tick(now: datetime) -> Iterator[Gauge]:
    state = Scheduler.get()
    for name, meaning, number in (
        ("tick_age_seconds", "Time since the last tick ended.", _age_s(now, state.last_tick_at)),
        ("tick_duration_seconds", "How long the last tick took.", state.last_tick_s),
        ("tick_failed", "1 if a step of the last tick failed.", bool(state.last_tick_error)),
        ("scheduler_stalled", "1 if no tick has ended lately, or ever.", state.stalled),
        ("scheduler_paused", "1 while an operator has paused the queue.", state.paused),
    ):
        yield _gauge(name, meaning, [], [[number]])


def _feeds(now: datetime) -> Iterator[Gauge]:
    feeds = list(
        CarbonSource.objects.exclude(refresh_at=None).values_list("site__name", "fetched_at", "error")
    )
    ages = [(site, _age_s(now, fetched_at)) for site, fetched_at, _ in feeds]
    yield _gauge("carbon_feed_age_seconds", "Time since a site's feed last gave figures.", ["site"], ages)
    failing = [(site, bool(error)) for site, _, error in feeds]
    yield _gauge("carbon_feed_failing", "1 if the feed's last refresh failed.", ["site"], failing)


def _age_s(now: datetime, then: datetime | None) -> float | None:
    return None if then is None else max(0, (now - then).total_seconds())
