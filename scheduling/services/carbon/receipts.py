"""Issuing a receipt for finished work, and filling in its emissions as the actual intensities arrive."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from hardware.grid import store
from hardware.grid.series import DAY, HOUR, hour_of
from hardware.models import CarbonSource
from scheduling.core import jobs, ledger, snapshots
from scheduling.engine.carbon.receipts import Line, Run, emissions, lines, total_kwh
from scheduling.models import (
    Allocation,
    EnergySource,
    Event,
    Receipt,
    Reservation,
    ReservationState,
    Task,
    UsageSummary,
)
from scheduling.models.attempt import PRESENT
from scheduling.models.task import DONE
from scheduling.services.carbon.energy import Meter, with_measured_power
from scheduling.services.tasks.transitions import ENDINGS

BATCH = 500
JUST_ENDED = timedelta(minutes=10)
AWAITED_FOR = timedelta(days=14)  # as far back as a feed is asked; files and fixed figures reach any age


class Pricing(NamedTuple):
    """The fields of a receipt that depend on intensities."""

    basis: str
    mixes_bases: bool
    grams: float | None
    time_saved_grams: float | None
    region_saved_grams: float | None
    intensities: dict[str, Any]


def issue_receipts() -> None:
    """The tick's step. It looks only at what has just ended; `catch_up` looks at everything."""
    since = timezone.now() - JUST_ENDED
    seen_late = Event.objects.filter(at__gte=since, kind__in=ENDINGS).values("task")  # after an outage
    # A union, since for an OR the database would read every task that there has been.
    recent = Task.objects.filter(ended_at__gte=since).order_by().values("id").union(seen_late.order_by())
    _issue(Task.objects.filter(id__in=recent), Reservation.objects.filter(end__gte=since))


def catch_up() -> None:
    while _issue(Task.objects.all(), Reservation.objects.all()):
        pass
    settle_awaited()


def settle_awaited() -> None:
    """Price the receipts that lack grams or savings, and whose intensities may have come since."""
    awaited = Q(grams=None) | Q(time_saved_grams=None)
    fixed = CarbonSource.objects.filter(kind=CarbonSource.Kind.FIXED).values("site")
    recent = Q(ended_at__gte=timezone.now() - AWAITED_FOR)
    _settle(Receipt.objects.filter(awaited, recent | Q(site__in=fixed) | Q(home__in=fixed)))


def settle_period(site: int, start: float, end: float) -> None:
    """Price again whatever depends on a site's hours that are new or corrected."""
    # A baseline begins before its run by the added wait, which is seldom more than a day.
    may_begin_by = Q(started_at__lt=snapshots.moment(end + DAY)) | Q(added_wait_s__gt=DAY)
    touched = Receipt.objects.filter(may_begin_by, ended_at__gte=snapshots.moment(start))
    _settle(touched.filter(Q(site=site) | Q(home=site)))


def use_measured_energy(work: Task | Reservation, board_kwh: float) -> Receipt | None:
    """Replace the estimate with what its GPUs drew over the whole run. None if it has no receipt."""
    tasks, reservations = ([work.pk], []) if isinstance(work, Task) else ([], [work.pk])
    with ledger.locked():
        _issue(Task.objects.filter(pk__in=tasks), Reservation.objects.filter(pk__in=reservations))
        receipt = Receipt.objects.filter(Q(task__in=tasks) | Q(reservation__in=reservations)).first()
        runs = [Run(*run) for run in receipt.runs] if receipt else []
        if receipt and board_kwh > 0 and sum(run.board_kwh for run in runs) > 0:
            receipt.runs = with_measured_power(runs, board_kwh)
            receipt.energy_kwh = total_kwh(lines(receipt.runs, {}))
            receipt.energy_source = EnergySource.MEASURED
            _price([receipt])
            receipt.save()
            correct_reports(receipt.ended_at)
    return receipt


