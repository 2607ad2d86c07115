"""Entries as SVG. A page has thousands of them, so they skip the template engine."""

from collections.abc import Iterable
from datetime import date, datetime
from functools import cache
from html import escape

from django.utils import timezone
from django.utils.translation import gettext

from scheduling.engine.fleet import Kind
from scheduling.engine.messages import Message
from scheduling.engine.parts import exact
from scheduling.models import ReservationState, TaskState
from scheduling.services.reports.outside_work import STATE as OUTSIDE
from scheduling.services.reports.timeline import Entry
from tide.common import formats
from tide.pages.timeline.lanes import Extent
from tide.pages.timeline.window import Window

LABELLED_HEIGHT_PX = 14
MIN_WIDTH_PCT, LABELLED_WIDTH_PCT = 0.25, 2


class Painter:
    """For one reader. Looking up their language and zone is slow, so each wording is done only once."""

    def __init__(self, window: Window) -> None:
        self.window, self._zone = window, timezone.get_current_timezone()
        self._size, self._title, self._day = cache(_size), cache(_title), cache(_day)
        self._day_and_clock = gettext("{day}, {clock}")

    def draw(self, entry: Entry, extents: Iterable[Extent], *, has_tasks: bool = False) -> str:
        """One link, with a box for each extent. Users' text is escaped here."""
        x = self.window.at(entry.start)
        width = round(max(self.window.at(entry.end) - x, MIN_WIDTH_PCT), 3)
        name, detail = escape(entry.name or gettext("Maintenance")), escape(self._detail(entry))
        boxes = "".join(
            f'<svg x="{x}%" y="{y}" width="{width}%" height="{height}">{_box(height)}'
            f"{_label(entry, name, detail, height) if width >= LABELLED_WIDTH_PCT else ''}</svg>"
            for y, height in extents
        )
        period = f"{self._when(entry.start)} – {self._when(entry.end)}"
        tooltip = f"{name}\n{self._title(entry.kind, entry.state)} · {detail}\n{period}"
        css = f"bar {entry.kind} state-{entry.state}{' with-tasks' if has_tasks else ''}"
        return f'<a class="{css}" href="{_address(entry)}"><title>{tooltip}</title>{boxes}</a>'

    def _detail(self, entry: Entry) -> str:
        number = f"#{entry.id}" if entry.kind is Kind.RESERVATION else ""
        return " · ".join(filter(None, (self._size(entry.gpus), entry.owner, number)))

    def _when(self, moment: datetime) -> str:
        local = moment.astimezone(self._zone)
        return self._day_and_clock.format(
            day=self._day(local.date()), clock=local.time().isoformat("minutes")
        )


def _box(height: int) -> str:
    thin = ' class="thin"' if height < LABELLED_HEIGHT_PX else ""
    return f'<rect{thin} width="100%" height="100%"/>'


def _label(entry: Entry, name: str, detail: str, height: int) -> str:
    """In HTML, which can end a text with an ellipsis and drop what has no room."""
    if height < LABELLED_HEIGHT_PX:
        return ""
    icon = "task" if entry.kind is Kind.TASK else entry.state
    return (
        f'<foreignObject width="100%" height="100%"><div><p><svg><use href="#bar-{icon}"/></svg>'
        f"<b>{name}</b><span>{detail}</span></p></div></foreignObject>"
    )


def _day(local: date) -> str:
    return formats.day(formats.start_of(local))


def _size(gpus: float) -> str:
    return formats.worded(Message("gpus", n=exact(gpus))) if gpus else gettext("no GPUs")


def _title(kind: Kind, state: str) -> str:
    if state == OUTSIDE:
        return gettext("Outside work")
    if kind is Kind.MAINTENANCE:
        return gettext("Maintenance")
    if kind is Kind.TASK:
        return gettext("Task, {state}").format(state=TaskState(state).label.lower())
    return gettext("Reservation, {state}").format(state=ReservationState(state).label.lower())


def _address(entry: Entry) -> str:
    """The same URL as `get_absolute_url`, without the cost of building a model instance."""
    if entry.kind is Kind.MAINTENANCE or entry.state == OUTSIDE:
        return f"/nodes/{entry.placements[0].node}/"
    return f"/{entry.kind}s/{entry.id}/"
