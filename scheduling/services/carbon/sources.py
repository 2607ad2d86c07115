"""Choosing where a site's intensities come from, and keeping them fresh."""

import logging
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from hardware.grid import providers, store
from hardware.grid.feeds import gb
from hardware.grid.feeds.responses import FeedError
from hardware.grid.series import HOUR, Basis, Readings
from hardware.models import CarbonSource, Site
from hardware.phrases import Phrase, marked
from scheduling.core import access, events, jobs, ledger
from scheduling.core.jobs import request_tick
from scheduling.core.validation import validate
from scheduling.engine.messages import Message
from scheduling.errors import Invalid
from scheduling.models import EventKind, Scheduler, User
from scheduling.services.carbon import receipts

log = logging.getLogger(__name__)

Kind = CarbonSource.Kind
REFRESH_EVERY = timedelta(minutes=30)
BASES_OFFERED: dict[str, tuple[Basis, ...]] = {  # the first is the default
    Kind.GB: (Basis.DIRECT,),
    Kind.ELECTRICITY_MAPS: (Basis.LIFECYCLE, Basis.DIRECT),
    Kind.WATTTIME: (Basis.MARGINAL,),
    Kind.FILE: tuple(Basis),
    Kind.FIXED: tuple(Basis),
}
NEEDS: dict[str, tuple[str, ...]] = {
    Kind.ELECTRICITY_MAPS: ("region", "secret"),
    Kind.WATTTIME: ("region", "username", "secret"),
    Kind.FIXED: ("fixed_grams_per_kwh",),
}


@dataclass(frozen=True, kw_only=True)
class SourceSpec:
    """What an admin fills in. Errors name these fields. Those that the kind does not use are dropped."""

    kind: str
    basis: str = ""  # empty is the kind's default; a kind with only one ignores it
    region: str = ""
    username: str = ""
    secret: str = field(default="", repr=False)  # empty keeps the stored one, unless the kind changes
    fixed_grams_per_kwh: float | None = None


@sensitive_variables()
def configure(user: User | None, site: Site, spec: SourceSpec) -> CarbonSource:
    """Keep the history of each basis, and delete forecasts from another grid or provider."""
    access.require_admin(user, Phrase("choose a site's carbon source"))
    with ledger.locked() as now:
        old = CarbonSource.objects.filter(site=site).first()
        if old and old.kind == spec.kind and not spec.secret:
            spec = replace(spec, secret=old.secret)
        source = _draft(site, spec)
        source.refresh_at = None if source.kind == Kind.FIXED else now
        if not old or _series(old) != _series(source):
            store.forget_future(source, now.timestamp())
        source.save()
        record_change(Message("source_set", site=site, source=source), user)
        jobs.send("carbon.refresh", site.pk)
    if source.kind == Kind.FIXED:
        receipts.settle_awaited()
    return source


def disconnect(user: User, site: Site) -> None:
    """Forget the source and its key. History and receipts stay."""
    access.require_admin(user, Phrase("remove a site's carbon source"))
    with ledger.locked():
        if CarbonSource.objects.filter(site=site).delete()[0]:
            record_change(Message("source_removed", site=site), user)


def _draft(site: Site, spec: SourceSpec) -> CarbonSource:
    if not (bases := BASES_OFFERED.get(spec.kind)):
        raise Invalid.at("kind", Phrase("Choose one of {choices}.", choices=Kind.values))
    basis = spec.basis if spec.basis and len(bases) > 1 else bases[0]
    if basis not in bases:
        raise Invalid.at("basis", Phrase("This source offers {bases:or}.", bases=list(bases)))
    source = CarbonSource(site=site, kind=spec.kind, basis=str(basis))
    for name in NEEDS.get(spec.kind, ()):
        value = getattr(spec, name)
        setattr(source, name, value.strip() if isinstance(value, str) else value)
        if getattr(source, name) in ("", None):
            raise Invalid.at(name, Phrase("{source} needs this.", source=Kind(source.kind).label))
    if spec.kind == Kind.GB:
        source.region = spec.region.strip().upper()
        try:
            gb.region_path(source.region)
        except FeedError as error:
            raise Invalid.at("region", str(error)) from None
    validate(source, validate_unique=False)
    return source


def _series(source: CarbonSource) -> tuple[str, str, str]:
    return source.kind, source.region, source.basis


def request_refreshes() -> None:
    """Each site has a job of its own, so that a slow provider delays no other."""
    for site in CarbonSource.objects.filter(refresh_at__lte=timezone.now()).values_list("site", flat=True):
        jobs.send("carbon.refresh", site)


@sensitive_variables()
def refresh(site: int) -> None:
    """If it is due: ask the provider, and renew our forecast. After a failure the old figures stand."""
    now = timezone.now()
    due = CarbonSource.objects.filter(site=site, refresh_at__lte=now)
    if not (source := due.first()):
        return
    readings, error, pause = None, "", REFRESH_EVERY
    if source.is_feed:
        try:
            readings = _fetch(source, now)
        except FeedError as failure:
            log.warning("No carbon data for %s: %s", source.site, failure)
            error, pause = str(failure), max(pause, timedelta(seconds=failure.retry_after_s or 0))
    with ledger.locked():
        # An admin may have chosen another source while the provider was answering.
        unchanged = due.filter(kind=source.kind, region=source.region, basis=source.basis)
        if source.secret not in unchanged.values_list("secret", flat=True):
            return
        news = {"fetched_at": now, "note": " ".join(readings.notes)} if readings else {}
        if not unchanged.update(refresh_at=now + pause, error=error, **news):
            return
        changed = store.save(source, readings) if readings else []
    apply_readings(source, changed, now)


def _fetch(source: CarbonSource, now: datetime) -> Readings:
    readings = providers.fetch(source, now.timestamp())
    if not (readings.actual or readings.forecast):
        raise FeedError(marked("The provider answered with no figures."))
    return readings


def apply_readings(source: CarbonSource, changed_hours: list[int], now: datetime) -> None:
    store.renew_forecast(source, now.timestamp())
    Scheduler.set(carbon_changed_at=timezone.now())
    request_tick()
    if changed_hours:
        receipts.settle_period(source.pk, changed_hours[0], changed_hours[-1] + HOUR)


def record_change(message: str, user: User | None) -> None:
    Scheduler.set(carbon_changed_at=ledger.now())
    events.record(EventKind.SETTINGS_CHANGED, None, message, by=user)
