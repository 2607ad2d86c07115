"""Every site's grid now and ahead."""

from datetime import timedelta
from itertools import groupby

from django.http import HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from hardware.phrases import Phrase
from scheduling.models import Scheduler
from scheduling.services.carbon.outlook import Outlook, Point, outlooks
from tide.common.tones import Tone
from tide.pages.charts import Series, Span, TimeChart
from tide.pages.support import Request, paginate, render_page

SITES_A_PAGE = 12
LINES: dict[str, tuple[str, Tone]] = {
    "actual": (Phrase("Actual"), "teal"),
    "forecast": (Phrase("The source's forecast"), "blue"),
    "own_forecast": (Phrase("Our forecast"), "violet"),
}


@require_safe
def index(request: Request) -> HttpResponse:
    every = outlooks()
    page = paginate(request, sorted(every, key=lambda each: each.source is None), SITES_A_PAGE)
    context = {
        "page": page,
        "sites": [(outlook, _chart(outlook)) for outlook in page],
        "scheduler": Scheduler.get(),
        "bases": sorted({each.source.get_basis_display() for each in every if each.source}),
    }
    return render_page(request, "carbon/sites.html", context, fragment="carbon/_sites.html")


def intensity_series(hours: list[Point]) -> list[Series]:
    return [
        Series(
            name,
            [point.grams_per_kwh if point.origin == origin else None for point in hours],
            tone=tone,
            area=origin == "actual",
            dashed=origin != "actual",
        )
        for origin, (name, tone) in LINES.items()
        if any(point.origin == origin for point in hours)
    ]


def _chart(outlook: Outlook) -> TimeChart | None:
    hours = outlook.hours
    if not (series := intensity_series(hours)):
        return None
    stretches = (list(run) for planned, run in groupby(hours, lambda p: p.planned_gpus > 0) if planned)
    return TimeChart(
        title=Phrase("Carbon intensity at {site}", site=outlook.site),
        unit="g/kWh",
        times=[point.start for point in hours],
        series=series,
        now=timezone.now(),
        spans=[
            Span(Phrase("Planned work"), run[0].start, run[-1].start + timedelta(hours=1))
            for run in stretches
        ],
        height_px=180,
    )
