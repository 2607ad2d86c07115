"""Measures Compute Tide on servers of its own, and prints each figure beside its target.

It exits with 1 if a target is missed. docs/performance.md gives the method.
"""

import argparse
import os
import sys
import tempfile
import uuid
from contextlib import ExitStack, closing

import django
import pytest

PARTS = (
    "approve",
    "tick",
    "starts",
    "pages",
    "changes",
    "imports",
    "sweeps",
    "looks",
    "agents",
    "faults",
    "replays",
)


def options():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--sqlite", action="store_true", help="the embedded database and broker")
    parser.add_argument("--no-slurm", action="store_true", help="leave Slurm out even if it is installed")
    parser.add_argument(
        "--samples", type=int, default=20, metavar="N", help="requests per page (default: 20)"
    )
    parser.add_argument("--every-page", action="store_true", help="add a row for each page")
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}: choose from {', '.join(PARTS)}")
    if chosen.samples < 1:
        parser.error("--samples must be at least 1")
    return chosen


def isolate(stack, on_sqlite):
    """Point this process, and those it starts, at new servers. Returns a maker of empty databases."""
    from tests.support.servers import Postgres, Redis

    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tide-benchmark-"))
    for name in [
        name
        for name in os.environ
        if name.startswith("TIDE_") and not name.startswith(("TIDE_TEST_", "TIDE_SHARED_"))
    ]:
        del os.environ[name]  # a real installation's mail server or cluster must not be used
    os.environ |= {
        "DJANGO_SETTINGS_MODULE": "tide.settings",
        "DATABASE_URL": "",
        "TIDE_DATA_DIR": f"{folder}/data",
        "TIDE_REQUESTS_PER_MINUTE": "100000",
    }
    if on_sqlite:
        return lambda: f"sqlite:///{folder}/{uuid.uuid4().hex}.sqlite3"
    postgres, redis = (stack.enter_context(closing(server())) for server in (Postgres, Redis))
    os.environ |= {"DATABASE_URL": postgres.url(), "TIDE_BROKER_URL": redis.url}
    return postgres.new_database


def main():
    chosen = options()
    with ExitStack() as stack:
        try:
            new_database = isolate(stack, chosen.sqlite)
        except pytest.skip.Exception as missing:
            sys.exit(f"The benchmark {missing}. With --sqlite it needs no server.")
        django.setup()
        from tests.benchmarks import run, slurm, table  # these import models

        peer = None if chosen.no_slurm else slurm.version()
        measuring = {"with_slurm": bool(peer), "samples": chosen.samples, "every_page": chosen.every_page}
        rows = list(run.rows(set(chosen.parts or PARTS), new_database, **measuring))
    servers = "SQLite" if chosen.sqlite else "PostgreSQL and Redis"
    print(f"{os.cpu_count()} cores; {servers}; {f'Slurm {peer}' if peer else 'no Slurm'}.\n")
    print(table.markdown(rows))
    sys.exit(any(row.holds is False for row in rows))


main()
