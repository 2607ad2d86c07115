"""Fields that take only their own JSON type, where DRF's would quietly convert another."""

import math
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, TypeVar
from zoneinfo import available_timezones

from django.core.exceptions import ValidationError as DjangoValidationError
from django.db import models
from django.utils.translation import gettext
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from hardware.models.encrypted import EncryptedField
from hardware.models.named import Named
from hardware.phrases import Phrase
from scheduling.engine.parts import LEAST_GPUS, exact
from scheduling.errors import Invalid
from scheduling.models.gpus import GpusField
from tide.api.base.json import local
from tide.common import formats
from tide.common.fields import MAX_ENTRIES, LocalDateTimeField

NamedRow = TypeVar("NamedRow", bound=Named)

MAX_INTEGER = 2**31 - 1
COLLECTIONS = (serializers.ListField, serializers.ListSerializer, serializers.DictField)


class Input(serializers.Serializer):
    """A request's body. A misspelt field is refused: ignoring it would do something that was not meant."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := [key for key in data if key not in self.fields]):
            message = formats.worded(
                Phrase("There is no such field. The fields are: {names}.", names=list(self.fields))
            )
            raise serializers.ValidationError({key[:100]: [message] for key in unknown[:5]})
        if isinstance(data, Mapping) and (too_long := self._too_long(data)):
            raise serializers.ValidationError(too_long)
        return super().to_internal_value(data)

    def _too_long(self, data: Mapping[str, Any]) -> dict[str, list[str]]:
        """DRF checks every element of a list, and words an error for each, before it counts them."""
        problems = {}
        for name, value in data.items():
            field = self.fields[name]
            limit = getattr(field, "max_length", None) or MAX_ENTRIES
            if isinstance(field, COLLECTIONS) and isinstance(value, list | dict) and len(value) > limit:
                message = Phrase(
                    "This has {n:,} entries. At most {limit:,} are allowed.", n=len(value), limit=limit
                )
                problems[name] = [formats.worded(message)]
        return problems


class Text(serializers.CharField):
    def __init__(self, max_length: int = 100, **options: Any) -> None:
        options.setdefault("allow_blank", "default" in options or options.get("required") is False)
        super().__init__(max_length=max_length, **options)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise serializers.ValidationError(gettext("This must be a string."))
        return super().to_internal_value(data)


class TimeZone(Text):
    def to_internal_value(self, data: Any) -> str:
        if (name := super().to_internal_value(data)) not in available_timezones():
            raise serializers.ValidationError(gettext("This is not a time zone like Europe/Berlin."))
        return name


class Whole(serializers.IntegerField):
    def __init__(self, min_value: int = 0, max_value: int = MAX_INTEGER, **options: Any) -> None:
        super().__init__(min_value=min_value, max_value=max_value, **options)

    def to_internal_value(self, data: Any) -> int:
        if isinstance(data, bool) or not isinstance(data, int | float) or data != int(data):
            raise serializers.ValidationError(gettext("This must be a whole number."))
        return int(data)


class Number(serializers.FloatField):
    def __init__(self, min_value: float = 0, max_value: float = 1e12, **options: Any) -> None:
        super().__init__(min_value=min_value, max_value=max_value, **options)

    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool) or not isinstance(data, int | float):
            raise serializers.ValidationError(gettext("This must be a number."))
        return float(data)


WHOLE_OR_PART = {"anyOf": [{"type": "integer"}, {"type": "number", "minimum": LEAST_GPUS, "maximum": 1}]}


@extend_schema_field(WHOLE_OR_PART)
class GpusParameter(serializers.FloatField):
    """`Gpus` in a query string."""


@extend_schema_field(WHOLE_OR_PART)
class Gpus(Number):
    """A whole number, or a part of one GPU."""

    def __init__(self, min_value: float = 0, max_value: float = MAX_INTEGER, **options: Any) -> None:
        super().__init__(min_value, max_value, **options)

    def to_internal_value(self, data: Any) -> float:
        self.run_validators(number := super().to_internal_value(data))
        return exact(number)


class TakesExactGpus(Input):
    """Also reads `gpus` and `gpus_exact` as an answer gave them, so that one can be sent back."""

    def get_fields(self) -> dict[str, serializers.Field]:
        why = "Counts unless `gpus` is another number than this, rounded up."
        return super().get_fields() | {"gpus_exact": Gpus(required=False, help_text=why)}

    def to_internal_value(self, data: Any) -> Any:
        values = super().to_internal_value(data)
        if (gpus := values.pop("gpus_exact", None)) is not None and data.get("gpus") in (
            None,
            math.ceil(gpus),
        ):
            values["gpus"] = gpus
        return values


class Flag(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise serializers.ValidationError(gettext("This must be true or false."))
        return data


class Moment(serializers.DateTimeField):
    """ISO 8601. Without an offset it is in the caller's zone, and a skipped or repeated time is refused."""

    def to_internal_value(self, value: Any) -> datetime:
        if not isinstance(value, str) or not value.strip():
            raise serializers.ValidationError(
                gettext("This must be a date and time, such as 2030-01-07T14:30:00Z.")
            )
        try:
            moment: datetime = LocalDateTimeField().clean(value)
        except DjangoValidationError as error:
            raise serializers.ValidationError(error.messages) from None
        return moment

    def to_representation(self, value: datetime) -> str:
        return local(value)


