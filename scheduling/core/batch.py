"""Working through due rows so that a bad one is reported and delays nothing else."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import transaction
from django.db.models import Model, QuerySet

from scheduling.core import ledger

log = logging.getLogger(__name__)

Row = TypeVar("Row", bound=Model)
ROWS_PER_LOCK = 25
ROWS_PER_TICK = 200  # for what can fall due for every run of a sweep at once


@contextmanager
def reporting(row: object) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("The scheduler could not handle %s", row)


def change_each(due: QuerySet[Row], change: Callable[[Row], object], at_most: int | None = None) -> None:
    """Each row is read again under the lock, and is left alone if it is no longer due."""
    ids = list(due.order_by("pk").values_list("pk", flat=True)[:at_most])
    for first in range(0, len(ids), ROWS_PER_LOCK):
        with ledger.locked():
            for row in due.filter(pk__in=ids[first : first + ROWS_PER_LOCK]).order_by("pk"):
                with reporting(row), transaction.atomic():
                    change(row)
