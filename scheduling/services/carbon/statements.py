"""A receipt in full, line by line, from nothing but what is stored on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby

from hardware.models import Site
from hardware.tables import write_csv
from scheduling.engine.carbon import receipts
from scheduling.engine.carbon.receipts import Line, Part, Run
from scheduling.models import Receipt

COLUMNS = (
    *("part", "row", "attempt", "site", "basis", "start", "end", "seconds", "restart", "gpus", "watts"),
    *("energy_source", "pue", "kwh", "grams_per_kwh", "grams"),
)
MEAN_PLACES = 9  # enough for a mean intensity times the energy to give the grams back


@dataclass(frozen=True)
class Lines:
    lines: Sequence[Line]

    @property
    def kwh(self) -> float:
        return receipts.total_kwh(self.lines)

    @property
    def grams(self) -> float | None:
        return receipts.total_grams(self.lines)

    @property
    def restarts(self) -> "Lines":
        return Lines([line for line in self.lines if line.is_restart])

    def by_run(self) -> list["Lines"]:
        return [Lines(list(lines)) for _, lines in groupby(self.lines, key=lambda line: line.run)]


class Statement:
    def __init__(self, receipt: Receipt) -> None:
        self.receipt = receipt
        self.has_hours = bool(receipt.intensities) or (receipt.grams is None and bool(receipt.runs))
        if self.has_hours:
            hours = receipt.hours()
            self.parts = {part: Lines(receipts.lines(runs, hours)) for part, runs in receipt.parts().items()}
        else:
            self.parts = dict(_from_totals(receipt))
        sites = {line.run.site for part in self.parts.values() for line in part.lines}
        self.sites = dict(Site.objects.filter(pk__in=sites).values_list("id", "name"))

    def basis(self, site: int) -> str:
        if kept := self.receipt.intensities.get(str(site)):
            return str(kept["basis"])
        return self.receipt.basis if site == self.receipt.site_id else ""

    def as_csv(self) -> str:
        return write_csv(COLUMNS, ([row.get(name) for name in COLUMNS] for row in self._rows()))

    def _rows(self) -> Iterator[dict[str, object]]:
        for part, found in self.parts.items():
            for line in found.lines:
                yield {"part": part, "row": "line", **self._cells(line)}
            yield {"part": part, "row": "total", "kwh": found.kwh, "grams": found.grams}
        if self.receipt.home_id:
            yield {"part": "saved_by_time", "row": "total", "grams": self.receipt.time_saved_grams}
            yield {"part": "saved_by_region", "row": "total", "grams": self.receipt.region_saved_grams}

    def _cells(self, line: Line) -> dict[str, object]:
        run = line.run
        return {
            "attempt": run.attempt,
            "site": self.sites.get(run.site),
            "basis": self.basis(run.site),
            "start": datetime.fromtimestamp(line.start, UTC).isoformat(timespec="milliseconds"),
            "end": datetime.fromtimestamp(line.end, UTC).isoformat(timespec="milliseconds"),
            "seconds": line.seconds,
            "restart": line.is_restart,
            "gpus": run.gpus,
            **({"watts": run.watts, "pue": run.pue} if run.stated_kwh is None else {}),
            "energy_source": self.receipt.energy_source,
            "kwh": line.kwh,
            "grams_per_kwh": line.grams_per_kwh,
            "grams": line.grams,
        }


def _from_totals(receipt: Receipt) -> Iterator[tuple[Part, Lines]]:
    """For a receipt that was priced before intensities were kept: a line for each part, at its mean."""
    moved = receipt.region_saved_grams
    grams = {
        Part.RAN: receipt.grams,
        Part.AT_HOME: None if receipt.grams is None or moved is None else receipt.grams + moved,
        Part.UNSHIFTED: receipt.baseline_grams,
    }
    for part, runs in receipt.parts().items():
        kwh = round(sum(run.stated_kwh or 0 for run in runs) or receipt.energy_kwh, receipts.KWH_PLACES)
        earlier_s = receipt.added_wait_s if part is Part.UNSHIFTED else 0
        start, end = (at.timestamp() - earlier_s for at in (receipt.started_at, receipt.ended_at))
        site = receipt.site_id if part is Part.RAN else receipt.home_id or receipt.site_id
        mean = None if (total := grams[part]) is None else round(total / kwh, MEAN_PLACES) if kwh else 0
        yield part, Lines([Line(Run(site, start, end, kwh, kwh), start, end, False, kwh, mean)])
