import json
import random
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from django.core.management import call_command

from scheduling.engine.queue import Group, RunTimes, Traits
from scheduling.replay.scenario import Scenario, Site, Task
from scheduling.replay.tasks import TaskReplay
from tests.scheduling.engine.queue.builders import HOUR, node


def job(name, group, submit_h, hours, gpus=1, replicas=1, limit_h=None):
    return Task(
        name, group, submit_h * HOUR, hours * HOUR, (limit_h or hours) * HOUR, replicas, gpus, ("home",)
    )


def replay(tasks, nodes=1, weights=(), estimator=None):
    ordered = sorted(tasks, key=lambda task: task.submit)
    scenario = Scenario({"home": Site("home")}, [node(key) for key in range(nodes)], ordered)
    world = TaskReplay(scenario, estimator=estimator)
    for group, weight in dict(weights).items():
        world.groups[world.group_ids[group]] = Group(weight)
    return world.run()


@pytest.mark.parametrize("rivals", ["own", "another", "each a new one"])
def test_a_large_task_starts_when_promised_though_small_ones_keep_coming(rivals):
    small = [
        job(f"small-{n}", rivals if rivals != "each a new one" else f"g{n}", 8.2 + n / 4, 0.75)
        for n in range(40)
    ]
    placed = replay([job("busy", "own", 8, 4, gpus=4), job("large", "own", 8.1, 24, gpus=8), *small])
    assert [each.start for each in placed if each.name == "large"] == [12 * HOUR]
    assert max(each.end for each in placed if each.start < 12 * HOUR) == 12 * HOUR
    assert sum(each.start < 12 * HOUR for each in placed) > 10


def test_a_heavy_groups_gang_is_not_starved_by_its_own_and_other_groups_small_tasks():
    rng = random.Random(1)
    small = [job(f"t{n}", rng.choice("aaab"), n / 6, rng.uniform(1, 2), limit_h=2) for n in range(240)]
    placed = replay([*small, job("gang", "a", 10, 72, gpus=8, replicas=2)], nodes=2)
    assert next(each.start for each in placed if each.name == "gang") <= (10 + 18) * HOUR


def history(rng, first, count, since_h):
    shapes = [(1, 1), (1, 1), (2, 1), (4, 1), (8, 1), (8, 2)]
    return [
        job(
            f"t{n}",
            rng.choice("abc"),
            since_h + rng.uniform(0, 30),
            rng.uniform(0.1, 6),
            *rng.choice(shapes),
            6,
        )
        for n in range(first, first + count)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_later_arrivals_and_unfinished_durations_change_no_earlier_decision(seed):
    rng, moment = random.Random(seed), 30 * HOUR
    past = history(rng, 0, 80, 0)
    one = replay(past + history(rng, 100, 20, 30), nodes=3)
    starts, ends = {p.name: p.start for p in one}, {p.name: p.end for p in one}
    changed = [
        replace(task, duration_s=rng.uniform(max(0, moment - starts[task.name]) + 1, task.limit_s))
        if ends[task.name] > moment
        else task
        for task in past
    ]
    other = replay(changed + history(rng, 200, 30, 30), nodes=3)
    before, after = (
        [[p[:4] for p in run if (p.start < moment) == early] for run in (one, other)]
        for early in (True, False)
    )
    assert before[0] == before[1] != []
    assert after[0] != after[1]


def test_times_may_be_before_1970():
    assert [each.start for each in replay([job("early", "a", -90_000, 1)])] == [-90_000 * HOUR]


def test_a_task_is_stopped_at_its_limit():
    assert [each.end for each in replay([job("slow", "a", 0, 5, limit_h=2)])] == [2 * HOUR]


def test_the_referee_finds_no_fault_and_shorter_waits_than_fair_share_backfill(shared, tmp_path):
    """The start of a real history, on a third of its nodes so that a queue soon forms."""
    folder, out = tmp_path / "queue", tmp_path / "placements.csv"
    folder.mkdir()
    shutil.copyfile(shared / "scenarios/busy-queue/sites.csv", folder / "sites.csv")
    for name, rows in {"nodes.csv": 30, "tasks.csv": 600}.items():
        lines = (shared / "scenarios/busy-queue" / name).read_text().splitlines()
        (folder / name).write_text("\n".join(lines[: rows + 1]))
    call_command("simulate", folder, out=out)
    referee = [sys.executable, "-B", shared / "referee/referee.py", folder, out]
    verdict = json.loads(subprocess.run(referee, capture_output=True, check=True).stdout)
    assert verdict["schedule"]["mean_wait_h"] < verdict["fair_backfill"]["mean_wait_h"]
    assert "estimate_within_2x_pct" in verdict["schedule"]


def test_as_in_the_scheduler_nothing_is_learned_from_an_evicted_run():
    borrower = replace(job("borrower", "a", 0, 4, gpus=8, limit_h=8), preemptible=True)
    tasks = [borrower, job("owed", "b", 1, 1, gpus=8), job("last", "b", 9, 1)]
    scenario = Scenario({"home": Site("home")}, [node(0)], tasks, groups={"b": Group(guaranteed_gpus=8)})
    world = TaskReplay(scenario)
    assert [(each.end - each.start) / HOUR for each in world.run() if each.name == "borrower"] == [1, 4]
    only_the_second = RunTimes()
    only_the_second.end(only_the_second.begin(traits := Traits(0, 8, 8 * HOUR)), 4 * HOUR)
    assert world.learning.run_times.predict(traits) == only_the_second.predict(traits)
