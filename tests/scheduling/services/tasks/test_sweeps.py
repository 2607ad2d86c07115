import random
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Event, Receipt, Replica, Sweep, Task
from scheduling.services import tasks
from scheduling.services.carbon.deadlines import mark_missed_deadlines
from scheduling.services.carbon.receipts import issue_receipts
from scheduling.services.notifications import inbox
from scheduling.services.queue.snapshot import take_snapshot
from scheduling.services.sync import desired
from scheduling.services.tasks import arrays, sweeps
from tests.support import build
from tests.support.queueing import exit_with, reasons, started, submit, turn


@pytest.fixture(autouse=True)
def lab(clock, owner):
    return build.pool("lab", nodes=[8], backend="local")


def notices(user):
    return [(each.title, each.message) for _, each in inbox.read_out(user, inbox.notices(user))]


def test_arrays_are_read_as_slurm_writes_them():
    dice = random.Random(16)
    for _ in range(200):
        parts = [(a := dice.randrange(50), a + dice.randrange(30), dice.randint(1, 5)) for _ in range(3)]
        runs = arrays.from_array(", ".join(f"{a}-{b}:{step}" for a, b, step in parts) + ",77%4")
        expected = [
            n for n in range(80) if n == 77 or any(a <= n <= b and not (n - a) % s for a, b, s in parts)
        ]
        assert (list(runs.items), runs.max_running) == (expected, 4)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"array": "0-10000"}, "at most 10,000 runs"),
        ({"array": "1-999999999"}, "at most 10,000 runs"),
        ({"array": "5-1"}, "goes upwards"),
        ({"array": "1-5:0"}, "goes upwards"),
        ({"array": "1-5%0"}, "After %"),
        ({"array": "1,,2"}, "not an index"),
        ({"array": "١-٣"}, "not an index"),
        ({"array": "1", "each": ["a"]}, "not both"),
        ({"each": [" ", ""]}, "Every line is blank"),
        ({"each": ["a", "b" * 4001]}, "Line 2 has more"),
        ({"each": ["a\0"]}, "NUL"),
        ({"max_running": 2}, "Only a sweep"),
        ({"array": "1-100", "name": "n" * 97}, "at most 96 characters"),
        ({"array": "1-10000", "command": "x" * 2001}, "Put them in a script"),
    ],
)
def test_a_bad_sweep_is_refused_whole(owner, fields, problem):
    with pytest.raises(Invalid, match=problem):
        submit(owner, **fields)
    assert not Task.objects.exists()


def test_each_run_is_a_copy_with_its_own_index_and_line(owner, lab):
    first = submit(owner, "grid", each=["--lr 1", "", " $(two) "], gpus=2, environment={"A": "é"})
    turn()
    attempts, _ = desired.attempts(desired.live_replicas("local", [lab.pk]), "local")
    told = [each.replicas[0].launch.environment for each in attempts]
    assert [
        [each[name] for name in ("TIDE_TASK", "TIDE_INDEX", "TIDE_ITEM", "TIDE_GPUS", "A")] for each in told
    ] == [
        ["grid:1", "1", "--lr 1", "2", "é"],
        ["grid:2", "2", "$(two)", "2", "é"],
    ]
    assert {each.folder for each in attempts} == {first.pk}


def test_runs_beyond_the_limit_are_out_of_the_queue_and_do_not_age(owner, clock):
    submit(owner, "s", array="1-5%2", gpus=8)
    assert len(take_snapshot(timezone.now()).pending) == 2
    turn()
    assert reasons() == {"s:2": "busy", "s:3": "sweep_limit", "s:4": "sweep_limit", "s:5": "sweep_limit"}
    clock.shift(600)
    exit_with(0, "s:1")
    turn()
    assert started() == {"s:2"}
    assert [each.submitted for each in take_snapshot(timezone.now()).pending] == [timezone.now().timestamp()]


def test_a_sweep_gives_one_notice_and_only_what_failed_is_retried(owner, clock):
    sweep = submit(owner, "s", array="1-4").sweep
    turn()
    clock.shift(60)
    exit_with(0, "s:1")
    exit_with(1, "s:2", "s:3")
    tasks.stop(owner, Task.objects.get(name="s:4"))
    assert notices(owner) == []
    exit_with(-15, "s:4")
    turn()
    issue_receipts()
    assert notices(owner) == [
        ("Sweep s: Some runs failed", "4 runs: 1 finished, 2 failed, 1 stopped. Stopped by hand.")
    ]

    assert tasks.retry(owner, sweep, failed_only=True).count == 2
    turn()
    assert started() == {"s:2", "s:3"}
    assert tasks.retry(owner, sweep).count == 1
    turn()
    clock.shift(60)
    exit_with(0, "s:2", "s:3", "s:4")
    turn()
    issue_receipts()
    assert notices(owner)[0] == ("Sweep s: Finished", "4 runs: 4 finished.")
    assert Receipt.objects.get(task__name="s:2").gpu_hours == pytest.approx(2 / 60)
    with pytest.raises(Conflict, match="No run of s has failed"):
        tasks.retry(owner, sweep)


def test_stopping_a_sweep_stops_its_running_queued_and_held_runs(owner, teammate, stranger):
    sweep = submit(owner, "s", array="1-6%3", gpus=4).sweep
    turn()
    with pytest.raises(Forbidden):
        tasks.stop(stranger, sweep)
    tasks.stop(teammate, sweep)
    assert sweeps.progress([sweep.pk])[sweep.pk].summary == "6 runs: 4 stopped, 2 running."
    exit_with(-15, "s:1", "s:2")
    turn()
    assert (Sweep.objects.get().outcome, Replica.objects.count(), len(notices(owner))) == ("stopped", 2, 1)
    with pytest.raises(Forbidden, match="Only owner may retry"):
        tasks.retry(teammate, sweep)
    tasks.retry(owner, sweep)
    assert Task.objects.queued().count() == 3


def test_a_large_sweep_is_stopped_and_retried_whole_without_filling_the_trail(owner):
    sweep = submit(owner, "s", array="1-300").sweep
    tasks.stop(owner, sweep)
    assert Task.objects.filter(state="stopped", reason_code="owner", ended_at__isnull=False).count() == 300
    tasks.retry(owner, sweep)
    assert Task.objects.queued().filter(ended_at=None).count() == 300
    assert Event.objects.filter(kind="task.stopped").count() == 100


def test_a_missed_deadline_is_told_once(owner, clock):
    submit(owner, "s", array="1-3", deadline=timezone.now() + timedelta(hours=2))
    clock.shift(3 * 3600)
    mark_missed_deadlines()
    assert (Task.objects.filter(missed_deadline=True).count(), len(notices(owner))) == (3, 1)


def test_a_retry_by_hand_renews_the_automatic_ones(owner, clock):
    task = submit(owner, "t", retries=1)
    states = []
    for _ in range(4):
        turn()
        clock.shift(1)
        exit_with(1, "t")
        task.refresh_from_db()
        states.append(task.state)
        if task.ended_at:
            tasks.retry(owner, task)
    assert states == ["pending", "failed", "pending", "failed"]


def test_a_retry_is_refused_where_a_new_task_would_be(owner, lab):
    tasks.stop(owner, task := submit(owner, "t"))
    lab.status = "closed"
    lab.save()
    with pytest.raises(Invalid, match="closed to new work"):
        tasks.retry(owner, task)
