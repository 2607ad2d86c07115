"""The sums of the settled past, worked out afresh in the background.

Each row is either in the summary or among `unsettled`, never both, so the two together are current.
"""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
from django.conf import settings
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from hardware.grid.series import HOUR
from scheduling.core.bulk import InParts, Seconds
from scheduling.engine.fleet import Kind
from scheduling.engine.parts import WHOLE
from scheduling.models import Allocation, UsageSummary
from scheduling.services.reports import charges
from scheduling.services.reports.sources import LEDGER, SOURCES, Source, add_up, holds

REFRESH_S = 900
SETTLES_AFTER = timedelta(minutes=5)  # an end is sometimes recorded a little after it happened
TOO_OLD = timedelta(hours=1)  # with no worker running, a reader refreshes it
HOURS_KEPT = 8 * 24


def refresh() -> UsageSummary:
    now = timezone.now()
    last_ids = {_name(s): s.model._default_manager.aggregate(last=Max("pk"))["last"] or 0 for s in SOURCES}
    summary = UsageSummary(pk=1, until=now - SETTLES_AFTER, zone=settings.TIME_ZONE, last_ids=last_ids)
    ledger = _settled(summary, LEDGER)  # too long to keep in memory, so each use reads it
    summary.months = add_up(holds(ledger, now), lambda source: _settled(summary, source), now)
    recent = ledger.filter(end__gt=summary.until - timedelta(hours=HOURS_KEPT))
    summary.hours = mean_gpus(recent, first_hour(summary), HOURS_KEPT)
    summary.charges = charges.add_up(holds(ledger, now))
    fields = ["until", "zone", "last_ids", "months", "hours", "charges"]
    UsageSummary.objects.bulk_create(
        [summary], update_conflicts=True, unique_fields=["id"], update_fields=fields
    )
    return summary


def current(now: datetime, *columns: str) -> UsageSummary:
    """The summary, refreshed if need be. Of its large columns, only these are read."""
    usable = UsageSummary.objects.filter(zone=settings.TIME_ZONE, until__range=(now - TOO_OLD, now))
    found = usable.only("until", "last_ids", *columns).first()
    return found if found and set(found.last_ids) == set(map(_name, SOURCES)) else refresh()


def unsettled(summary: UsageSummary, source: Source) -> Any:
    """The rows that the summary lacks, as the source's own kind of queryset."""
    was_open = Q(**{f"{source.closing}__gt": summary.until})
    # Test for NULL only in a nullable column: otherwise SQLite stops using the index.
    if getattr(source.model, source.closing).field.null:
        was_open |= Q(**{source.closing: None})
    is_new = Q(pk__gt=summary.last_ids[_name(source)])
    return source.model._default_manager.filter(was_open | is_new).order_by()


def first_hour(summary: UsageSummary) -> int:
    return int(summary.until.timestamp() // HOUR) + 1 - HOURS_KEPT


def mean_gpus(rows: QuerySet[Allocation], first_hour: int, count: int) -> dict[str, list[float]]:
    """The mean GPUs held in each of `count` hours, by kind of holder. Hour 0 is the Unix epoch."""
    found = {}
    for kind in Kind:
        spans = rows.filter(kind=kind, parent=None).values_list(
            Seconds("start"), Seconds("end"), InParts("gpus")
        )
        start, end, parts = np.array(list(spans), dtype=float).reshape(-1, 3).T
        edges = np.clip(np.concatenate([start, end]) / HOUR - first_hour, 0, count)
        change, hour = np.concatenate([parts, -parts]) / WHOLE, edges.astype(int)
        # A change counts in full in each hour from its own, less the part of that hour which came before it.
        full = np.bincount(hour, change, count + 1).cumsum()
        found[kind.value] = (full - np.bincount(hour, change * (edges - hour), count + 1))[:count].tolist()
    return found


def _settled(summary: UsageSummary, source: Source) -> Any:
    older = {f"{source.closing}__lte": summary.until, "pk__lte": summary.last_ids[_name(source)]}
    return source.model._default_manager.filter(**older).order_by()


def _name(source: Source) -> str:
    return source.model._meta.db_table
