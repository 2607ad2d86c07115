"""An entry as SVG. A page has thousands of them, so they skip the template engine."""

from collections.abc import Iterable
from functools import cache, lru_cache
from html import escape

from django.utils.translation import get_language, gettext

from scheduling.engine.fleet import Kind
from scheduling.engine.messages import Message
from scheduling.engine.parts import exact
from scheduling.models import ReservationState, TaskState
from scheduling.services.reports.calendars import Entry
from scheduling.services.reports.outside_work import STATE as OUTSIDE
from tide.common import formats
from tide.pages.timeline.window import Window

LABELLED_HEIGHT_PX = 14
MIN_WIDTH_PCT, LABELLED_WIDTH_PCT = 0.25, 2
THICKEST_INNER_PX = 17
LABEL_PX = 20

Run = tuple[int, int]  # the top and height of neighbouring GPUs


def draw(entry: Entry, runs: Iterable[Run], window: Window, *, has_tasks: bool = False) -> str:
    """One link, with a box for each run. Users' text is escaped here."""
    x = window.at(entry.start)
    width = round(max(window.at(entry.end) - x, MIN_WIDTH_PCT), 3)
    name, detail = escape(entry.name or gettext("Maintenance")), escape(_detail(entry))
    boxes = "".join(
        f'<svg x="{x}%" y="{y}" width="{width}%" height="{height}">{_box(height)}'
        f"{_label(entry, name, detail, height) if width >= LABELLED_WIDTH_PCT else ''}</svg>"
        for y, height in runs
    )
    what = _what(get_language(), entry.kind, entry.state)
    tooltip = f"{name}\n{what} · {detail}\n{window.period(entry.start, entry.end)}"
    css = f"bar {entry.kind.value} state-{entry.state}{' with-tasks' if has_tasks else ''}"
    return f'<a class="{css}" href="{_address(entry)}"><title>{tooltip}</title>{boxes}</a>'


def _box(height: int) -> str:
    thin = ' class="thin"' if height < LABELLED_HEIGHT_PX else ""
    return f'<rect{thin} width="100%" height="100%"/>'


def inside(run: Run, host: Run) -> Run:
    """Draw a task at the bottom of its GPUs' rows. The top rows shrink to fit the reservation's label."""
    (y, height), (host_y, host_height) = run, host
    pressed_px = min(host_height, 2 * LABEL_PX)
    label_px = min(pressed_px * 3 // 4, LABEL_PX)

    def lowered(edge: int) -> int:
        return edge + label_px * max(host_y + pressed_px - edge, 0) // pressed_px

    foot = lowered(y + height)
    thickness = max(min(height * 2 // 5, foot - lowered(y), THICKEST_INNER_PX), 2)
    return foot - thickness, thickness


def _label(entry: Entry, name: str, detail: str, height: int) -> str:
    """In HTML, which can end a text with an ellipsis and drop what has no room."""
    if height < LABELLED_HEIGHT_PX:
        return ""
    icon = "task" if entry.kind is Kind.TASK else entry.state
    return (
        f'<foreignObject width="100%" height="100%"><div><p><svg><use href="#bar-{icon}"/></svg>'
        f"<b>{name}</b><span>{detail}</span></p></div></foreignObject>"
    )


def _detail(entry: Entry) -> str:
    size = _size(get_language(), entry.gpus)
    number = f"#{entry.id}" if entry.kind is Kind.RESERVATION else ""
    return " · ".join(filter(None, (size, entry.owner, number)))


@lru_cache(maxsize=512)
def _size(active_language: str, gpus: float) -> str:
    """Here and in `_what`, the language is only the cache's key."""
    return formats.worded(Message("gpus", n=exact(gpus))) if gpus else gettext("no GPUs")


@cache
def _what(active_language: str, kind: Kind, state: str) -> str:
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
        return f"/nodes/{entry.parts[0][0]}/"
    return f"/{entry.kind.value}s/{entry.id}/"
