from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _

from hardware.names import slug
from hardware.tables import write_csv
from scheduling.core import prices
from scheduling.core.access import profile_of
from scheduling.errors import Invalid
from scheduling.models import Group, User
from scheduling.services.reports import months, statements
from tide.pages.reports.usage import MONTH_INPUT
from tide.pages.support import Request, paginate


class StatementForm(forms.Form):
    group = forms.ModelChoiceField(
        Group.objects.all(), label=_("Group"), empty_label=_("All groups"), required=False
    )
    month = forms.RegexField(
        rf"\A{months.MONTH.pattern}\Z",
        label=_("Month"),
        widget=MONTH_INPUT,
        error_messages={"invalid": months.HOW_TO_WRITE},
    )

    def __init__(self, request: Request) -> None:
        group = "" if request.user.is_superuser else profile_of(request.user).group.pk
        usual = {"group": group, "month": months.current(timezone.now())}
        super().__init__({name: request.GET.get(name) or value for name, value in usual.items()})
        if not request.user.is_superuser:
            self.fields["group"].widget = forms.HiddenInput()

    def statement(self, user: User) -> statements.Statement:
        group = self.cleaned_data["group"] or profile_of(user).group
        return statements.statement(user, group, self.cleaned_data["month"])


def index(request: Request) -> HttpResponse:
    form = StatementForm(request)
    context: dict[str, Any] = {"form": form, "currency": prices.currency(), "zone": settings.TIME_ZONE}
    if form.is_valid() and form.cleaned_data["group"]:
        statement = form.statement(request.user)
        context |= {"statement": statement, "page": paginate(request, statement.lines, per_page=200)}
    elif form.is_valid():
        context["totals"] = statements.totals(request.user, form.cleaned_data["month"]).items()
    return render(request, "reports/statement.html", context, status=400 if form.errors else 200)


def export(request: Request) -> HttpResponse:
    form = StatementForm(request)
    if not form.is_valid():
        raise Invalid(" ".join(f"{field}: {problems[0]}" for field, problems in form.errors.items()))
    statement = form.statement(request.user)
    name = f"statement-{slug(statement.group.name)}-{statement.month}.csv"
    return HttpResponse(
        write_csv(statements.COLUMNS, statement.rows()),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )
