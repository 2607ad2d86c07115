"""Resumable tasks: pauses by plan, for bookings and by hand. The tests play the backend's part."""

from datetime import timedelta

import pytest

from hardware.models import Pool
from scheduling.backends.environment import DONE_CODE, replica_environment
from scheduling.backends.state import ReplicaStatus
from scheduling.core import consistency
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Deferral, EventKind, Replica, ReplicaState, StopCause
from scheduling.services import tasks
from scheduling.services.carbon import deferrals, options, receipts
from scheduling.services.carbon.preview import preview
from scheduling.services.queue import controls
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.sync.timeouts import stop_expiring_attempts
from scheduling.services.tasks import statuses
from tests.support import build
from tests.support.api import api
from tests.support.booking import book
from tests.support.build import at
from tests.support.carbon import give_hours
from tests.support.queueing import exit_with, run, spec, started, submit

TWO_DIPS = [100, 100, 600, 600, 600, 100, 100, 600, 600, 600, 600, 600]  # from 08:00
TERMS = {"hours": 4, "resumable": True, "restart_s": 0, "grace_s": 60}


def leaves(task, code=0):
    """Its replicas exit after SIGTERM."""
    replicas = Replica.objects.filter(attempt__task=task, attempt__ended_at=None)
    statuses.record(dict.fromkeys(replicas, ReplicaStatus(ReplicaState.GONE, code, interrupted=True)))
    assert consistency.ledger_faults() == []
    task.refresh_from_db()
    return task


def turn(task, clock, moment):
    clock.move_to(moment)
    plan_queue()
    stop_expiring_attempts()
    task.refresh_from_db()
    return task.state


def variables(task):
    return replica_environment(task.attempts.last().replicas.first(), list(task.roles.all()))


@pytest.fixture
def training(lab, owner):
    give_hours(lab.site, at(8), TWO_DIPS)
    return run(submit(owner, "train", deadline=at(19), **TERMS))


@pytest.fixture
def plain(lab, owner):
    return run(submit(owner, "train", deferrable=False, **TERMS))


def test_it_pauses_through_dirty_hours_frees_its_gpus_and_is_told_that_it_resumes(training, owner, clock):
    assert Deferral.objects.get().periods == [(at(8), at(10)), (at(13), at(15))]
    assert variables(training)["TIDE_RESUMING"] == "0"
    assert [turn(training, clock, at(hour)) for hour in (9, 10)] == ["running", "stopping"]
    assert "pauses through dirtier hours" in training.reason
    assert (leaves(training).state, training.used_s) == ("pending", 7200)
    submit(owner, "between", gpus=8, deferrable=False)
    turn(training, clock, at(10))
    assert (started(), training.estimated_start) == ({"between"}, at(13))
    exit_with(0, "between")
    assert [turn(training, clock, at(hour)) for hour in (12, 13)] == ["pending", "starting"]
    assert (variables(training)["TIDE_RESUMING"], training.allocations.latest("id").end) == ("1", at(15))
    clock.move_to(at(15))
    exit_with(0, "train")
    receipts.issue_receipts()
    assert (training.receipt.grams, training.receipt.saved_grams) == (400, 1000)


def test_a_new_forecast_calls_off_a_pause(training, lab, clock):
    clock.move_to(at(9))
    give_hours(lab.site, at(10), [90, 90])
    assert [turn(training, clock, at(hour)) for hour in (9, 10)] == ["running", "running"]
    assert "cancelled. Runs on" in training.events.filter(kind=EventKind.TASK_DEFERRAL_CHANGED).get().message


def test_it_says_when_a_booking_takes_a_later_window(training, owner, admin, clock):
    book(owner, admin, 8, at(13), at(14), pool="lab")
    assert turn(training, clock, at(9)) == "running"
    assert Deferral.objects.get().periods[-1][0] == at(14)
    assert "Other work now needs the GPUs" in training.events.first().message


@pytest.mark.parametrize("how", ["run now", "advise only", "scheduler paused"])
def test_it_can_be_told_not_to_pause(training, owner, admin, clock, how):
    if how == "run now":
        deferrals.run_now(owner, training)
    elif how == "scheduler paused":
        controls.pause(admin)
    else:
        options.set_options(admin, carbon_advise_only=True)
    assert turn(training, clock, at(10)) == "running"


def test_it_makes_room_for_an_urgent_task(lab, owner, admin, clock):
    give_hours(lab.site, at(8), TWO_DIPS)
    training = run(submit(owner, "train", gpus=8, deadline=at(19), **TERMS))
    clock.move_to(at(8, 10))
    submit(admin, "fire", priority="urgent", deferrable=False)
    assert turn(training, clock, at(8, 10)) == "stopping"
    turn(leaves(training), clock, at(8, 11))
    assert started() == {"fire"}


@pytest.mark.parametrize(("code", "state"), [(0, "pending"), (143, "pending"), (DONE_CODE, "finished")])
def test_after_the_signal_only_one_exit_code_means_that_it_has_finished(training, clock, code, state):
    turn(training, clock, at(10))
    assert leaves(training, code).state == state
    assert {replica.exit_code for replica in training.attempts.get().replicas.all()} == {code}


def test_a_task_that_had_to_be_killed_is_not_paused_by_choice_again(training, clock):
    turn(training, clock, at(10))
    assert "may have lost work" in leaves(training, 137).reason
    assert turn(training, clock, at(10, 1)) == "starting"


