"""Defaults of Python, PostgreSQL and Django that suit our work badly."""

import atexit
import gc
from typing import Any

from django.core.signals import request_finished
from django.db.backends.base.base import BaseDatabaseWrapper

OBJECTS_PER_COLLECTION = 300_000
OBJECTS_BETWEEN_REQUESTS = 3000


def collect_garbage_seldom() -> None:
    """A tick or a page makes tens of thousands of short-lived objects, and Python collects every 700."""
    gc.set_threshold(OBJECTS_PER_COLLECTION, 2, 5)
    atexit.register(gc.freeze)  # or the collections at exit would take a quarter of a short command's time


def collect_garbage_between_requests() -> None:
    """Call it once the site is loaded. Garbage that piles up is collected in the midst of a heavy page."""

    def collect(**signal: Any) -> None:
        new_objects, _, partial_collections = gc.get_count()
        if new_objects > OBJECTS_BETWEEN_REQUESTS:
            gc.collect(1 if partial_collections < 4 else 2)

    gc.collect()
    gc.freeze()  # objects loaded by now are permanent, so later collections skip them
    request_finished.connect(collect, weak=False)


def plan_for_a_cached_database(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """PostgreSQL assumes spinning disks, and so reads the whole history to find the few live rows.

    It also compiles queries that it takes for long, which costs more than running any of ours. These
    are only hints, so it does no harm if a pooler hands the session to another of our connections.
    """
    if connection.vendor == "postgresql":
        connection.connection.execute("SET random_page_cost = 1.1; SET cpu_tuple_cost = 0.05; SET jit = off")
