"""Build every size, with Slurm filling beside us, and only then measure: one thing at a time."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout

import pytest

from tests.benchmarks import changes, faults, looks, replays, sweeps, table, watched
from tests.benchmarks.agents import Agents
from tests.benchmarks.importing import Imports
from tests.benchmarks.measures import Approvals, FullQueue, Large
from tests.benchmarks.site import Site
from tests.benchmarks.slurm import Slurm

SAMPLES_AT_A_TENTH = 3
BEGAN = time.monotonic()


def say(doing):
    print(f"{time.monotonic() - BEGAN:4.0f} s  {doing}", file=sys.stderr, flush=True)


def rows(parts, new_database, *, with_slurm, samples, every_page):
    watched.watch_lock()
    with ExitStack() as stack:
        threads, peers, filling = stack.enter_context(ThreadPoolExecutor()), {}, []
        for part, fill in {"approve": Slurm.fill_calendar, "tick": Slurm.fill_queue}.items():
            if with_slurm and part in parts:
                peers[part] = Slurm()
                stack.callback(peers[part].close)
                filling.append(threads.submit(fill, peers[part]))
        say("Building the data")
        kinds = {"approve": Approvals, "tick": FullQueue}
        ours = {part: kind(Site(new_database())) for part, kind in kinds.items() if part in parts}
        sizes = [
            Large(Site(new_database()), share) for share in (1, 0.1) if {"starts", "pages", "changes"} & parts
        ]
        say("Waiting for Slurm's data" if filling else "Built")
        for each in filling:
            each.result()
        theirs = {}
        for part, peer in peers.items():
            say(f"Measuring Slurm: {part}")
            theirs[part] = peer.creation_s() if part == "approve" else peer.backfill()
            peer.close()

    watched.forget_holds()
    for part, each in ours.items():
        say(f"Measuring: {part}")
        each.measure()
    for size, count in zip(sizes, (samples, SAMPLES_AT_A_TENTH), strict=False):
        say(f"Measuring: {len(size.data.nodes):,} nodes")
        size.measure_starts()
        size.refill()
        if "pages" in parts:
            size.measure_pages(count)
    holds = watched.holds()
    if "changes" in parts:
        say("Measuring: changes")
        sizes[0].site.use()
        changed = changes.measure(sizes[0].data)
    if "imports" in parts:
        say("Measuring: imports")
        (imports := Imports(Site(new_database()))).measure()
    if "sweeps" in parts:
        say("Measuring: sweeps")
        of_sweeps = list(sweeps.rows(Site(new_database())))
    last_rows = []
    if "looks" in parts:
        say("Measuring: looks at a Slurm cluster")
        last_rows += looks.rows(Site(new_database()))
    if "agents" in parts:
        say("Measuring: agents")
        last_rows += _agents(new_database, with_slurm)
    if "faults" in parts:
        say("The agents' fault run")
        last_rows.append(faults.row())
    if "replays" in parts:
        say("The long replays")
        last_rows += replays.rows()
    say("Done")

    if "approve" in parts:
        yield from table.approving(ours["approve"], theirs.get("approve"))
    if "tick" in parts:
        yield from table.ticking(ours["tick"], theirs.get("tick"))
    if sizes:
        yield from table.starting(*sizes)
    if "pages" in parts:
        yield from table.serving(*sizes)
    if holds:
        yield from table.locking(holds)
    if "sweeps" in parts:
        yield from of_sweeps
    if "changes" in parts:
        yield from table.changing(changed)
    if "imports" in parts:
        yield from table.importing(imports)
    yield from last_rows
    if every_page and "pages" in parts:
        yield from table.every_page(*sizes)


def _agents(new_database, with_slurm):
    try:
        with redirect_stdout(sys.stderr):  # a lab prints its logs
            return table.of_agents(Agents(new_database, with_slurm=with_slurm))
    except pytest.skip.Exception as missing:
        return [table.Row("Agents", f"skipped: {missing}")]
