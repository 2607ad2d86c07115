"""How long a node table takes to import, and how long it holds the ledger lock.

    TIDE_DATA_DIR=$(mktemp -d) python -m tests.benchmarks.importing TABLE.csv

The table's first column must be the name. It is imported as it is and ten times over, each time into an
empty catalogue, then again unchanged, then with every node cut to one GPU. Nothing is kept.
"""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import django


def repeated(text, times):
    header, *rows = text.splitlines()
    return "\n".join([header, *(f"r{copy}-{row}" for copy in range(times) for row in rows)]).encode()


def measure(data, **options):
    from hardware.importers.formats import read_files
    from scheduling.services import nodes
    from scheduling.services.nodes import importing

    changing, locked_s = importing.changing, []

    @contextmanager
    def timed(preview):
        began = time.perf_counter()
        with changing(preview) as now:
            yield now
        locked_s.append(time.perf_counter() - began)

    importing.changing = timed
    began, began_cpu = time.perf_counter(), time.process_time()
    report = nodes.import_nodes(
        None, read_files([("table.csv", data)]).nodes, nodes.Destination("benchmark"), **options
    )
    wall_s, cpu_s = time.perf_counter() - began, time.process_time() - began_cpu
    importing.changing = changing
    print(f"{report} {wall_s:.2f} s ({cpu_s:.2f} s of CPU), lock held {sum(locked_s):.2f} s")


def main(path):
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tide.settings")
    django.setup()
    from django.db import transaction

    from tide.management.base import prepare_database

    prepare_database()
    for times in (1, 10):
        with transaction.atomic():
            for options in ({}, {}, {"max_gpus": 1}):
                measure(repeated(Path(path).read_text(), times), **options)
            transaction.set_rollback(True)


if __name__ == "__main__":
    main(sys.argv[1])
