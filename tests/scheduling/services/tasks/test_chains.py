import random
from datetime import timedelta

import pytest
from django.utils import timezone

from hardware.models import Pool
from scheduling.core.snapshots.carbon import deferrable_tasks, flexible_tasks
from scheduling.engine.carbon.plans import DEADLINE_MARGIN_S
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import CapturedEnvironment, Task
from scheduling.services import tasks
from scheduling.services.admin.retention import forget_old
from scheduling.services.queue.snapshot import take_snapshot
from scheduling.services.sync import logins
from scheduling.services.tasks import ignored, names, sweeps
from tests.support.accounts import workstations
from tests.support.queueing import exit_with, started, submit, turn

SHELL = {"PATH": "/opt/vision/bin"}


@pytest.fixture(autouse=True)
def lab(clock, admin, owner):
    workstations(4, 4)
    logins.assign(admin, "olive", owner, runs_tasks=True)
    logins.assign(admin, "adam", admin, runs_tasks=True)


def said(name):
    task = Task.objects.filter(name=name).first()
    return task.state, task.reason


def test_a_follower_holds_nothing_and_ages_from_its_release(owner, clock):
    Pool.objects.update(backend="local")  # agents would fall silent as the clock moves
    first = submit(owner, "prep")
    second = submit(owner, "train", after=["prep"], gpus=4, replicas=2)
    turn()
    assert (started(), said("train")) == ({"prep"}, ("pending", "It waits for prep to succeed."))
    assert not take_snapshot(timezone.now()).pending
    clock.shift(1800)
    exit_with(0, "prep")
    turn()
    second.refresh_from_db()
    assert (started(), second.released_at, second.folder_id) == ({"train"}, timezone.now(), first.pk)


def test_a_failure_stops_the_whole_chain_and_a_retry_brings_it_back(owner):
    prep = submit(owner, "prep")
    grid = submit(owner, "grid", array="1-3%2", after=["prep"]).sweep
    submit(owner, "pick", after=["grid"])
    submit(owner, "report", after=["prep", "pick"])
    submit(owner, "tidy", after_any=[str(prep.pk)])
    tasks.stop(owner, submit(owner, "unwanted", after=["prep"]))
    turn()
    exit_with(1, "prep")
    turn()
    assert said("grid:3") == said("report") == ("stopped", "It follows prep, which failed.")
    assert said("pick") == ("stopped", "It follows grid, which was stopped.")
    assert started() == {"tidy"}
    with pytest.raises(Conflict, match="Retry prep, which brings grid back"):
        tasks.retry(owner, grid)

    retried = tasks.retry(owner, prep)
    assert (retried.followers, retried.warnings) == (["grid", "pick", "report"], [])
    turn()
    exit_with(0, "prep", "tidy")
    for wave in (["grid:1", "grid:2"], ["grid:3"], ["pick"], ["report"]):
        turn()
        assert started() == set(wave)
        exit_with(0, *wave)
    assert said("unwanted") == ("stopped", "Stopped by hand.")


def test_a_follower_of_two_failures_needs_both_retried(owner):
    one, other = submit(owner, "one"), submit(owner, "other")
    turn()
    exit_with(1, "one", "other")
    both = submit(owner, "both", after=["one", "other"])
    assert both.state == "stopped"
    assert "stopped until you retry one" in ignored.warnings_of(both)[0]
    assert tasks.retry(owner, one).warnings == ["both stays stopped. It follows other, which failed."]
    assert tasks.retry(owner, other).followers == ["both"]


def test_an_end_that_is_retried_must_come_again(owner):
    one, _ = submit(owner, "one"), submit(owner, "other")
    submit(owner, "last", after_any=["one", "other"])
    turn()
    exit_with(1, "one")
    turn()
    tasks.retry(owner, one)
    exit_with(0, "other")
    turn()
    assert (started(), said("last")) == ({"one"}, ("pending", "It waits for one to end."))


def test_a_follower_that_was_replaced_stays_stopped(owner):
    prep, _ = submit(owner, "prep"), submit(owner, "train", after=["prep"])
    tasks.stop(owner, prep)
    turn()
    submit(owner, "train")
    (warning,) = tasks.retry(owner, prep).warnings
    assert warning.startswith("train stays stopped. There is already a task called train")


@pytest.mark.parametrize("seed", range(3))
def test_whatever_fails_no_step_starts_early_and_retries_finish_the_chain(owner, seed):
    dice, steps = random.Random(seed), {}
    for number in range(6):
        earlier = dice.sample(list(steps), min(len(steps), dice.randint(1, 2)))
        array = dice.choice(["", "1-3%2"])
        task = submit(owner, f"step{number}", array=array, after=[each.name for each in earlier])
        steps[task.sweep or task] = earlier
    for _ in range(200):
        turn()
        for step, earlier in steps.items():
            if live := sweeps.tasks_of(step).filter(ended_at=None, is_held=False).count():
                assert live <= 2
                assert not any(sweeps.tasks_of(each).exclude(state="finished") for each in earlier)
        if running := sorted(started()):
            exit_with(int(dice.random() < 0.3), dice.choice(running))
        elif failed := Task.objects.filter(state="failed").first():
            tasks.retry(owner, dice.choice([failed, failed.sweep or failed]))
        else:
            break
    assert set(Task.objects.values_list("state", flat=True)) == {"finished"}


