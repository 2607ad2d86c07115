from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling.engine.queue import Fleet, Group
from scheduling.engine.queue.entitlements import Holding, standings
from tests.scheduling.engine.queue.builders import Outcome, node, task

FLEET = Fleet([node(0), node(1), node(2, pool="old", model="T4")])


def due(groups, tasks, holds=()):
    found = standings(FLEET, groups, holds, tasks)
    return {pool: {key: row.due for key, row in rows.items()} for pool, rows in found.items() if rows}


def flood(group, count=40, **fields):
    return [task(100 * group + key, group=group, **fields) for key in range(count)]


def test_what_a_group_does_not_want_goes_to_the_others_and_pools_that_tasks_cannot_use_do_not_count():
    groups, held = {1: Group(3), 2: Group(1), 3: Group(4, held_gpus=4)}, [Holding("main", 3, 4, False)]
    picky = flood(2, needs={"pools": ("main", "old"), "gpu_model": "A100"})
    assert due(groups, flood(1) + picky, held) == {"main": {1: 9, 2: 3, 3: 4}}


def test_a_task_that_could_run_in_two_pools_is_due_its_gpus_once_and_a_quota_covers_both():
    tasks = flood(1, 20, needs={"pools": ("main", "old")})
    assert due({1: Group()}, tasks) == {"main": {1: 16}, "old": {1: 4}}
    assert due({1: Group(quota_gpus=17)}, tasks) == {"main": {1: 16}, "old": {1: 1}}


@settings(max_examples=40)
@given(st.randoms(use_true_random=True))
def test_on_an_empty_pool_the_scheduler_gives_each_group_what_it_is_said_to_be_due(rng):
    groups, tasks = {}, []
    for key in (1, 2, 3):
        quota = rng.choice([None, 4, 6])
        marks = {"guaranteed_gpus": rng.choice([0, 0, 4]), "ceiling_gpus": quota and rng.choice([None, 12])}
        groups[key] = Group(rng.randint(1, 3), quota_gpus=quota, **marks)
        tasks += flood(key, rng.choice([2, 20]), preemptible=True)
    started = [key // 100 for key in Outcome(FLEET, tasks, groups=groups).started]
    said = due(groups, tasks)["main"]
    assert round(sum(said.values())) == len(started)
    assert all(abs(said[key] - started.count(key)) < 2 for key in groups)
