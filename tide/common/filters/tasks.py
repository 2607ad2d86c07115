from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _
from django_filters import rest_framework as filters

from scheduling.backends import registry
from scheduling.core.access import managed_projects
from scheduling.models import Task, TaskState
from scheduling.services.tasks import names
from tide.common.filters.base import (
    FlagFilter,
    IntegerFilter,
    ListFilter,
    SelectOne,
    pool_select,
    search_filter,
)


class WorkFilter(ListFilter):
    """What tasks and sweeps have in common."""

    name = filters.CharFilter(method="_name", help_text="The caller's own come first, then their projects'.")
    mine = filters.BooleanFilter(method="_mine", help_text="Only those of the caller's projects.")
    project = filters.CharFilter("project__name")
    owner = filters.CharFilter("owner__username")

    def _name(self, rows: QuerySet, field: str, name: str) -> QuerySet:
        return names.closest_first(self.request.user, rows.filter(name=name))

    def _mine(self, rows: QuerySet, name: str, wanted: Any) -> QuerySet:
        user = self.request.user
        if not wanted:
            return rows
        # As lists: with two subqueries, PostgreSQL would read every task that there has been.
        return rows.filter(
            Q(project__in=list(managed_projects(user))) | Q(project__in=list(user.classes.all()), owner=user)
        )


class TaskFilter(WorkFilter):
    page_filters = ("text", "whose", "state", "pool", "reservation")

    text = search_filter(_("Task's name"), "name", lookup_expr="icontains", help_text="Any part of the name.")
    state = filters.MultipleChoiceFilter(
        label=_("State"), choices=TaskState.choices, distinct=False, widget=SelectOne
    )
    whose = filters.ChoiceFilter(
        label=_("Whose"), choices=[("mine", _("My projects'"))], empty_label=_("Everyone's"), method="_mine"
    )
    group = filters.CharFilter("group__name")
    pool = filters.CharFilter(
        "pools",
        label=_("Pool"),
        widget=pool_select(_("All pools"), backend__in=registry.backends_with(runs_tasks=True)),
    )
    reservation = IntegerFilter("reservation__id", widget=forms.HiddenInput)
    sweep = IntegerFilter("sweep__id", help_text="Only the runs of this sweep.")
    in_sweep = FlagFilter("sweep", "isnull", exclude=True, help_text="False leaves out the runs of sweeps.")

    class Meta:
        model = Task
        fields = ["priority", "reason_code"]


class SweepFilter(WorkFilter):
    live = FlagFilter("ended_at", "isnull", help_text="Whether it has runs that have not ended.")
    pool = filters.CharFilter("first_run__pools")