def test_only_ones_own_work_can_be_followed(owner, admin):
    submit(admin, "theirs", project="other")
    with pytest.raises(Forbidden):
        submit(owner, after=["theirs"])
    for text in ("nothing", "999", "sweep/1"):
        with pytest.raises(Invalid, match="There is no") as refusal:
            submit(owner, after_any=[text])
        assert list(refusal.value.fields) == ["after_any"]


def test_an_early_step_must_leave_time_for_the_deadline_of_a_later_one(owner):
    deadline = timezone.now() + timedelta(hours=12)
    prep = submit(owner, "prep", deferrable=True)
    run = submit(owner, "grid", array="1-5%2", hours=2, after=["prep"], deferrable=True)
    submit(owner, "pick", hours=1, after=["grid"], deadline=deadline)
    pick_s, wave_s = 3600 + DEADLINE_MARGIN_S, 7200 + DEADLINE_MARGIN_S
    assert {task: terms.deadline for task, terms in flexible_tasks(deferrable_tasks()).items()} == {
        prep.pk: pytest.approx(deadline.timestamp() - pick_s - 3 * wave_s, abs=0.01)
    }
    tasks.stop(owner, prep)
    turn()
    tasks.retry(owner, prep)
    Task.objects.filter(pk=prep.pk).update(deferrable=False)
    turn()
    exit_with(0, "prep")
    turn(plan=False)
    assert flexible_tasks(deferrable_tasks())[run.pk].deadline == pytest.approx(
        deadline.timestamp() - pick_s - 2 * wave_s, abs=0.01
    )


@pytest.mark.parametrize("shared", [False, True])
def test_a_follower_goes_to_the_folder_and_the_machine_of_the_step_before(owner, shared):
    Pool.objects.update(shared_folders=shared)
    submit(owner, "prep", directory="/data/work", node="lab-2")
    submit(owner, "train", after=["prep"])
    turn()
    exit_with(0, "prep")
    turn()
    train = Task.objects.get(name="train")
    assert (train.directory, str(train.node or "")) == ("/data/work", "" if shared else "lab-2")
    elsewhere = submit(owner, after=["prep"], node="lab-1")
    assert any("lacks some of the files of prep" in each for each in ignored.warnings_of(elsewhere)) != shared


def test_a_chain_keeps_its_environments_for_a_week_and_a_sweep_has_one(owner, clock):
    prep = submit(owner, "prep", captured_environment=SHELL)
    submit(owner, "grid", array="1-9", after=["prep"], captured_environment=SHELL)
    tasks.stop(owner, prep)
    turn()
    kept = []
    for _ in range(2):
        clock.shift(4 * 86400)
        forget_old()
        kept.append(CapturedEnvironment.objects.count())
    assert kept == [2, 0]
    with pytest.raises(Conflict, match="has been erased"):
        tasks.retry(owner, prep)
    retried = tasks.retry(owner, prep, captured_environment={"PATH": "/new", "TIDE_TOKEN": "secret"})
    assert CapturedEnvironment.objects.get().variables == {"PATH": "/new"}
    assert "tidectl retry sweep/" in retried.warnings[0]


def test_a_name_is_taken_only_by_unfinished_work_of_the_same_project(owner, teammate, admin):
    first = submit(owner, "train")
    submit(admin, "train", project="other")
    for fields in ({}, {"array": "1-2"}):
        with pytest.raises(Conflict, match="already a task called train in vision"):
            submit(owner, "train", **fields)
    tasks.stop(owner, first)
    sweep = submit(owner, "train", array="1-2").sweep
    with pytest.raises(Conflict, match="already a sweep"):
        submit(owner, "train")
    with pytest.raises(Conflict, match="already a sweep"):
        tasks.retry(owner, first)
    assert names.find(owner, "train") == names.find(teammate, "train") == sweep


def test_a_name_means_the_callers_latest(owner, teammate, stranger, admin):
    for _ in range(2):
        tasks.stop(owner, latest := submit(owner, "train"))
    theirs = submit(admin, "train")
    assert (names.find(owner, "train"), names.find(teammate, "train")) == (latest, theirs)
    assert names.find(stranger, "train") == theirs
    submit(admin, "train", project="other")
    with pytest.raises(Conflict, match="several have that name"):
        names.find(stranger, "train")
