from dataclasses import replace

import pytest

from hardware.grid.series import Basis, Readings
from scheduling.replay.comparison import compare
from scheduling.replay.scenario import Scenario, Site
from scheduling.replay.variants import BadChange, Change
from tests.scheduling.engine.queue.builders import HOUR, node
from tests.scheduling.replay.test_tasks import job

GRID = Readings(Basis.DIRECT, {0: 100, HOUR: 100, 2 * HOUR: 900, 3 * HOUR: 900, 4 * HOUR: 900})
TWO = Scenario(
    {"home": Site("home", readings=GRID)}, [node(0)], [job("x", "a", 0, 2, 8), job("y", "b", 0.01, 1, 4)]
)
TWO = replace(TWO, tasks=[replace(task, deferrable=False) for task in TWO.tasks])


def means(comparison, key):
    return pytest.approx([sum(each) / len(each) for each in comparison.measures[key]], rel=0.02, abs=0.01)


def test_more_gpus_cut_the_wait_and_move_work_to_other_hours():
    comparison = compare(TWO, [[Change("gpus", "", 4)], [Change("quota", "a", 4)]], copies=3)
    assert comparison.names == ["As it is", "+4 GPUs", "a: quota 4"]
    assert means(comparison, "gpus") == [8, 12, 8]
    assert means(comparison, "longest_wait_h") == [1.99, 0, 0]
    assert len(set(comparison.measures["longest_wait_h"][0])) == 3
    (as_it_is, *_), (larger, *_), _ = comparison.measures["grams"]
    assert as_it_is / larger == pytest.approx((16 * 100 + 4 * 900) / (20 * 100), rel=0.02)
    assert comparison.notes == [
        "a: quota 4: tasks that could never run are left out: 1.",
        "Its group may hold 4 GPUs at once.",
    ]
    assert (max(comparison.waiting_gpus[0]), max(comparison.waiting_gpus[1])) == (4, 0)


def test_an_answer_says_which_of_several_pools_grew():
    scenario = replace(TWO, nodes=[node(0, 4, pool="small"), node(1, pool="large")])
    assert compare(scenario, [[Change("gpus", "", 4)]], copies=1).names[1] == "+4 GPUs in large"


def test_a_borrower_gives_way_and_begins_again():
    tasks = [replace(each, preemptible=True) for each in TWO.tasks]
    lending = [Change("quota", "a", 0), Change("ceiling", "a", 8)]
    comparison = compare(replace(TWO, tasks=tasks), [lending, [Change("guarantee", "b", 4)]], copies=1)
    assert dict(comparison.groups)["b"] == pytest.approx([1.99, 0, 0], abs=0.01)
    assert means(comparison, "tasks") == [2, 2, 2]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (Change("weight", "c", 2), "There is no group 'c'. There are: a, b"),
        (Change("nodes", "moon", 2), "There is no pool with GPUs 'moon'"),
        (Change("nodes", "", -1), "must stay"),
        (Change("nodes", "", 10**6), "The limits are"),
        (Change("policy", "half_life_h", 0), "must be from 1"),
        (Change("ceiling", "a", 8), "needs one"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused_before_any_replay(change, words):
    with pytest.raises(BadChange, match=words):
        compare(TWO, [[change]], progress=lambda *_: pytest.fail("It replayed."))
