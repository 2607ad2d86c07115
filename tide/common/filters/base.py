from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from hardware.models import Pool
from hardware.names import name_key
from hardware.phrases import Phrase
from tide.common.fields import MAX_ID, LocalDateTimeField

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class ListFilter(filters.FilterSet):
    page_filters: tuple[str, ...] = ()  # those that the page takes, in the order that it draws them

    @classmethod
    def for_page(cls, request: HttpRequest, rows: QuerySet) -> Self:
        """A bad value shows its error on `form`, and the other filters still apply to `qs`."""
        chosen = cls(request.GET, rows, request=request)
        chosen.filters = {name: chosen.filters[name] for name in cls.page_filters}
        for field in chosen.form.fields.values():
            field.help_text = ""  # written for the API's reference
        chosen.is_valid()
        return chosen

    @property
    def is_used(self) -> bool:
        return any(field.data for field in self.form)


class Select(forms.Select):  # templates tell a widget by the name of its class
    def use_required_attribute(self, initial: Any) -> bool:
        """No filter is required, and Django would read the choices a second time to find that out."""
        return False


def select(
    blank: "StrOrPromise", choices: Callable[[], Iterable[tuple[Any, "StrOrPromise"]]]
) -> forms.Select:
    """For a text filter. The choices are read only when a page draws them."""
    return Select(choices=lambda: [("", blank), *choices()])  # type: ignore[arg-type]


def pool_select(blank: "StrOrPromise", **only: Any) -> forms.Select:
    return select(blank, lambda: Pool.objects.filter(**only).values_list("id", "name"))


class TextFilter(filters.CharFilter):
    def __init__(self, *args: Any, max_length: int = 100, **options: Any) -> None:
        super().__init__(*args, max_length=max_length, **options)
        extend_schema_field({"type": "string", "maxLength": max_length})(self)


def search_filter(placeholder: "StrOrPromise", *args: str, **options: Any) -> TextFilter:
    widget = forms.SearchInput({"placeholder": placeholder})
    return TextFilter(*args, label=_("Search"), max_length=200, widget=widget, **options)


class IntegerFilter(filters.Filter):
    """By default, an id."""

    field_class: type[forms.Field] = forms.IntegerField
    json_type = "integer"

    def __init__(self, *args: Any, max_value: float = MAX_ID, **options: Any) -> None:
        super().__init__(*args, min_value=0, max_value=max_value, **options)
        extend_schema_field({"type": self.json_type, "minimum": 0, "maximum": max_value})(self)


class FloatFilter(IntegerFilter):
    field_class, json_type = forms.FloatField, "number"


class MomentFilter(filters.IsoDateTimeFilter):
    field_class = LocalDateTimeField


class NameFilter(filters.CharFilter):
    def filter(self, rows: QuerySet, name: str) -> QuerySet:
        return super().filter(rows, name_key(name or ""))


class FlagField(forms.Field):
    def to_python(self, value: Any) -> bool | None:
        try:
            return serializers.BooleanField(allow_null=True).run_validation(value)
        except serializers.ValidationError:
            raise forms.ValidationError(Phrase("This must be true or false.")) from None


class FlagFilter(filters.BooleanFilter):
    """Refuses a value that is neither true nor false, which django-filter would ignore."""

    field_class = FlagField

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"widget": CheckboxInput, **options})
        extend_schema_field({"type": ["boolean", "null"]})(self)


class CheckboxInput(forms.CheckboxInput):
    """Unticked means "do not filter", where Django's means false."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return data.get(name)


class SelectOne(forms.Select):
    """For a filter that takes several values, of which a page offers one at a time."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return [value for value in data.getlist(name) if value]

    def optgroups(self, *args: Any, **options: Any) -> Any:
        return forms.Select(choices=[("", _("Any")), *self.choices]).optgroups(*args, **options)