def test_a_pause_by_hand_lasts_until_it_is_resumed_and_uses_no_retry(plain, owner, stranger, clock):
    with pytest.raises(Forbidden):
        tasks.pause(stranger, plain)
    for hour in (9, 11):
        clock.move_to(at(hour))
        tasks.pause(owner, plain)
        tasks.pause(owner, plain)
        assert turn(leaves(plain), clock, at(hour + 1)) == "pending"
        assert "until it is resumed" in plain.reason
        tasks.resume(owner, plain)
        assert run(plain).state == "running"
    assert (plain.used_s, plain.attempts.count()) == (7200, 3)


def test_a_task_paused_before_it_ran_is_not_told_that_it_resumes(lab, owner):
    task = submit(owner, **TERMS)
    tasks.pause(owner, task)
    plan_queue()
    assert not started()
    tasks.resume(owner, task)
    plan_queue()
    tasks.pause(owner, task)
    tasks.resume(owner, leaves(task, None))
    assert variables(run(task))["TIDE_RESUMING"] == "0"


def test_only_a_resumable_task_can_be_paused_and_a_stop_outranks_a_pause(plain, owner):
    with pytest.raises(Conflict, match="would lose its work"):
        tasks.pause(owner, submit(owner))
    tasks.pause(owner, plain)
    tasks.stop(owner, plain)
    assert leaves(plain).state == "stopped"


def test_its_limit_counts_all_its_runs_less_the_restart_cost_which_is_learned(lab, owner, clock):
    task = run(submit(owner, deferrable=False, **TERMS | {"restart_s": 600}))
    clock.move_to(at(11))
    tasks.pause(owner, task)
    clock.move_to(at(11) + timedelta(seconds=30))
    assert leaves(task).restart_cost_s == (600 + 2 * 30) / 2
    clock.move_to(at(12))
    tasks.resume(owner, task)
    assert run(task).allocations.latest("id").end == at(13, 10) - timedelta(seconds=30)
    turn(task, clock, at(13, 9))
    assert (leaves(task).state, task.reason_code) == ("failed", StopCause.TIME_LIMIT)
    assert [each.restart_s for each in task.attempts.all()] == [0, 600]


def test_it_uses_the_gaps_between_bookings_but_none_below_its_least_run(lab, owner, admin, clock):
    for start, end in [(at(10), at(11)), (at(11, 30), at(12))]:
        book(owner, admin, 8, start, end, pool="lab")
    task = run(submit(owner, deferrable=False, **TERMS))
    assert task.allocations.get().end == at(10)
    assert turn(task, clock, at(9, 59)) == "stopping"
    leaves(task)
    assert [turn(task, clock, at(hour)) for hour in (11, 12)] == ["pending", "starting"]


def test_it_outlasts_its_pools_longest_task_in_pieces(lab, owner, clock):
    Pool.objects.update(longest_task_hours=3)
    with pytest.raises(Invalid, match="make it resumable"):
        submit(owner, hours=4)
    task = run(submit(owner, deferrable=False, **TERMS))
    assert turn(task, clock, at(10, 59)) == "stopping"
    assert run(leaves(task)).allocations.latest("id").end == at(12)


def test_it_stays_in_the_pool_that_has_its_checkpoint(lab, far, owner, clock):
    task = run(submit(owner, pools=["lab", "far"], deferrable=False, **TERMS))
    clock.move_to(at(9))
    tasks.pause(owner, task)
    leaves(task)
    run(submit(owner, gpus=8, deferrable=False))
    tasks.resume(owner, task)
    assert turn(task, clock, at(9)) == "pending"


def test_a_deadline_makes_it_deferrable_and_its_options_need_it_to_be_resumable(db, clock, owner):
    build.pool("lab", nodes=[8], backend="local")
    assert [submit(owner, **TERMS, deadline=due).deferrable for due in (None, at(20))] == [False, True]
    with pytest.raises(Invalid, match="only for a resumable"):
        submit(owner, restart_s=60)


def test_the_preview_the_api_and_the_page_show_the_same_plan(lab, owner, client):
    give_hours(lab.site, at(8), TWO_DIPS)
    seen = preview(tasks.draft(owner, spec(deadline=at(19), **TERMS)))
    assert (seen.pauses, seen.finish, seen.saved_grams) == (1, at(15), 1000)
    task = run(submit(owner, deadline=at(19), **TERMS))
    plan = api(owner).get(f"/api/v1/tasks/{task.pk}").json()["plan"]
    assert (len(plan["windows"]), plan["grams"]) == (2, 400)
    task.attempts.update(backend="local")
    client.force_login(owner)
    page = client.get(task.get_absolute_url())
    assert [span.name for span in page.context["runs"]["chart"].spans] == ["Ran", "Planned", "Planned"]
    assert "1,000 g" in page.text
    client.post(f"/tasks/{task.pk}/act/", {"action": "pause"})
    assert api(owner).get(f"/api/v1/tasks/{task.pk}").json()["is_paused"]
    assert not api(owner).post(f"/api/v1/tasks/{task.pk}/resume").json()["is_paused"]


def test_a_flood_of_short_tasks_with_long_limits_cancels_no_plan_but_real_demand_does(lab, owner, clock):
    give_hours(lab.site, at(8), [400, 400, 400, 400, 100, 400])
    patient = submit(owner, "patient")
    plan_queue()
    clock.move_to(at(8, 59))
    for _ in range(50):
        submit(owner, hours=24, deferrable=False)
    for moment in (at(8, 59), at(9)):
        turn(patient, clock, moment)
    assert (Deferral.objects.get().start, patient.estimated_start) == (at(12), at(12))
    turn(patient, clock, at(10))  # those that started have now run for an hour
    assert not Deferral.objects.get().holds_back
    assert "Other work now needs the GPUs" in patient.events.first().message
