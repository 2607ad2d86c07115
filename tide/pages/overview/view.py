"""Home: what a person holds, waits for and must decide, what is free, and then everyone's use."""

from datetime import datetime
from typing import Any

from django.db.models import Q
from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext, pgettext

from hardware.phrases import Phrase, marked
from scheduling.core import capacity
from scheduling.core.access import Rights, profile_of
from scheduling.engine.fleet import Kind
from scheduling.models import Reservation, Task
from scheduling.models.reservation import LIVE
from scheduling.models.task import UNFINISHED
from scheduling.services.reports import occupancy
from scheduling.services.reservations import listing
from scheduling.services.reservations.availability import open_pools
from scheduling.services.tasks import seats, sweeps
from tide.common import attention
from tide.common.tones import Tone
from tide.pages.charts import Series, TimeChart
from tide.pages.overview.first_steps import first_steps
from tide.pages.support import Request, render_page

MAX_OWN_ROWS = 4
DECISIONS = {"requests", "changes", "own_conflicts", "conflicts", "idle"}  # other concerns are faults
LAYERS: dict[Kind, tuple[str, Tone]] = {
    Kind.RESERVATION: (marked("Reservations"), "blue"),
    Kind.TASK: (marked("Tasks"), "green"),
    Kind.MAINTENANCE: (marked("Maintenance"), "pink"),
}
# The chart's spans, as hours back and hours ahead.
SPANS = {"day": (12, 12), "week": (72, 96), "fortnight": (168, 168)}
SPAN_LABELS = {"day": Phrase("Day"), "week": Phrase("Week"), "fortnight": Phrase("Fortnight")}


def overview(request: Request) -> HttpResponse:
    now, rights = timezone.now(), Rights(request.user)
    sites = capacity.sites(now)
    gpus = capacity.add_up([site.gpus for site in sites])
    span = asked if (asked := request.GET.get("span", "")) in SPANS else "week"
    concerns = attention.concerns(rights)
    context = {
        "sites": sites,
        "credits": sorted({site.credit for site in sites if site.credit and site.grams_per_kwh is not None}),
        "gpus": gpus,
        "work": capacity.work(),
        "spans": SPAN_LABELS.items(),
        "span": span,
        "chart": _chart(now, gpus.total, *SPANS[span]),
        "decisions": [each for each in concerns if each.kind in DECISIONS],
        "faults": [each for each in concerns if each.kind not in DECISIONS],
        "open_pools": open_pools(request.user, profile_of(request.user).group),
        "first_steps": first_steps(),
        **_own_work(rights),
    }
    return render_page(request, "overview/page.html", context, fragment="overview/_live.html")


def _chart(now: datetime, total: int, hours_back: int, hours_ahead: int) -> TimeChart:
    times, gpus = occupancy.around(now, hours_back, hours_ahead)
    # A zero is left as a gap, or its line would be drawn over the edge of the layer below.
    series = [
        Series(gettext(name), [value or None for value in gpus[kind]], tone)
        for kind, (name, tone) in LAYERS.items()
        if any(gpus[kind])
    ]
    series.append(Series(gettext("All GPUs today"), [total] * len(times), "grey", dashed=True))
    return TimeChart(
        title=gettext("GPUs held"),
        unit=pgettext("unit", "GPUs"),
        times=times,
        series=series,
        stacked=True,
        now=now,
    )


def _own_work(rights: Rights) -> dict[str, Any]:
    """A class's reservations are left out for its students, whose card shows their share."""
    ours = Reservation.objects.filter(Q(owner=rights.user) | Q(project__in=rights.managed), state__in=LIVE)
    reservations = listing.one_per_series(ours)
    live = Task.objects.filter(owner=rights.user, state__in=UNFINISHED)
    tasks = sweeps.one_per_sweep(live).order_by("-id")
    meetings = list(filter(None, map(seats.next_date, rights.user.classes.all())))
    return {
        "has_seat": bool(meetings),
        "has_open_seat": any(map(seats.is_open, meetings)),  # its card has the button for a notebook
        "reservations": reservations.prefetch_related("pool", "project", "allocations")[:MAX_OWN_ROWS],
        "tasks": sweeps.rows(tasks[:MAX_OWN_ROWS]),
    }
