from datetime import date
from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import dateformat
from django.utils.http import content_disposition_header
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from hardware.models import Pool
from hardware.tables import write_csv
from scheduling.errors import Invalid
from scheduling.models import Group, Project, User
from scheduling.services.reports import usage
from scheduling.services.reports.usage import By, Report
from tide.common import formats
from tide.pages.charts import BarChart, Series
from tide.pages.support import Request, paginate, refusals_on

MAX_BARS = 10
TABS = {"group": _("By group"), "project": _("By project"), "pool": _("By pool"), "month": _("By month")}
MONTH_INPUT = forms.TextInput({"type": "month", "placeholder": "2030-01"})


class ReportForm(forms.Form):
    by = forms.ChoiceField(choices=By.choices, required=False, widget=forms.HiddenInput)
    first = forms.CharField(label=pgettext_lazy("period", "From"), required=False, widget=MONTH_INPUT)
    last = forms.CharField(label=pgettext_lazy("period", "To"), required=False, widget=MONTH_INPUT)
    group = forms.ModelChoiceField(
        Group.objects.all(), label=_("Group"), required=False, empty_label=_("All groups")
    )
    project = forms.ModelChoiceField(
        Project.objects.all(), label=_("Project"), required=False, empty_label=_("All projects")
    )
    pool = forms.ModelChoiceField(
        Pool.objects.all(), label=_("Pool"), required=False, empty_label=_("All pools")
    )

    def report(self, viewer: User) -> Report:
        asked = {name: getattr(value, "pk", value) for name, value in self.cleaned_data.items() if value}
        return usage.report(**asked, viewer=viewer)


def index(request: Request) -> HttpResponse:
    form = ReportForm(request.GET.dict())
    context: dict[str, Any] = {"form": form, "choices": TABS.items(), "zone": settings.TIME_ZONE}
    if form.is_valid():
        with refusals_on(form):
            report = form.report(request.user)
            form.data = {**form.data, "first": report.months[0], "last": report.months[-1]}
            context |= _present(request, report)
    return render(request, "reports/usage.html", context, status=400 if form.errors else 200)


def _present(request: Request, report: Report) -> dict[str, Any]:
    rows = [(_label(report, row), row, _narrowed(request, report, row)) for row in report.rows]
    drawn = rows if report.by == By.MONTH else rows[:MAX_BARS]
    labels = [label for label, row, query in drawn]

    def series(name: str, field: str, tone: Any, per_unit: float = 1) -> Series:
        values = (getattr(row.figures, field) for label, row, query in drawn)
        return Series(name, [None if value is None else value / per_unit for value in values], tone=tone)

    def chart(title: str, unit: str, *each: Series, height_px: int = 140) -> BarChart:
        return BarChart(title=title, unit=unit, labels=labels, series=each, height_px=height_px)

    return {
        "report": report,
        "heading": By(report.by).label,
        "page": paginate(request, rows[::-1] if report.by == By.MONTH else rows),
        "drawn": len(drawn),
        "hours_chart": chart(
            gettext("GPU time"),
            gettext("GPU-hours"),
            series(gettext("Booked"), "booked_gpu_hours", "blue"),
            series(gettext("Used"), "used_gpu_hours", "green"),
            series(gettext("Lent"), "lent_gpu_hours", "violet"),
            series(gettext("Unbooked"), "unbooked_gpu_hours", "orange"),
            height_px=200,
        ),
        "waits_chart": chart(
            gettext("Mean waits"),
            gettext("minutes"),
            series(gettext("For a task to start"), "mean_task_wait_s", "teal", 60),
            series(gettext("For a decision"), "mean_decision_wait_s", "amber", 60),
        ),
        "carbon_chart": chart(
            gettext("Estimated emissions"), "kg CO₂e", series(gettext("Emitted"), "co2e_kg", "grey")
        ),
    }


def _label(report: Report, row: usage.Row) -> str:
    if report.by == By.MONTH:
        return dateformat.format(date.fromisoformat(f"{row.id}-01"), gettext("M y"))
    return formats.worded(row.name)


def _narrowed(request: Request, report: Report, row: usage.Row) -> str:
    """The query that looks inside a row: a month by group, a group by project, the others by month."""
    if row.id == usage.NOBODY:
        return ""
    query = request.GET.copy()
    query.pop("page", None)
    if report.by == By.MONTH:
        query["by"], query["first"], query["last"] = By.GROUP, str(row.id), str(row.id)
    else:
        query["by"], query[report.by] = By.PROJECT if report.by == By.GROUP else By.MONTH, str(row.id)
    return query.urlencode()


def export(request: Request) -> HttpResponse:
    form = ReportForm(request.GET)
    if not form.is_valid():
        raise Invalid(" ".join(f"{field}: {problems[0]}" for field, problems in form.errors.items()))
    report = form.report(request.user)
    header = [report.by, *usage.EXPORTED]
    rows: list[list[Any]] = [[row.name, *usage.exported(row.figures).values()] for row in report.rows]
    if report.currency:
        header += ["cost", "currency"]
        rows = [[*cells, row.cost, report.currency] for cells, row in zip(rows, report.rows, strict=True)]
    name = f"usage-by-{report.by}-{report.months[0]}-to-{report.months[-1]}.csv"
    return HttpResponse(
        write_csv(header, rows),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )
