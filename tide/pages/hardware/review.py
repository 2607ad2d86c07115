"""The step between asking for a loss of capacity and making it: see who is affected, then choose."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from django.contrib import messages
from django.db import transaction

from hardware.phrases import Phrase, sentences
from scheduling.errors import Conflict
from scheduling.services.nodes import Handling, Impact
from scheduling.services.nodes.merge import Report
from tide.common import formats
from tide.pages.support import Request

Made = TypeVar("Made", Impact, Report)
MAX_SENTENCES = 5


@dataclass(frozen=True)
class Review:
    impact: Impact
    seal: str  # a digest of the change and who it affects, so only what was shown is confirmed
    handling: Handling | None = None  # set once it is confirmed
    is_stale: bool = False
    waits_until: datetime | None = None

    @property
    def is_declined(self) -> bool:
        return self.handling is Handling.REFUSE and bool(self.impact.in_the_way)

    def carry_out(self, change: Callable[[Handling], Made]) -> Made:
        if self.handling is not Handling.FORCE:
            return change(self.handling or Handling.REFUSE)
        with transaction.atomic():
            made = change(Handling.FORCE)
            # A booking can be approved between the check of the seal and the change's own lock.
            if _in_the_way(made.impact if isinstance(made, Report) else made) != _in_the_way(self.impact):
                raise Conflict(
                    Phrase("The work in the way has just changed, so nothing was done. Preview it again.")
                )
            return made


def _in_the_way(impact: Impact) -> list[str]:
    return sorted(f"{each.work} {each.outcome}" for each in impact.in_the_way)


def review(request: Request, asked: object, impact: Impact, if_waiting: Callable[[], Impact]) -> Review:
    """`impact` and `if_waiting` are previews of `asked`."""
    in_the_way = _in_the_way(impact)
    seal = hashlib.sha256(repr((asked, in_the_way)).encode()).hexdigest()
    confirms, chosen = "confirm" in request.POST, request.POST.get("handling", Handling.REFUSE)
    if confirms and request.POST["confirm"] == seal and chosen in list(Handling):
        return Review(impact, seal, Handling(chosen))
    return Review(
        impact, seal, is_stale=confirms, waits_until=if_waiting().waits_until if in_the_way else None
    )


def tell(request: Request, done: str, impact: Impact, put_off: str) -> None:
    """Show a message with a change's outcome. `put_off` is followed by the time of a delayed change."""
    count = len(impact.moved)
    moved = Phrase("Moved {count:reservations} to other GPUs.", count=count) if count else ""
    if impact.waits_until:
        delay = Phrase("{put_off} {time}.", put_off=put_off, time=formats.when(impact.waits_until))
        messages.info(request, sentences(delay, moved))
    elif impact.in_the_way:
        told = Phrase("The owners of the work in the way have been told.")
        messages.warning(request, sentences(done, moved, told))
    else:
        messages.success(request, sentences(done, moved))
    if impact.without_room:
        messages.warning(
            request,
            Phrase.plural(
                "There is no room now for {n:,} pending request.",
                "There is no room now for {n:,} pending requests.",
                n=len(impact.without_room),
            ),
        )
    if impact.cut_off:
        messages.warning(request, sentences(*impact.cut_off[:MAX_SENTENCES]))
