"""Terms as a query string: how the timeline, the search and each alternative fill in a form."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import ValidationError
from django.http import HttpRequest, QueryDict

from scheduling.errors import Invalid
from tide.pages.reservations.forms import TermsForm
from tide.pages.support import posted

OFFERED = ("pool", "start", "end", "gpus", "node_count", "cpus", "memory_gib", "gpu_model", "gpu_memory_gib")


def as_query(terms: object) -> str:
    """A query string for a `ReservationSpec`, or for anything else that has some of its fields."""
    values = {name: getattr(terms, name) for name in OFFERED if hasattr(terms, name)}
    if pool := values.get("pool"):
        values["pool"] = getattr(pool, "pk", pool)
    return urlencode({name: _text(name, value) for name, value in values.items()})


def _text(name: str, value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return value if value or name == "gpus" else ""


def given(query: Mapping[str, Any]) -> dict[str, str]:
    """What a link asks for, as it was written, so that the form can say what is wrong with it."""
    return {name: query[name].replace("\0", "") for name in OFFERED if name in query}


def parsed(query: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, text in given(query).items():
        try:
            values[name] = text if name == "pool" else TermsForm.base_fields[name].clean(text)
        except ValidationError as error:
            raise Invalid.at(name, " ".join(error.messages)) from None
    return values


def with_taken(request: HttpRequest) -> QueryDict | None:
    """A posted form's data, with the terms of the offer whose button sent it."""
    if (data := posted(request)) is None:
        return None
    data = data.copy()
    for name, text in given(QueryDict(data.get("take", ""))).items():
        data[name] = text
    if "take" in data:
        data.pop("gpu_slice_gib", None)  # an offer names the part that the slice came to
    return data
