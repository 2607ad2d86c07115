"""The card that draws a task's past and planned runs over its site's intensity."""

from typing import Any

from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.models import Task
from scheduling.services.carbon.course import course
from tide.pages.carbon.sites import intensity_series
from tide.pages.charts import Span, TimeChart


def card(task: Task) -> dict[str, Any] | None:
    if not (found := course(task)):
        return None
    ahead = Phrase("Advised") if found.plan and found.plan.advisory else Phrase("Planned")
    chart = TimeChart(
        title=Phrase("Its runs over the carbon intensity at {site}", site=found.source.site),
        unit="g/kWh",
        times=[point.start for point in found.hours],
        series=intensity_series(found.hours),
        now=timezone.now(),
        spans=[
            *(Span(Phrase("Ran"), *period, "green") for period in found.ran),
            *(Span(ahead, *period, "amber") for period in found.planned),
        ],
        height_px=180,
    )
    return {"course": found, "chart": chart}
