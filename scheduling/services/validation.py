from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model

from scheduling.errors import Invalid


def validate(row: Model, **options: Any) -> None:
    """A model's `full_clean`, refusing as a service does."""
    try:
        row.full_clean(**options)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages), fields=error.message_dict) from None
