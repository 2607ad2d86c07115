"""What an import is told, and what it says of each row."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from enum import StrEnum

from hardware.tables import Spelling
from scheduling.engine import booking
from scheduling.models import Reservation


class Collisions(StrEnum):
    REFUSE = "refuse"
    SKIP = "skip"
    KEEP = "keep"  # as conflicts, for the approvers


@dataclass(frozen=True, kw_only=True)
class Options:
    zone: tzinfo
    spelling: Spelling = field(default_factory=Spelling)
    pool: str = ""  # for rows that name no pool or machine
    stand_in: str = ""  # the user who holds the bookings of people without an account
    collisions: Collisions = Collisions.REFUSE


class Outcome(StrEnum):
    """In the order in which they want attention."""

    AMBIGUOUS = "ambiguous_date"
    UNKNOWN = "unknown_person"
    INVALID = "invalid"
    COLLIDES = "collision"
    NEW = "new"
    PRESENT = "already_there"
    LEFT_OUT = "left_out"

    @property
    def label(self) -> str:
        return self.replace("_", " ").capitalize()


@dataclass
class Entry:
    row: int
    person: str  # as the sheet writes it
    outcome: Outcome = Outcome.NEW
    detail: str = ""
    start: datetime | None = None
    end: datetime | None = None
    place: str = ""
    gpu_indices: tuple[int, ...] = ()
    reservation: Reservation | None = None  # unsaved until the import is
    fit: booking.Fit | None = None

    def mark(self, outcome: Outcome, detail: str) -> None:
        self.outcome, self.detail = outcome, detail


@dataclass
class Report:
    entries: list[Entry]
    notes: list[str]
    collisions: Collisions
    is_saved: bool = False

    def having(self, *outcomes: Outcome) -> list[Entry]:
        return [entry for entry in self.entries if entry.outcome in outcomes]

    @property
    def counts(self) -> dict[Outcome, int]:
        counts = Counter(entry.outcome for entry in self.entries)
        return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}

    @property
    def obstacles(self) -> list[Entry]:
        """The rows that keep the whole sheet from being imported."""
        refused = [Outcome.COLLIDES] if self.collisions is Collisions.REFUSE else []
        return self.having(Outcome.AMBIGUOUS, Outcome.UNKNOWN, Outcome.INVALID, *refused)

    @property
    def to_save(self) -> list[Entry]:
        kept = [Outcome.COLLIDES] if self.collisions is Collisions.KEEP else []
        return self.having(Outcome.NEW, *kept)

    def __str__(self) -> str:
        return ", ".join(f"{outcome.label}: {count:,}" for outcome, count in self.counts.items()) + "."
