"""What an import is told, and what it says of each row."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from enum import StrEnum

from hardware.phrases import Phrase, sentences
from hardware.tables import Spelling
from scheduling.engine import booking
from scheduling.models import Reservation
from scheduling.services.imports.bookings.questions import Question

OVER = Phrase("It is over.")


class Collisions(StrEnum):
    REFUSE = "refuse"
    SKIP = "skip"
    KEEP = "keep"  # as conflicts, for the approvers

    @property
    def undecided(self) -> list["Outcome"]:
        """The outcomes of the rows that are saved as requests."""
        return [Outcome.PENDING, Outcome.COLLIDES] if self is Collisions.KEEP else [Outcome.PENDING]


@dataclass(frozen=True, kw_only=True)
class Options:
    zone: tzinfo
    spelling: Spelling = field(default_factory=Spelling)
    pool: str = ""  # for rows that name no pool or machine
    stand_in: str = ""  # the user who holds the bookings of people without an account
    collisions: Collisions = Collisions.REFUSE
    answers: Mapping[str, str] = field(default_factory=dict)  # by the names of their questions


class Outcome(StrEnum):
    """In the order in which they want attention."""

    AMBIGUOUS = "ambiguous_date"
    UNKNOWN = "unknown_person"
    INVALID = "invalid"
    COLLIDES = "collision"
    NEW = "new"
    PENDING = "awaiting_approval"
    PRESENT = "already_there"
    LEFT_OUT = "left_out"

    @property
    def label(self) -> str:
        return LABELS[self]


LABELS = {
    Outcome.AMBIGUOUS: Phrase("Ambiguous date"),
    Outcome.UNKNOWN: Phrase("Unknown person"),
    Outcome.INVALID: Phrase("Invalid"),
    Outcome.COLLIDES: Phrase("Collision"),
    Outcome.NEW: Phrase("New"),
    Outcome.PENDING: Phrase("Awaiting approval"),
    Outcome.PRESENT: Phrase("Already there"),
    Outcome.LEFT_OUT: Phrase("Left out"),
}
UNREAD = (Outcome.AMBIGUOUS, Outcome.UNKNOWN, Outcome.INVALID)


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
    question: Question | None = None

    @property
    def label(self) -> str:
        return Phrase("Question") if self.question and self.outcome is Outcome.INVALID else self.outcome.label

    def remark(self, sentence: str) -> None:
        self.detail = sentences(self.detail, sentence)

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
    def by_urgency(self) -> list[Entry]:
        order = list(Outcome)
        return sorted(self.entries, key=lambda entry: (order.index(entry.outcome), entry.detail == OVER))

    @property
    def counts(self) -> Counter[str]:
        """By label."""
        return Counter(entry.label for entry in self.by_urgency)

    @property
    def questions(self) -> list[Question]:
        """Those that have no usable answer yet, each once."""
        return list({e.question.name: e.question for e in self.entries if e.question}.values())

    @property
    def obstacles(self) -> list[Entry]:
        """The rows that keep the whole sheet from being imported."""
        refused = [Outcome.COLLIDES] if self.collisions is Collisions.REFUSE else []
        return self.having(*UNREAD, *refused)

    @property
    def to_save(self) -> list[Entry]:
        return self.having(Outcome.NEW, *self.collisions.undecided)

    def __str__(self) -> str:
        counts = [
            Phrase("{label}: {count:,}", label=label, count=count) for label, count in self.counts.items()
        ]
        return Phrase("{statement}.", statement=counts)
