from datetime import date, timedelta
from typing import TYPE_CHECKING

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from django_filters import rest_framework as filters

from scheduling.core.access import Rights
from scheduling.services.reports import audit_log
from tide.common import formats
from tide.common.filters.base import (
    IntegerFilter,
    ListFilter,
    MomentFilter,
    TextFilter,
    pool_select,
    search_filter,
    select,
)

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


def _day(label: "StrOrPromise", method: str) -> filters.DateFilter:
    limits = [MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(2999, 12, 31))]
    widget = forms.DateInput({"type": "date"})
    return filters.DateFilter(
        label=label, method=method, widget=widget, validators=limits, help_text="A day in the caller's zone."
    )


class EventFilter(ListFilter):
    page_filters = ("text", "kind", "actor", "pool", "first", "last")

    text = search_filter(_("Words or names"), method="_text", help_text="Words that must all occur.")
    kind = TextFilter(
        label=pgettext_lazy("subject", "About"),
        method="_kind",
        widget=select(_("Anything"), audit_log.AREAS.items),
        help_text="Such as task.failed, or task for all of its kinds.",
    )
    actor = TextFilter(
        "actor__username",
        "iexact",
        label=pgettext_lazy("actor", "By"),
        max_length=150,
        help_text="A user name.",
    )
    since = MomentFilter("at", "gte")
    before = MomentFilter("at", "lt")
    first = _day(pgettext_lazy("period", "From"), "_first")
    last = _day(pgettext_lazy("period", "To"), "_last")
    pool = TextFilter(label=_("Pool"), widget=pool_select(_("All pools")), help_text="Its id.")
    project = IntegerFilter()
    reservation = IntegerFilter()
    task = IntegerFilter()
    node = IntegerFilter()

    def _text(self, rows: QuerySet, name: str, text: str) -> QuerySet:
        return rows.filter(audit_log.mentioning(Rights(self.request.user), text))

    def _kind(self, rows: QuerySet, name: str, kind: str) -> QuerySet:
        return rows.filter(kind__in=audit_log.kinds_of(kind))

    def _first(self, rows: QuerySet, name: str, day: date) -> QuerySet:
        return rows.filter(at__gte=formats.start_of(day))

    def _last(self, rows: QuerySet, name: str, day: date) -> QuerySet:
        return rows.filter(at__lt=formats.start_of(day + timedelta(days=1)))


class NoticeFilter(ListFilter):
    page_filters = ("show",)

    unread = filters.BooleanFilter("read_at", "isnull")
    show = filters.ChoiceFilter(
        choices=[("unread", _("Unread"))], method=lambda rows, name, value: rows.filter(read_at=None)
    )
