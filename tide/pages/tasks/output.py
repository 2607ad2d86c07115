"""A replica's output on a page: its end, which follows by itself; any other screenful; or a search."""

from collections.abc import Iterable
from html import escape
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.safestring import SafeString, mark_safe

from hardware.phrases import Phrase
from scheduling.errors import Conflict, Invalid
from scheduling.models import Task
from scheduling.services.tasks import logs, terminal
from tide.common.downloads import log_file
from tide.pages.support import Request

# For ANSI's eight colours. Black and white are both grey, since either would vanish in one of the themes.
TONES = ("grey", "red", "green", "amber", "blue", "pink", "teal", "grey")
EMPHASES = ("bold", "dim", "italic", "underline")


class LogPosition(forms.Form):
    rank = forms.IntegerField(required=False)
    attempt = forms.IntegerField(required=False)
    offset = forms.IntegerField(required=False)
    before = forms.IntegerField(required=False)


def refresh(request: Request, pk: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=pk)
    if shown := card(request, task, seen=request.GET.get("seen")):
        return render(request, "tasks/_output.html", {"task": task, "output": shown})
    return HttpResponse(status=204)  # htmx leaves the page as it is


def card(request: Request, task: Task, seen: str | None = None) -> dict[str, Any]:
    """Empty if it would still be the version that was `seen`."""
    place, text = _position(request), request.GET.get("q", "")
    log = logs.Log(request.user, task, place.get("rank", 0), place.get("attempt"))
    is_at_end = not text and place.keys().isdisjoint({"offset", "before"})
    may_change = not log.has_ended or not (task.ended_at or place.get("attempt"))
    shown: dict[str, Any] = {
        "log": log,
        "has_ranks": sum(task.roles.values_list("replicas", flat=True)) > 1,
        "q": text,
        "is_at_end": is_at_end,
        "is_live": is_at_end and may_change,
        # As it was asked for, which may follow new attempts; and this very attempt, in which offsets count.
        "asked": urlencode({"rank": log.rank, "attempt": place.get("attempt", 0)}),
        "pinned": urlencode({"rank": log.rank, "attempt": log.attempt}),
        "max_search_length": logs.MAX_SEARCH_LENGTH,
    }
    try:
        shown["version"] = f"{log.attempt}-{log.size}"
        if shown["is_live"] and shown["version"] == seen:
            return {}
        if text:
            return shown | {"search": log.search(text)}
        window = log.starting_at(place["offset"]) if "offset" in place else log.ending_at(place.get("before"))
    except Conflict as refusal:
        return shown | {"trouble": refusal, "version": ""}
    return shown | {
        "window": window,
        "html": as_html(terminal.rows(window.text)),
        "opens_at_top": "offset" in place,
        "has_later": window.end < log.size,
    }


def download(request: Request, pk: int) -> StreamingHttpResponse:
    task, place = get_object_or_404(Task, pk=pk), _position(request)
    return log_file(logs.Log(request.user, task, place.get("rank", 0), place.get("attempt")))


def as_html(rows: Iterable[terminal.Row]) -> SafeString:
    """The text is escaped, and the classes are our own."""
    return mark_safe("\n".join("".join(_spans(row)) for row in rows))


def _spans(row: terminal.Row) -> Iterable[str]:
    for style, parts in groupby(row, key=lambda part: part[0]):
        html = escape("".join(text for _, text in parts))
        classes = [f"ansi-{name}" for name in EMPHASES if getattr(style, name)]
        if style.colour is not None:
            classes.append(f"ansi-colour tone-{TONES[style.colour]}")
        if classes:
            html = f'<span class="{" ".join(classes)}">{html}</span>'
        if style.background is not None:
            html = f'<span class="ansi-background tone-{TONES[style.background]}">{html}</span>'
        yield html


def _position(request: Request) -> dict[str, int]:
    if not (form := LogPosition(request.GET)).is_valid():
        raise Invalid(Phrase("The rank, the attempt and the place in the log must be whole numbers."))
    return {name: number for name, number in form.cleaned_data.items() if number is not None}
