"""How fast a sweep is accepted, and what it costs another group's tasks in the same pool."""

import random
import time
from statistics import median

from scheduling.models import Group, Task
from scheduling.models.sweep import MAX_RUNS
from tests.benchmarks.table import Row, span, within
from tests.support import build
from tests.support.servers import wait_for
from tide.accounts.models import Token
from tide.client import Client

RUNS, SAMPLES = 1000, 7
NOTICEABLE_S = 0.25  # the rest between two ticks


def rows(site):
    """The sweep's runs really run. They take 6 of the pool's 8 GPUs, and the rest of them wait."""
    build.pool("lab", nodes=[8], backend="local")
    tokens = [_member_of_new_group(name) for name in ("sweeper", "other")]
    with site.served():
        sweeper, other = (Client(site.installation.url, token) for token in tokens)
        alone_s = _median_wait_s(other)
        smallest, _ = _submit(sweeper, 3)
        usual_overtakers = _runs_that_overtake(sweeper, smallest, other)
        _stop(sweeper, smallest)
        sweep, accepted_s = _submit(sweeper, RUNS)
        beside_s = _median_wait_s(other)
        overtakers = _runs_that_overtake(sweeper, sweep, other)
        _stop(sweeper, sweep)
        largest, largest_s = _submit(sweeper, MAX_RUNS)
        beside_largest_s = _median_wait_s(other)
        stop_s = _stop(sweeper, largest)
    yield within(f"Accept a sweep of {RUNS:,} over HTTP", accepted_s, 2)
    target = f"its {span(alone_s)} without, and {span(NOTICEABLE_S)}"
    yield within("– another group's task, until it starts, median", beside_s, alone_s + NOTICEABLE_S, target)
    work, target = "– runs that start before one that must wait for GPUs", "as when only one run waits"
    yield Row(work, str(overtakers), f"{target}: {usual_overtakers}", overtakers <= usual_overtakers)
    yield Row(f"Accept a sweep of {MAX_RUNS:,}", span(largest_s))
    yield Row("– another group's task, until it starts, median", span(beside_largest_s))
    yield Row("– stop it", span(stop_s))


def _member_of_new_group(name):
    user, group = build.user(name, trusted=True), Group.objects.create(name=name)
    project = build.project(name, user)
    project.group = group
    project.save()
    return Token.issue(user, "benchmark")


def _submit(client, runs):
    began = time.perf_counter()
    sweep = client.submit_sweep("sleep 600", array=f"1-{runs}", gpus=3, **_where(client, 3600))
    return sweep, time.perf_counter() - began


def _where(client, limit_s):
    return {"pools": "lab", "project": client.me.username, "limit_s": limit_s, "grace_s": 1}


def _median_wait_s(client):
    rng, waits = random.Random(16), []
    for _ in range(SAMPLES):
        task = client.submit("true", **_where(client, 60))
        client.wait(task)
        started = Task.objects.get(pk=task.id).events.get(kind="task.started")
        waits.append((started.at - started.task.submitted_at).total_seconds())
        time.sleep(rng.uniform(0, 0.5))  # so that a submission falls anywhere between two ticks
    return median(waits)


def _runs_that_overtake(sweeper, sweep, other):
    """The other group's task now needs the GPUs of a run, and runs end one by one until it has them.

    The oldest waiting run may hold a backfill reservation, as any task may.
    """
    live, stopped = Task.objects.filter(state="running").order_by("id"), 0
    wait_for(lambda: live.count() == 2, "two runs")
    task = other.submit("sleep 600", gpus=3, **_where(other, 3600))
    while not live.filter(pk=task.id).exists():
        sweeper.wait(sweeper.stop(live.filter(sweep=sweep.id).first().pk))
        wait_for(lambda: live.count() == 2, "the next start")
        stopped += 1
    other.wait(other.stop(task))
    return stopped - 1


def _stop(client, sweep):
    began = time.perf_counter()
    client.stop_sweep(sweep)
    seconds = time.perf_counter() - began
    client.wait_sweep(sweep)
    return seconds
