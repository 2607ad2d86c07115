"""Importing a file of a site's hourly carbon intensities."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from statistics import fmean

from hardware.errors import BadFile
from hardware.grid import store
from hardware.grid.files import read_intensities
from hardware.grid.series import HOUR, Basis, Hourly
from hardware.models import CarbonSource, Site
from hardware.phrases import Phrase
from hardware.tables import Spelling
from scheduling.core import access, ledger, snapshots
from scheduling.core.validation import validate
from scheduling.engine.messages import Message, sentences
from scheduling.errors import Conflict, Invalid
from scheduling.models import User
from scheduling.services.carbon.sources import REFRESH_EVERY, Kind, apply_readings, record_change


@dataclass(frozen=True)
class Imported:
    source: CarbonSource
    hours: int
    changed: int
    start: datetime
    end: datetime
    mean_grams_per_kwh: float
    notes: tuple[str, ...]


def import_carbon(
    user: User | None,
    site: Site,
    data: bytes,
    name: str,
    basis: Basis | None = None,
    zone: tzinfo = UTC,
    spelling: Spelling | None = None,
    *,
    replace_source: bool = False,
) -> Imported:
    """Add a file's hours. A site with a feed keeps it, and gains history.

    A fixed figure, or files on another basis, give way only with `replace_source`.
    An unsaved site is created once the file has been read. No user means the command line.
    """
    access.require_admin(user, Phrase("import carbon intensities"))
    present = CarbonSource.objects.filter(site=site.pk).exclude(kind=Kind.FIXED).first()
    try:
        readings = read_intensities(
            data, name, basis or (Basis(present.basis) if present else None), zone, spelling
        )
    except BadFile as error:
        raise Invalid.at("file", str(error)) from None
    with ledger.locked() as now:
        if site.pk is None:
            site.name = site.name.strip()
            validate(site, validate_unique=False)
            site.save()
        source = CarbonSource.objects.filter(site=site).first()
        replaced = ""
        if not source or not source.is_feed:
            replaced = _replacement(source, readings.basis) if source else ""
            if replaced and not replace_source:
                problem = Phrase(
                    "The file would replace {replaced}. To go ahead, tick Replace or pass --replace.",
                    replaced=replaced,
                )
                raise Conflict(problem, fields={"replace": [problem]})
            source = CarbonSource(site=site, kind=Kind.FILE, basis=readings.basis.value, fetched_at=now)
            source.refresh_at = now + REFRESH_EVERY
            source.save()
        elif source.basis != readings.basis:
            raise Conflict(
                Phrase(
                    "{source} gives {site} figures that are {basis}, and the file's are not. "
                    "Import the same basis, or remove the source first.",
                    source=source,
                    site=site,
                    basis=Basis(source.basis).label,
                )
            )
        ahead = {hour: grams for hour, grams in readings.actual.items() if hour > now.timestamp()}
        changed = store.save(source, replace(readings, forecast=ahead))
        said = (Message("source_replaced", replaced=replaced),) if replaced else ()
        imported = Message("intensity_imported", hours=len(readings.actual), site=site)
        record_change(sentences(imported, *said), user)
    apply_readings(source, changed, now)
    start, end = min(readings.actual), max(readings.actual) + HOUR
    notes = said + readings.notes
    if (
        not source.is_feed
        and not store.outlooks([source], now.timestamp()).get(site.pk, Hourly.of({})).known()
    ):
        notes += (
            Phrase("The figures end over a day ago, so they price past work but cannot guide new work."),
        )
    mean = fmean(readings.actual.values())
    return Imported(
        source,
        len(readings.actual),
        len(changed),
        snapshots.moment(start),
        snapshots.moment(end),
        mean,
        notes,
    )


def _replacement(source: CarbonSource, basis: Basis) -> str:
    """What a file on this basis would take the place of, if anything."""
    was = Basis(source.basis).label
    if source.kind == Kind.FIXED:
        return Phrase(
            "the fixed figure of {site}, {grams:g} g/kWh ({basis}), leaving it no figure outside the file's "
            "hours",
            site=source.site,
            grams=source.fixed_grams_per_kwh,
            basis=was,
        )
    if basis == source.basis:
        return ""
    return Phrase("the basis of {site}, '{old}', with '{new}'", site=source.site, old=was, new=basis.label)