def _issue(tasks: QuerySet[Task], reservations: QuerySet[Reservation]) -> int:
    """Work that never ran has no receipt. A reservation gets its receipt once its borrowers have gone."""
    ran = Exists(Allocation.objects.filter(task=OuterRef("pk")))
    tasks = tasks.filter(ran, state__in=DONE, ended_at__isnull=False, receipt=None).select_related("deferral")
    reservations = reservations.filter(state=ReservationState.ENDED, started_at__isnull=False, receipt=None)
    borrowers = Allocation.objects.filter(parent__reservation=OuterRef("pk"), task__reservation=None)
    reservations = reservations.exclude(Exists(borrowers.filter(replica__state__in=PRESENT)))
    done, ended = list(tasks.order_by()[:BATCH]), list(reservations.order_by()[:BATCH])
    if not (done or ended):
        return 0
    meter = Meter(done, ended)
    receipts = [*map(meter.for_task, done), *map(meter.for_reservation, ended)]
    _price(receipts)
    Receipt.objects.bulk_create(receipts, ignore_conflicts=True)  # the tick and `catch_up` may both find one
    return len(receipts)


def _settle(receipts: QuerySet[Receipt]) -> None:
    ids = list(receipts.order_by("ended_at").values_list("id", flat=True))
    for first in range(0, len(ids), BATCH):
        with ledger.locked():  # so that a measurement is not overwritten with grams from the estimate
            changed = _price(list(Receipt.objects.filter(id__in=ids[first : first + BATCH])))
            Receipt.objects.bulk_create(
                changed, update_conflicts=True, unique_fields=["id"], update_fields=Pricing._fields
            )
            if changed:
                correct_reports(min(each.ended_at for each in changed))


def correct_reports(changed_at: datetime) -> None:
    """Have the reports' summary worked out again, if it covers work that ended at that time."""
    if UsageSummary.discard(changed_at):
        jobs.send("reports.summarise")


def _price(receipts: Sequence[Receipt]) -> list[Receipt]:
    """Fill in the grams that can be known, and return the receipts that changed."""
    sites = {run[0] for each in receipts for run in each.runs} | {each.home_id for each in receipts}
    sources = list(CarbonSource.objects.filter(site__in=sites - {None}))
    if not sources:
        return []
    start = min(each.started_at.timestamp() - each.added_wait_s for each in receipts)
    end = max(each.ended_at.timestamp() for each in receipts) + HOUR
    hours = store.hours(sources, start, end, timezone.now().timestamp())
    actual = {site: store.series(hours[site], "actual").known() for site in sites if site}
    bases = {source.pk: source.basis for source in sources}
    changed = []
    for receipt in receipts:
        priced = {part: lines(runs, actual) for part, runs in receipt.parts().items()}
        grams, by_time, by_region = emissions(priced)
        if (grams is None and receipt.grams is not None) or (
            by_time is None and receipt.time_saved_grams is not None
        ):
            continue  # it was priced by an earlier source, whose hours the present one lacks
        used = {bases.get(site) for site in (receipt.home_id, *(run[0] for run in receipt.runs))} - {None}
        kept = _intensities(chain(*priced.values()), bases)
        pricing = Pricing(bases.get(receipt.site_id, ""), len(used) > 1, grams, by_time, by_region, kept)
        if pricing != tuple(getattr(receipt, name) for name in Pricing._fields):
            for name, value in pricing._asdict().items():
                setattr(receipt, name, value)
            changed.append(receipt)
    return changed


def _intensities(priced: Iterable[Line], bases: Mapping[int, str]) -> dict[str, Any]:
    """The intensities that priced these lines, in the form of `Receipt.intensities`."""
    kept: dict[str, Any] = {}
    for line in priced:
        if line.grams_per_kwh is not None:
            site = kept.setdefault(str(line.run.site), {"basis": bases[line.run.site], "hours": {}})
            site["hours"][str(hour_of(line.start))] = line.grams_per_kwh
    return kept
