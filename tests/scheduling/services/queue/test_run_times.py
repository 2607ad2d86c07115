from datetime import timedelta

import pytest

from scheduling.models import Attempt, StopCause, Task
from scheduling.services import tasks
from scheduling.services.queue import accuracy, controls
from scheduling.services.queue.cycle import plan_queue
from tests.support import build
from tests.support.build import at
from tests.support.queueing import end, spec, started, submit

pytestmark = pytest.mark.usefixtures("lab")


def run_for(minutes, clock, user, name="", *, since, **fields):
    clock.move_to(since)
    task = submit(user, name, **{"gpus": 8, "hours": 10} | fields)
    plan_queue()
    clock.move_to(since + timedelta(minutes=minutes))
    end(task)
    Task.objects.filter(pk=task.pk).update(ended_at=since + timedelta(minutes=minutes))


def starts(task):
    return Task.objects.values_list("likely_start", "estimated_start").get(pk=task.pk)


def test_a_task_is_told_both_starts_they_are_revised_and_the_first_are_scored(owner, clock):
    run_for(60, clock, owner, since=at(8))
    first, second = submit(owner, gpus=8, hours=10), submit(owner, gpus=8, hours=10)
    plan_queue()
    assert starts(second) == (at(10), at(19))
    clock.move_to(at(10, 30))
    plan_queue()
    assert starts(second) == (at(12), at(19))
    end(first)
    plan_queue()
    assert (starts(second), accuracy.of_estimates()) == ((None, None), (1, 1, 0))


def test_a_name_that_has_run_briefly_goes_first_unless_the_policy_says_otherwise(owner, admin, clock):
    run_for(6, clock, owner, "quick", since=at(8))
    run_for(540, clock, owner, "slow", since=at(9))
    submit(owner, "slow", gpus=8, hours=10)
    quick = submit(owner, "quick", gpus=8, hours=10)
    plan_queue()
    assert started() == {"quick"}
    end(quick)
    submit(owner, "brief", gpus=8, hours=1)
    controls.set_policy(admin, length_penalty_h=0)
    plan_queue()
    assert started() == {"slow"}


def test_a_sweep_learns_from_its_own_runs(owner, clock):
    for hour in (8, 9, 10):
        run_for(6, clock, owner, since=at(hour))
    run_for(60, clock, owner, "scan", since=at(11), array="1-3")
    plan_queue()
    assert starts(Task.objects.get(name="scan:3")) == (at(13), at(22))


def test_nothing_is_learned_from_a_preempted_run_or_from_someone_elses(owner, clock):
    other = build.user("other", admin=True)
    run_for(6, clock, owner, since=at(8))
    Attempt.objects.update(stop_cause=StopCause.PREEMPTED)
    run_for(60, clock, other, since=at(9))
    submit(owner, gpus=8, hours=10)
    waiting = submit(other, gpus=8, hours=99)
    plan_queue()
    assert starts(waiting) == (at(20), at(20))


def test_a_shorter_limit_is_suggested_only_to_someone_who_always_overstates_theirs(owner, clock):
    def advice(hours=10):
        return tasks.draft(owner, spec(hours=hours)).warnings

    for hour in range(8, 18):
        assert advice() == []
        run_for(20, clock, owner, since=at(hour))
    (suggestion,) = advice()
    assert "ran for over 20 min. With a limit of 45 min" in suggestion
    assert advice(hours=9) == []
    run_for(180, clock, owner, since=at(18))
    assert advice() == []
