"""Checks shared by the services that edit hardware."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db.models import Model

from hardware.importers.description import clean
from scheduling.errors import Invalid


def line(field: str, text: str) -> str:
    try:
        return clean(text)
    except ValueError as error:
        raise Invalid.at(field, str(error)) from None


def validate(row: Model, exclude: Iterable[str] = ()) -> None:
    """The model's own rules, as a refusal with a message per field."""
    for field in row._meta.fields:
        value = getattr(row, field.attname)
        if isinstance(value, str) and "\0" in value:
            raise Invalid.at(field.name, "Text cannot hold a NUL character.")
    try:
        row.full_clean(exclude=set(exclude))
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        sentence = messages[0] if name == "__all__" else f"{name}: {messages[0]}"
        raise Invalid(sentence, fields=error.message_dict) from None