class FromModel(serializers.ModelSerializer):
    def get_field_names(self, declared_fields: Mapping[str, serializers.Field], info: Any) -> list[str]:
        """Declared fields are always included, so `Meta.fields` lists only the model's."""
        return [*self.Meta.fields, *declared_fields]

    def get_validators(self) -> list[Any]:
        """The services check uniqueness, under the lock."""
        return []


def editable_fields(model: type[models.Model]) -> list[str]:
    return [field.name for field in model._meta.fields if field.editable and not field.primary_key]


class ModelInput(Input, FromModel):
    serializer_field_mapping = {
        models.CharField: Text,
        models.TextField: Text,
        models.IntegerField: Whole,
        models.FloatField: Number,
        GpusField: Gpus,
        models.BooleanField: Flag,
        models.DateTimeField: Moment,
    }


def strings(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


def integers(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.IntegerField(), **options)


def figure(help_text: str = "") -> serializers.FloatField:
    """A number that may be unknown."""
    return serializers.FloatField(allow_null=True, help_text=help_text)


def slugs(field: str, **options: Any) -> Any:
    """Related rows, each shown as one of its fields."""
    return serializers.SlugRelatedField(field, many=True, read_only=True, **options)


def named(model: type[NamedRow], name: str, field: str) -> NamedRow:
    """The row that a request's `field` names."""
    if row := model.named(name):
        return row
    noun = model._meta.verbose_name
    raise Invalid.at(field, Phrase("There is no {what} {value!r}.", what=noun, value=name))


def parse_pairs(parse: Callable[[str], tuple[str, str]], texts: list[str]) -> dict[str, str]:
    try:
        return dict(map(parse, texts))
    except ValueError as error:
        raise serializers.ValidationError(formats.worded(str(error))) from None


class WholeGpus(serializers.IntegerField):
    """GPUs as a whole number, which is all that older programs can read. A part counts as one GPU."""

    def to_representation(self, value: float) -> int:
        return math.ceil(value)


class FreeGpus(WholeGpus):
    """A part counts as none."""

    def to_representation(self, value: float) -> int:
        return math.floor(value)


class WithExactGpus(serializers.Serializer):
    """Puts `NAME_exact` beside each `WholeGpus`."""

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = {}
        for name, field in super().get_fields().items():
            fields[name] = field
            if isinstance(field, WholeGpus):
                fields[f"{name}_exact"] = serializers.FloatField(
                    source=str(field.source or name), allow_null=field.allow_null, help_text="Not rounded."
                )
        return fields


class Output(WithExactGpus, FromModel):
    """A row as the API shows it."""

    serializer_field_mapping = {
        model_field: Moment if field is serializers.DateTimeField else field
        for model_field, field in serializers.ModelSerializer.serializer_field_mapping.items()
    } | {EncryptedField: serializers.JSONField, GpusField: WholeGpus}
