"""Estimates of a queue that takes more than one slice of effort."""

from datetime import timedelta

import pytest

from scheduling.core import jobs
from scheduling.models import Scheduler, Task
from scheduling.services import tasks
from scheduling.services.queue import estimates
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.tick import tick
from tests.support.build import at
from tests.support.queueing import started, submit


@pytest.fixture(autouse=True)
def long_queue(lab, owner, monkeypatch):
    monkeypatch.setattr(jobs, "send", lambda *args, **options: None)
    monkeypatch.setattr(estimates, "SLICE", 1)
    monkeypatch.setattr(estimates, "ROWS_PER_LOCK", 2)
    for number in range(7):
        submit(owner, f"run-{number}", gpus=3, replicas=2)
    plan_queue()


def told():
    return list(Task.objects.queued().filter(gpus=6).order_by("id").values_list("likely_start", flat=True))


def test_starts_and_reasons_do_not_wait_for_estimates_which_follow_between_ticks(owner, settings):
    submit(owner, "small")
    plan_queue()
    assert (started(), told()) == ({"run-0", "small"}, [None] * 6)
    assert not Task.objects.queued().filter(reason_code="").exists()
    settings.TIDE_TICK_SECONDS = 3600
    tick()
    assert told() == [at(hour) for hour in range(9, 15)]


def test_estimates_give_way_to_a_tick_that_is_asked_for_and_pass_over_a_task_that_has_gone(owner):
    tasks.stop(owner, gone := Task.objects.get(name="run-6"))
    estimates.estimator.carry_on(0, 3600)
    assert told() == [None] * 5
    Scheduler.objects.update(nudged=False)
    estimates.estimator.carry_on(0, 3600)
    gone.refresh_from_db()
    assert (told(), gone.likely_start) == ([at(hour) for hour in range(9, 14)], None)


def test_a_costly_round_is_not_repeated_at_once(clock):
    estimates.estimator.carry_on(3600, 3600)
    plan_queue()
    assert not estimates.estimator.steps
    clock.move_to(at(8) + timedelta(seconds=1))
    plan_queue()
    assert estimates.estimator.steps
