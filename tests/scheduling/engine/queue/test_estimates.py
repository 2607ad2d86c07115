import pytest

from scheduling.engine.queue import DEFAULT_POLICY, Cycle, Estimation, Fleet, Group, Reserved, Snapshot, Span
from scheduling.engine.queue.estimates import accuracy
from tests.scheduling.engine.queue.builders import HOUR, Outcome, hold, node, reserved, task


def test_the_likely_start_goes_by_predictions_and_the_other_by_limits():
    tasks = [task(1, 8, hours=24, likely_s=2 * HOUR, age=1), task(2, 8, hours=24)]
    outcome = Outcome([node(1)], tasks, [hold(1, range(8), -1, 240, likely_end=HOUR)])
    assert (outcome.likely, outcome.hours) == ({1: 1, 2: 3}, {1: 240, 2: 264})


def test_a_task_that_ends_early_gives_its_quota_back_early():
    group = Group(held_gpus=4, quota_gpus=4, spans=[Span(-HOUR, 9 * HOUR, 4)])
    running = [hold(1, range(4), -1, 9, group=1, likely_end=HOUR)]
    outcome = Outcome([node(1)], [task(1, 4, likely_s=HOUR / 2), task(2, 4)], running, {1: group})
    assert (outcome.likely, outcome.hours) == ({1: 1, 2: 1.5}, {1: 9, 2: 10})


def test_tasks_queue_inside_a_reservation_that_has_not_begun_and_the_last_is_too_late():
    tasks, upcoming = [task(key, reservation=1) for key in (1, 2, 3)], {1: Reserved(False, True)}
    outcome = Outcome([node(1)], tasks, [reserved(1, [0], 3, 5)], reservations=upcoming)
    assert outcome.hours == {1: 3, 2: 4, 3: None}


def hours(tasks, holds, groups, **fields):
    """As played through, and with no effort to spare."""
    snapshot = Snapshot(0, Fleet([node(1, cpus=8)]), holds, tasks, {1: Group()} | groups, **fields)
    (cycle := Cycle(snapshot, DEFAULT_POLICY)).decide()
    found = (Estimation(cycle, likely=False, effort=effort).finish() for effort in (10**6, 0))
    return [{key: start / HOUR for key, start in starts.items()} for starts in found]


BUSY = hold(1, range(8), -1, 1, cpus=8)


@pytest.mark.parametrize(
    ("tasks", "holds", "groups", "fields"),
    [
        ([task(key, 4, group=key % 2, hours=2) for key in range(12)], [BUSY], {0: Group(3)}, {}),
        ([task(key, 0, cpus=4) for key in range(6)], [BUSY], {}, {}),
        ([task(key, 8) for key in range(4)], [BUSY, reserved(1, range(8), 3, 7)], {}, {}),
        ([task(key, 2) for key in range(4)], [BUSY], {1: Group(quota_gpus=4)}, {}),
        ([task(1, 8), task(2, 8, not_before=9 * HOUR, age=5)], [BUSY], {}, {}),
        (
            [task(key, reservation=1) for key in range(6)],
            [reserved(1, [0, 1], 3, 5)],
            {},
            {"reservations": {1: Reserved(False, True)}},
        ),
    ],
)
def test_rough_starts_agree_with_played_ones_where_nothing_is_fragmented(tasks, holds, groups, fields):
    played, rough = hours(tasks, holds, groups, **fields)
    assert sorted(rough.values()) == sorted(played.values()) != []


def test_an_estimate_is_good_within_a_factor_of_two_and_short_waits_are_not_scored():
    assert accuracy([(0, 60), (HOUR, 2 * HOUR), (HOUR, 3 * HOUR), (9 * HOUR, 0), (0, 600)]) == (4, 0.5)
    assert accuracy([]) == (0, None)
