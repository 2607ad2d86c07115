"""Two defaults that suit our work badly. docs/performance.md gives what changing them gains."""

import gc
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

OBJECTS_PER_COLLECTION = 100_000


def collect_garbage_seldom() -> None:
    """A tick or a page makes tens of thousands of short-lived objects, and Python would look every 700."""
    gc.set_threshold(OBJECTS_PER_COLLECTION, 2, 5)


def plan_for_a_cached_database(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """PostgreSQL assumes spinning disks, and so reads the whole history to find the few live rows.

    It also compiles queries that it takes for long, which costs more than running any of ours.
    """
    if connection.vendor == "postgresql":
        connection.connection.execute("SET random_page_cost = 1.1; SET jit = off")
