"""Who is affected by a loss of capacity, and what can be done about it."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from django.utils import timezone

from hardware.phrases import Phrase, marked
from scheduling.errors import Conflict
from scheduling.models import Reservation, Task

NAMED_IN_A_REFUSAL = 10


class Handling(StrEnum):
    """What to do about work that is in the way and cannot be moved."""

    REFUSE = "refuse"
    WAIT = "wait"
    FORCE = "force"


class Outcome(StrEnum):
    MOVED = marked("is moved")
    CONFLICT = marked("loses its GPUs and goes back to the approvers")
    SHRUNK = marked("keeps the rest of what it holds")
    INTERRUPTED = marked("gets the node back afterwards")
    ENDED = marked("ends early")
    STOPPED = marked("is stopped")
    NO_ROOM = marked("no longer fits, and waits as a conflict")


@dataclass(frozen=True)
class Affected:
    work: Reservation | Task
    outcome: Outcome  # if the change goes ahead now
    nodes: frozenset[int]
    start: datetime
    end: datetime

    def __str__(self) -> str:
        start, end = (f"{timezone.localtime(moment):%Y-%m-%d %H:%M}" for moment in (self.start, self.end))
        return Phrase(
            "{work} ({project}, {start} to {end} {zone})",
            work=self.work,
            project=self.work.project,
            start=start,
            end=end,
            zone=timezone.localtime(self.end).tzname(),
        )

    @property
    def title(self) -> str:
        return str(self.work)


@dataclass(frozen=True)
class Impact:
    moved: list[Affected] = field(default_factory=list)
    in_the_way: list[Affected] = field(default_factory=list)
    waits_until: datetime | None = None  # set if the change was put off until this work is over
    # These hold no GPUs, so they never stand in the way of the change.
    without_room: list[Affected] = field(default_factory=list)  # pending requests
    cut_off: list[str] = field(default_factory=list)  # a sentence for each reporter token and node

    def __add__(self, other: "Impact") -> "Impact":
        until = max(filter(None, (self.waits_until, other.waits_until)), default=None)
        return Impact(
            self.moved + other.moved,
            self.in_the_way + other.in_the_way,
            until,
            self.without_room + other.without_room,
            self.cut_off + other.cut_off,
        )

    @property
    def affects_anyone(self) -> bool:
        return bool(self.moved or self.in_the_way or self.without_room or self.cut_off)

    def blocked_nodes(self) -> set[int]:
        return {node for each in self.in_the_way for node in each.nodes}

    def refusal(self) -> Conflict:
        named = [str(each) for each in self.in_the_way[:NAMED_IN_A_REFUSAL]]
        if more := len(self.in_the_way) - len(named):
            named.append(Phrase("and {count} more", count=more))
        work = [each.work for each in self.in_the_way]
        return Conflict(
            Phrase(
                "Work that cannot be moved is in the way: {work:semicolon}. "
                "Wait until it is over, or force the change, which tells its owners.",
                work=named,
            ),
            reservations=[each.pk for each in work if isinstance(each, Reservation)],
            tasks=[each.name for each in work if isinstance(each, Task)],
        )
