"""Defaults of Python, PostgreSQL and Django that suit our work badly."""

import atexit
import gc
from typing import Any

from django.core.signals import request_finished
from django.db.backends.base.base import BaseDatabaseWrapper
from django.http import HttpRequest, HttpResponse

from tide.accounts.middleware import Handler

OBJECTS_PER_COLLECTION = 100_000
OBJECTS_BETWEEN_REQUESTS = 3000
LARGE_FRAME_SLOTS = 2**15  # 256 KiB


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


def one_stack_chunk(get_response: Handler) -> Handler:
    """A middleware that gives a request's calls room in one piece of memory.

    CPython keeps frames in chunks of 16 KiB, and unmaps a chunk as soon as it is empty. Templates nest deep
    enough to need several, and a loop at the edge of one then maps and unmaps the next for every call, which
    can double a page's time. A large frame gets a chunk of twice its size, and later frames use the rest.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        return get_response(request)

    middleware.__code__ = middleware.__code__.replace(co_stacksize=LARGE_FRAME_SLOTS)
    return middleware


def plan_for_a_cached_database(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """PostgreSQL assumes spinning disks, and so reads the whole history to find the few live rows.

    It also compiles queries that it takes for long, which costs more than running any of ours. These
    are only hints, so it does no harm if a pooler hands the session to another of our connections.
    """
    if connection.vendor == "postgresql":
        connection.connection.execute("SET random_page_cost = 1.1; SET cpu_tuple_cost = 0.05; SET jit = off")
