"""Receipts added up."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from django.db.models import Count, F, Q, QuerySet, Sum

from hardware.grid.series import HOUR
from hardware.phrases import Phrase
from scheduling.models import Group, Project, Receipt

By = Literal["group", "project", "month"]

_LOSS = Q(time_saved_grams__lt=-F("region_saved_grams"))
SUMS = {
    "receipts": Count("id"),
    "priced": Count("grams"),
    "compared": Count("time_saved_grams"),
    "shifted": Count("home"),
    "losses": Count("id", filter=_LOSS),
    "gpu_hours": Sum("gpu_hours"),
    "energy_kwh": Sum("energy_kwh"),
    "grams": Sum("grams"),
    "time_saved_grams": Sum("time_saved_grams"),
    "region_saved_grams": Sum("region_saved_grams"),
    "added_wait_s": Sum("added_wait_s"),
    "across_bases": Count("id", filter=Q(mixes_bases=True)),
}


@dataclass
class Total:
    """Savings are net of losses. Receipts that lack intensities add energy, and no grams."""

    key: int | date | None = None  # a group's or project's id, or the first of a month
    name: str = Phrase("All")
    receipts: int = 0
    priced: int = 0
    compared: int = 0  # those whose saving is known
    shifted: int = 0
    losses: int = 0  # shifts that turned out worse
    across_bases: int = 0  # those compared with a site on another basis
    gpu_hours: float = 0
    energy_kwh: float = 0
    grams: float | None = None
    time_saved_grams: float | None = None
    region_saved_grams: float | None = None
    added_wait_s: float = 0
    bases: list[str] = field(default_factory=list)

    @property
    def unpriced(self) -> int:
        return self.receipts - self.priced

    @property
    def uncompared(self) -> int:
        """Shifts that have grams, but whose saving or loss is not known."""
        return self.priced - self.compared

    @property
    def mixes_bases(self) -> bool:
        """If so, say so beside the figure."""
        return len(self.bases) > 1 or self.across_bases > 0

    @property
    def saved_grams(self) -> float | None:
        return (self.time_saved_grams or 0) + (self.region_saved_grams or 0) if self.compared else None

    @property
    def baseline_grams(self) -> float | None:
        """Had everything started at home when it first could have."""
        return None if self.grams is None else self.grams + (self.saved_grams or 0)

    @property
    def saved_pct(self) -> float | None:
        baseline, saved = self.baseline_grams, self.saved_grams
        return 100 * saved / baseline if baseline and saved is not None else None

    @property
    def mean_added_wait_h(self) -> float:
        """Over the tasks that were shifted."""
        return self.added_wait_s / HOUR / self.shifted if self.shifted else 0

    def add(self, basis: str, sums: list[float | None]) -> None:
        for name, value in zip(SUMS, sums, strict=True):
            if value is not None:
                setattr(self, name, (getattr(self, name) or 0) + value)
        if basis and basis not in self.bases:
            self.bases = sorted([*self.bases, basis])


def totals(by: By, receipts: QuerySet[Receipt] | None = None) -> tuple[list[Total], Total]:
    """A row for each group or project (most emitted first) or month (latest first), and their sum."""
    counted = (Receipt.objects.all() if receipts is None else receipts).filter(counted=True).order_by()
    rows: dict[int | date, Total] = {}
    whole = Total()
    sums = {f"sum_{name}": each for name, each in SUMS.items()}
    for key, basis, *values in counted.values_list(by, "basis").annotate(**sums):
        rows.setdefault(key, Total(key)).add(basis, values)
        whole.add(basis, values)
    if by == "month":
        for month, row in rows.items():
            row.name = f"{month:%Y-%m}"
        return sorted(rows.values(), key=lambda row: row.name, reverse=True), whole
    for key, name in (
        (Group if by == "group" else Project).objects.filter(pk__in=rows).values_list("id", "name")
    ):
        rows[key].name = name
    return sorted(rows.values(), key=lambda row: (-(row.grams or 0), row.name)), whole
