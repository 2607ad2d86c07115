"""How long `tidectl free` takes as a whole process, and how long a large sheet takes to import.

pytest -s tests/benchmarks/terminal.py
"""

import resource
import statistics
import time
from datetime import UTC, timedelta

import pytest

from scheduling.services.reservations.importing import Options, import_bookings
from tests.support import build
from tests.support.terminal import Terminal

RUNS = 15


def children_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@pytest.mark.parametrize("nodes", [8, 1250])
def test_tidectl_free(installation, nodes):
    tidectl = Terminal(installation, f"from tests.support import build; build.pool(nodes=[8] * {nodes})")
    with installation.serving():
        tidectl.login()
        waits_s, cpu_before_s = [], children_cpu_s()
        for _ in range(RUNS):
            began = time.perf_counter()
            assert str(8 * nodes) in tidectl("free").stdout
            waits_s.append(time.perf_counter() - began)
        cpu_s = (children_cpu_s() - cpu_before_s) / RUNS
    print(f"free, {8 * nodes:,} GPUs: median {statistics.median(waits_s):.2f} s; own CPU {cpu_s:.2f} s")


def test_importing_the_most_bookings_that_a_sheet_may_have(owner, clock):
    build.pool(nodes=[8] * 16)
    rows = [f"owner,{build.at(9) + timedelta(days=row // 16)},8,main-{row % 16 + 1},2" for row in range(2000)]
    data = "\n".join(["Who,Start,Hours,Machine,GPUs", *rows]).encode()
    for preview in (True, False):
        began = time.process_time()
        report = import_bookings(None, data, "sheet", Options(zone=UTC), preview=preview)
        print(f"2,000 bookings, {preview=}: {time.process_time() - began:.1f} s of CPU")
    assert len(report.to_save) == 2000
    assert report.is_saved
