from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django_filters import rest_framework as filters

from scheduling.core.access import Rights
from scheduling.engine.fleet import Kind
from scheduling.models import Amendment, ReservationState
from scheduling.services.reservations import listing
from tide.common.filters.base import (
    IntegerFilter,
    ListFilter,
    MomentFilter,
    NameFilter,
    SelectOne,
    pool_select,
    search_filter,
)


class PeriodFilter(ListFilter):
    pool = NameFilter("pool", label=_("Pool"), widget=pool_select(_("All")))
    since = MomentFilter("end", "gt", help_text="Those that end after this.")
    before = MomentFilter("start", "lt", help_text="Those that start before this.")


class ReservationFilter(PeriodFilter):
    page_filters = ("q", "pool", "state", "series")

    q = search_filter(
        _("Project, owner, purpose or number"), method="_search", help_text="Text to search for."
    )
    state = filters.MultipleChoiceFilter(
        label=_("State"), choices=ReservationState.choices, distinct=False, widget=SelectOne
    )
    project = NameFilter("project__key")
    group = NameFilter("group__key")
    owner = filters.CharFilter("owner__username")
    series = IntegerFilter(widget=forms.HiddenInput)
    mine = filters.BooleanFilter(method="_mine", help_text="Those of the caller's projects.")
    ordering = filters.ChoiceFilter(
        choices=[(each, each) for field in ("start", "end", "id") for each in (field, f"-{field}")],
        method="_ordered",
    )

    def _search(self, rows: QuerySet, name: str, text: str) -> QuerySet:
        return rows.filter(listing.mentioning(Rights(self.request.user), text))

    def _mine(self, rows: QuerySet, name: str, wanted: bool) -> QuerySet:
        mine = listing.mine(self.request.user)
        return rows.filter(mine if wanted else ~mine)

    def _ordered(self, rows: QuerySet, name: str, field: str) -> QuerySet:
        return rows.order_by(field, "id")


class AmendmentFilter(filters.FilterSet):
    state = filters.ChoiceFilter(choices=Amendment.State.choices)
    reservation = IntegerFilter()
    pool = NameFilter("reservation__pool")


class AllocationFilter(PeriodFilter):
    kind = filters.ChoiceFilter(choices=[(kind.value, kind.value) for kind in Kind])
    reservation = IntegerFilter()
    task = IntegerFilter()
    node = IntegerFilter()
