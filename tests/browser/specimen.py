"""The site's routes, and a page that shows the whole design system."""

import math
from pathlib import Path

from django import forms
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import include, path

from tests.support.build import at
from tide.common.tones import STATE_ICONS
from tide.pages.charts import BarChart, Series, Span, TimeChart
from tide.pages.support import LocalDateTimeField, paginate
from tide.pages.templatetags.components import LEVELS

HOURS = [at(hour) for hour in range(49)]


class Controls(forms.Form):
    start = LocalDateTimeField(help_text="In your own zone.")
    priority = forms.ChoiceField(choices={"high": "High", "low": "Low"}, widget=forms.RadioSelect)
    file = forms.FileField(required=False)


def wave(middle, swing):
    return [round(middle + swing * math.sin(hour / 4)) for hour in range(len(HOURS))]


def charts():
    grid = wave(180, 70)
    measured = Series("Measured", grid[:25] + [None] * 24, tone="teal", area=True)
    forecast = Series("Forecast", [None] * 24 + grid[24:], tone="teal", dashed=True)
    held = [Series("vision", wave(40, 20)), Series("speech", wave(30, -9))]
    saved = [Series("Time", [12, 30, -6, 44]), Series("Region", [20, 9, 14, 31])]
    planned = [Span("Planned", at(40), at(45))]
    months = ["Jan", "Feb", "Mar", "Apr"]
    return [
        TimeChart(
            title="Grid", unit="g/kWh", times=HOURS, series=[measured, forecast], now=at(24), spans=planned
        ),
        TimeChart(title="Held", unit="GPUs", times=HOURS, series=held, stacked=True),
        BarChart(title="Saved", unit="kg", labels=months, series=saved),
        BarChart(title="Saved in all", unit="kg", labels=months, series=saved, stacked=True),
    ]


def specimen(request):
    context = {
        "charts": charts(),
        "page": paginate(request, [*STATE_ICONS] * 2, len(STATE_ICONS)),
        "levels": LEVELS,
        "form": Controls({"priority": "low"}),
        "start": at(9),
        "end": at(17),
    }
    source = Path(__file__).with_suffix(".html").read_text()
    return HttpResponse(Template(source).render(RequestContext(request, context)))


urlpatterns = [path("specimen/", specimen), path("", include("tide.urls"))]
