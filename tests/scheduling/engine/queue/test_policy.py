import pytest

from scheduling.engine.queue import DEFAULT_POLICY, Group, QueuePolicy
from tests.scheduling.engine.queue.builders import HOUR, Outcome, hold, node, task


def first(*tasks, **fields):
    return Outcome([node(1, 1)], tasks, **fields).started[0]


def among(others, part):
    """Group 1 has this part of the use, and group 2 none. The rest is spread over other groups."""
    return {1: Group(recent_gpus=part)} | {
        3 + n: Group(recent_gpus=(1 - part) / others) for n in range(others)
    }


@pytest.mark.parametrize(("gpus", "hours", "penalty_h"), [(1, 24, 36), (8, 24, 36), (32, 12, 36), (1, 3, 8)])
def test_the_length_penalty_is_half_for_a_long_task_and_grows_with_the_root_of_size(gpus, hours, penalty_h):
    assert DEFAULT_POLICY.due(task(1, gpus, hours=hours)) == pytest.approx(penalty_h * HOUR)


def test_a_short_task_passes_a_long_one_until_that_has_waited_out_the_difference():
    assert first(task(1, hours=24, age=27), task(2, hours=3)) == 2
    assert first(task(1, hours=24, age=29), task(2, hours=3)) == 1
    assert first(task(1, hours=24, age=1), task(2, hours=3), policy=QueuePolicy(length_penalty_h=0)) == 1


def test_the_order_goes_by_expected_run_time():
    assert first(task(1, hours=2), task(2, hours=24, expected_s=HOUR)) == 2


def test_a_tenth_of_the_use_costs_four_hours():
    assert first(task(1, age=3), task(2, group=2), groups=among(9, 0.1)) == 2
    assert first(task(1, age=6), task(2, group=2), groups=among(9, 0.1)) == 1


def test_no_age_makes_up_for_a_large_part_of_the_use():
    old, new = task(1, age=10_000), task(2, hours=1000, group=2)
    assert first(old, new, groups=among(9, 0.5)) == 2
    assert first(old, new, groups=among(9, 0.5), policy=QueuePolicy(use_penalty_h=0)) == 1


def test_among_tasks_that_are_long_overdue_use_alone_decides():
    tasks = task(1, age=500), task(2, hours=99, age=100, group=2)
    assert first(*tasks, groups=among(9, 0.01)) == 2
    assert first(*tasks, groups=among(9, 0.01), policy=QueuePolicy(overdue_credit_h=1000)) == 1


def test_a_day_overdue_raises_the_priority():
    assert first(task(1, priority="low", age=26), task(2)) == 2
    assert first(task(1, priority="low", age=27), task(2)) == 1


def test_a_task_that_gets_ahead_of_the_holder_has_gpus_kept_too_but_only_for_this_cycle():
    nodes, busy = [node(1), node(2)], [hold(1, [0], -1, 4), hold(2, [0], -1, 5)]
    tasks = [task(1, 8, hours=9, backfill_since=-HOUR), task(2, 8, group=2), task(3, hours=20, group=3)]
    outcome = Outcome(nodes, tasks, busy)
    assert (outcome.started, outcome.decisions.backfill, outcome.hours) == ([], {1}, {1: 4, 2: 5, 3: 6})


def test_a_prediction_lets_no_task_pass_a_backfill_reservation():
    tasks = [task(1, 8, age=9), task(2, hours=5, expected_s=60, likely_s=60)]
    assert Outcome([node(1)], tasks, [hold(1, [0], -1, 4)]).started == []


def test_a_long_task_joins_the_node_that_is_likely_to_stay_busy():
    holds = [hold(1, [0, 1], -1, 20, likely_end=HOUR), hold(2, [0], -1, 20)]
    assert Outcome([node(1), node(2)], [task(1, hours=20)], holds).nodes(1) == [2]
    assert Outcome([node(1), node(2)], [task(1, hours=20, expected_s=60)], holds).nodes(1) == [1]
