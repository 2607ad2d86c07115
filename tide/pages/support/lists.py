from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

Rows = TypeVar("Rows", bound=QuerySet)


def paginate(request: HttpRequest, rows: QuerySet | Sequence[Any], per_page: int = 50) -> Page:
    """The page that `?page=` names, or the nearest that exists."""
    return Paginator(rows, per_page).get_page(request.GET.get("page"))


def sort(request: HttpRequest, rows: Rows, columns: Mapping[str, str]) -> Rows:
    """Order by the field that `columns` gives for `?sort=key` or `?sort=-key`, if any."""
    asked = request.GET.get("sort", "")
    field = columns.get(asked.removeprefix("-"))
    if field is None:
        return rows
    # Without a tie-break, rows could repeat or go missing between pages.
    return rows.order_by(f"-{field}" if asked.startswith("-") else field, "pk")
