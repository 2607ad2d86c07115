"""What a notice says. It is worded when read or sent, so it follows the reader's rights at that time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from django.conf import settings

from hardware.characters import plain
from hardware.models import Pool
from hardware.phrases import ENGLISH, Language, Phrase
from scheduling.core import series_notices, snapshots, sweep_notices
from scheduling.core.access import Rights
from scheduling.core.notice_rules import RULES, title
from scheduling.engine.messages import Message, sentences, worded
from scheduling.engine.parts import exact
from scheduling.models import Event, EventKind
from scheduling.services.reservations.access_instructions import access_details_of

RELATED = ("actor", "project", "task__sweep", "reservation", "node", "pool")


@dataclass(frozen=True)
class RenderedNotice:
    event: Event
    title: str
    tone: str
    path: str
    note: str
    access: str
    dates: str = ""  # if it speaks for several dates of a series

    @property
    def message(self) -> str:
        if self.dates and self.event.kind == EventKind.RESERVATION_CONFLICT:
            conflict = Message("of_reservation", id=self.event.reservation_id, message=self.event.message)
            return sentences(self.dates, conflict)
        return sentences(self.event.message, self.dates)

    @property
    def url(self) -> str:
        """Empty where the installation has no public address."""
        return settings.TIDE_PUBLIC_URL and settings.TIDE_PUBLIC_URL + self.path

    @property
    def period(self) -> list[datetime]:
        """Of its reservation, when the event happened. Empty for an event that recorded none."""
        return list(map(snapshots.moment, self.event.terms["period"])) if self.event.terms else []

    @property
    def shape(self) -> str:
        terms = self.event.terms
        return shape(terms["gpus"], terms["model"], self.event.pool) if terms else ""

    def lines(self, zone: tzinfo, language: Language = ENGLISH) -> list[str]:
        """All but the title, as plain text."""
        summary = ""
        if self.period:
            (start, end), project = self.period, self.event.project
            summary = Message(
                "reservation_summary", shape=self.shape, project=project, start=start, end=end, zone=zone
            )
        lines = [self.message, self.note, summary, self.access, self.url]
        return [plain(worded(line, zone, language)) for line in lines if line]


def write(events: Sequence[Event], reader: Rights | None) -> list[RenderedNotice]:
    """`events` come with their `RELATED` rows. No reader stands for a webhook, which is inside no project."""
    access, dates = _access(events, reader), series_notices.summaries(events)
    rendered_notices = []
    for event in events:
        about, path = subject(event)
        if event.pk in dates and event.reservation:
            about = Phrase("Series {id}", id=event.reservation.series_id)
            path = series_notices.path(event.reservation)
        rule = RULES.get(event.kind)
        rendered_notices.append(
            RenderedNotice(
                event,
                title=_title(about, title(event)),
                tone=rule.tone if rule else "grey",
                path=path,
                note=note_for(reader, event),
                access=access.get(event.pk, ""),
                dates=dates.get(event.pk, ""),
            )
        )
    return rendered_notices


def _title(about: str, what: str) -> str:
    if about and what:
        return Phrase("{about}: {what}", about=about, what=what)
    return about or what or "Compute Tide"


def note_for(reader: Rights | None, event: Event) -> str:
    return event.note if reader and reader.is_inside(event) else ""


def subject(event: Event) -> tuple[str, str]:
    """The name and the page of what an event is about."""
    if event.kind in sweep_notices.OF_THE_SWEEP and event.task and event.task.sweep:
        return Phrase("Sweep {name}", name=event.task.sweep.name), event.task.sweep.get_absolute_url()
    if event.task:
        return Phrase("Task {name}", name=event.task.name), event.task.get_absolute_url()
    if event.reservation:
        return Phrase("Reservation {id}", id=event.reservation.pk), event.reservation.get_absolute_url()
    if event.node:
        return Phrase("Node {name}", name=event.node), event.node.get_absolute_url()
    if event.pool:
        return Phrase("Pool {name}", name=event.pool), event.pool.get_absolute_url()
    if event.project:
        return Phrase("Project {name}", name=event.project), event.project.get_absolute_url()
    return "", "/account/" if event.person_id else "/"


def _access(events: Sequence[Event], reader: Rights | None) -> dict[int, str]:
    """By the id of an event that started a reservation, how to get on its machines while it runs."""
    started = {
        event.pk: event.reservation
        for event in events
        if event.kind == EventKind.RESERVATION_STARTED
        and event.reservation
        and reader
        and reader.is_inside(event)
    }
    details = access_details_of(list(started.values()))
    return {pk: details[reservation.pk].as_text() for pk, reservation in started.items()}


def shape(gpus: float | None, model: str, pool: Pool | None) -> str:
    """Such as "8 × A100 in main". `gpus` is None for a reservation that asked for none."""
    if gpus is None:
        return Message("shape_without_gpus", pool=pool)
    gpus = exact(gpus)  # as JSON, it was a plain float
    return (
        Message("shape_of_model", gpus=gpus, model=model, pool=pool)
        if model
        else Message("shape", gpus=gpus, pool=pool)
    )
