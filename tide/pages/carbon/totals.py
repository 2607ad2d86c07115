"""Receipts added up by group, project or month."""

from typing import TYPE_CHECKING

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from django.views.decorators.http import require_safe

from hardware.phrases import Phrase
from scheduling.models import Group, Receipt, Scheduler
from scheduling.services.carbon.totals import By, Total, totals
from tide.common.tones import Tone
from tide.pages.charts import BarChart, Series
from tide.pages.support import Request, paginate

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

MAX_BARS = 12
BY = {  # a column's heading, and the link that adds up by it
    "month": (Phrase("Month"), Phrase("By month")),
    "group": (Phrase("Group"), Phrase("By group")),
    "project": (Phrase("Project"), Phrase("By project")),
}
FILTERS = {"first": "month__gte", "last": "month__lte", "group": "group"}


def _month(label: "StrOrPromise") -> forms.DateField:
    widget = forms.TextInput({"type": "month", "placeholder": "2030-01"})
    errors = {"invalid": _("Write a month like 2030-01.")}
    return forms.DateField(
        label=label, required=False, input_formats=["%Y-%m"], widget=widget, error_messages=errors
    )


class TotalsForm(forms.Form):
    by = forms.ChoiceField(choices=[(by, by) for by in BY], required=False, widget=forms.HiddenInput)
    first = _month(pgettext_lazy("month", "From"))
    last = _month(pgettext_lazy("month", "To"))
    group = forms.ModelChoiceField(
        Group.objects.all(), label=_("Group"), required=False, empty_label=_("All groups")
    )


@require_safe
def index(request: Request) -> HttpResponse:
    form = TotalsForm(request.GET)
    context = {
        "form": form,
        "choices": {by: link for by, (_heading, link) in BY.items()},
        "zone": settings.TIME_ZONE,
        "scheduler": Scheduler.get(),
    }
    if not form.is_valid():
        return render(request, "carbon/totals.html", context, status=400)
    asked = form.cleaned_data
    by: By = asked["by"] or "month"
    receipts = Receipt.objects.filter(**{FILTERS[name]: asked[name] for name in FILTERS if asked[name]})
    rows, whole = totals(by, receipts)
    drawn = rows[:MAX_BARS][::-1] if by == "month" else rows[:MAX_BARS]
    context |= {
        "by": by,
        "heading": BY[by][0],
        "page": paginate(request, rows),
        "whole": whole,
        "chart": _chart(drawn),
    }
    return render(request, "carbon/totals.html", context)


def _chart(rows: list[Total]) -> BarChart | None:
    def series(name: str, figure: str, tone: Tone) -> Series:
        grams = (getattr(row, figure) for row in rows)
        return Series(name, [None if each is None else each / 1000 for each in grams], tone=tone)

    if len(rows) < 2 or all(row.grams is None for row in rows):
        return None
    return BarChart(
        title=Phrase("Estimated operational emissions"),
        unit="kg CO₂e",
        labels=[row.name for row in rows],
        series=[
            series(Phrase("Without shifting"), "baseline_grams", "grey"),
            series(Phrase("Emitted"), "grams", "teal"),
        ],
        height_px=180,
    )
