"""Checks of what is about to be stored, refusing as a service does."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import CharField, Model

from hardware.importers.description import clean
from hardware.names import name_problem
from hardware.phrases import Phrase
from scheduling.errors import Invalid


@contextmanager
def parsing(field: str) -> Iterator[None]:
    """Turns a parser's ValueError into a refusal of this field."""
    try:
        yield
    except ValueError as error:
        raise Invalid.at(field, str(error)) from None


def line(field: str, text: str) -> str:
    with parsing(field):
        return clean(text)


def require_name(field: str, name: str) -> None:
    if problem := name_problem(name):
        raise Invalid.at(field, problem)


def validate(row: Model, **options: Any) -> None:
    """A model's `full_clean`, and three checks that it leaves out."""
    for field in row._meta.fields:
        value = getattr(row, field.attname)
        if isinstance(value, str) and "\0" in value:
            raise Invalid.at(field.name, Phrase("Text cannot hold a NUL character."))
        if isinstance(value, str) and isinstance(field, CharField):
            require_name(field.name, value)
        if isinstance(value, float) and not math.isfinite(value):  # NaN is neither too small nor too large
            raise Invalid.at(field.name, Phrase("This must be a number."))
    try:
        row.full_clean(**options)
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        sentence = (
            messages[0]
            if name == NON_FIELD_ERRORS
            else Phrase("{place}: {problem}", place=name, problem=messages[0])
        )
        raise Invalid(sentence, fields=error.message_dict) from None
