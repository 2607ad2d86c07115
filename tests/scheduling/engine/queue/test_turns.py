from collections import Counter

import pytest

from scheduling.engine.queue import DEFAULT_POLICY, Group, Reason, Span
from tests.scheduling.engine.queue.builders import HOUR, Outcome, hold, node, task


@pytest.mark.parametrize("scale", [1, 1_000_000])
def test_weights_of_three_to_one_divide_eight_gpus_six_to_two(scale):
    tasks = [task(key, group=key % 2) for key in range(40)]
    outcome = Outcome([node(1)], tasks, groups={0: Group(3 * scale), 1: Group(scale)})
    assert Counter(key % 2 for key in outcome.started) == {0: 6, 1: 2}


@pytest.mark.parametrize("heavy", [Group(held_gpus=1), Group(recent_gpus=0.5)])
def test_the_lighter_group_goes_first_whatever_the_priority(heavy):
    tasks = [task(1, group=1, priority="urgent", age=1), task(2, group=2, priority="low")]
    assert Outcome([node(1, 1)], tasks, groups={1: heavy}).started == [2]


def test_use_halves_in_a_half_life():
    assert DEFAULT_POLICY.decayed(8, DEFAULT_POLICY.half_life_h * HOUR) == 4
    assert DEFAULT_POLICY.decayed(0, DEFAULT_POLICY.half_life_h * HOUR, held_gpus=8) == 4


def test_within_a_group_priority_comes_first_and_then_short_limits():
    tasks = [task(1, priority="low"), task(2, hours=9, age=1), task(3), task(4, priority="high", hours=99)]
    assert Outcome([node(1)], [*tasks, task(5, priority="urgent")]).started == [5, 4, 3, 2, 1]


def test_waiting_overcomes_a_long_limit_and_a_low_priority_but_not_urgent():
    tasks = [
        task(1, priority="low", hours=500, age=120),
        task(2, priority="high"),
        task(3, priority="urgent"),
    ]
    assert Outcome([node(1)], tasks).started == [3, 1, 2]


def test_groups_share_nodes_without_gpus_by_cpus():
    tasks = [task(key, 0, cpus=4, group=key // 10, age=10 - key // 10) for key in range(20)]
    assert Counter(key // 10 for key in Outcome([node(1, 0, cpus=16)], tasks).started) == {0: 2, 1: 2}


def test_a_quota_holds_a_group_back_and_says_until_when():
    group = Group(held_gpus=2, quota_gpus=4, spans=[Span(-HOUR, 3 * HOUR, 2)])
    outcome = Outcome([node(1)], [task(1, 2, hours=5), task(2, 2, hours=5)], groups={1: group})
    assert outcome.started == [1]
    assert outcome.waits[2][:2] == (Reason.QUOTA, "It would take its group past its quota of 4 GPUs.")
    assert outcome.hours == {2: 3}


def test_a_quota_counts_a_reservation_that_has_yet_to_begin():
    group = Group(quota_gpus=4, spans=[Span(2 * HOUR, 3 * HOUR, 4)])
    outcome = Outcome([node(1)], [task(1, hours=3), task(2, hours=2)], groups={1: group})
    assert (outcome.started, outcome.hours) == ([2], {1: 3})


HALF_OF_QUOTA = {1: Group(held_gpus=4, quota_gpus=8, spans=[Span(-HOUR, 3 * HOUR, 4)])}


def test_an_overdue_task_is_left_room_in_its_quota_and_passed_only_by_what_ends_in_time():
    tasks = [task(1, 8, hours=4, age=13), task(2, hours=3), task(3, hours=4)]
    outcome = Outcome([node(1), node(2)], tasks, groups=HALF_OF_QUOTA)
    assert (outcome.started, outcome.hours) == ([2], {1: 3, 3: 7})
    assert outcome.waits[3].sentence == "What is left of its group's quota is kept for an older task."


def test_no_quota_is_kept_from_a_higher_priority():
    tasks = [task(1, 8, hours=4, age=13), task(2, hours=4, priority="high")]
    assert Outcome([node(1), node(2)], tasks, groups=HALF_OF_QUOTA).started == [2]


def test_no_quota_is_kept_before_the_tasks_nodes_come_free():
    tasks = [task(1, 8, hours=4, age=13, needs={"gpu_model": "H100"}), task(2, hours=4)]
    busy = [hold(1, range(8), -1, 9)]
    assert Outcome([node(1, model="H100"), node(2)], tasks, busy, HALF_OF_QUOTA).started == [2]


def test_pausing_starts_nothing_and_promises_no_time():
    outcome = Outcome([node(1)], [task(1)], paused=True)
    assert (outcome.started, outcome.reasons, outcome.hours) == ([], {1: Reason.PAUSED}, {1: None})


def test_the_limit_on_starting_tasks_holds_back_the_rest():
    outcome = Outcome([node(1)], [task(1), task(2), task(3)], max_starts=2)
    assert (outcome.started, outcome.reasons) == ([1, 2], {3: Reason.STARTING_LIMIT})


def test_a_deferred_task_waits_for_its_time_and_takes_no_turn():
    outcome = Outcome([node(1, 1)], [task(1, not_before=5 * HOUR, age=1), task(2)])
    assert (outcome.started, outcome.reasons, outcome.hours) == ([2], {1: Reason.DEFERRED}, {1: 5})


def test_estimates_follow_the_turns():
    tasks = [task(1, 8, hours=2), task(2, 8, hours=2), task(3, 8, hours=2, group=2)]
    outcome = Outcome([node(1)], tasks, [hold(1, range(8), -1, 1)])
    assert outcome.hours == {1: 1, 3: 3, 2: 5}
    assert outcome.waits[1].sentence == "The nodes that suit it have no room now for 8 GPUs."


def test_a_piece_of_a_resumable_task_may_use_the_quota_that_is_kept_for_that_task():
    holds = [hold(1, range(8), 5, 30), hold(2, range(8), -1, 1)]
    overdue = task(1, 8, hours=9, age=99, least_run_s=HOUR)
    outcome = Outcome([node(1), node(2)], [overdue], holds, {1: Group(quota_gpus=8)})
    assert outcome.starts[1].end == 5 * HOUR
