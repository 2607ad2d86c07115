import random
from collections import Counter
from datetime import timedelta

import pytest
from django.db import IntegrityError, connection
from django.test.utils import CaptureQueriesContext

from hardware.models import Node
from scheduling.core import events, jobs, snapshots
from scheduling.core.snapshots.groups import group_states
from scheduling.engine.queue import DEFAULT_POLICY, Cycle
from scheduling.errors import Forbidden, Invalid
from scheduling.models import Allocation, Attempt, Group, Replica, Scheduler, Task, TaskState
from scheduling.replay import scenario
from scheduling.replay.learning import starts_of
from scheduling.replay.tasks import TaskReplay
from scheduling.services import nodes, tasks
from scheduling.services.queue import controls, estimates, overview, shares
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.queue.snapshot import take_snapshot
from scheduling.services.queue.starts import record_starts
from scheduling.services.tick import tick
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.queueing import end, reasons, started, submit

pytestmark = pytest.mark.usefixtures("lab")


@pytest.fixture(autouse=True)
def no_backend(monkeypatch):
    """These tests play the backend's part themselves."""
    monkeypatch.setattr(jobs, "send", lambda *args, **options: None)


def test_a_start_records_an_attempt_with_a_replica_and_allocation_per_rank_once(owner):
    roles = [
        tasks.RoleSpec(name="server", command="a", gpus=0),
        tasks.RoleSpec(command="b", replicas=2, gpus=2),
    ]
    task = submit(owner, "train", roles=roles)
    tick()
    tick()
    assert list(
        Replica.objects.values_list("rank", "role__name", "allocation__gpu_mask", "allocation__end")
    ) == [
        (0, "server", 0, at(9)),
        (1, "main", 0b0011, at(9)),
        (2, "main", 0b1100, at(9)),
    ]
    assert (started(), Attempt.objects.get().number) == ({"train"}, 1)
    assert task.events.get(kind="task.started").message == "Started on lab-1."


def test_a_waiting_task_has_a_reason_and_an_estimate_that_are_written_once(owner):
    submit(owner, gpus=4, hours=4)
    large = submit(owner, gpus=8, hours=5)
    plan_queue()
    large.refresh_from_db()
    assert (large.reason_code, large.estimated_start, large.backfill_since) == ("promised", at(12), at(8))
    with CaptureQueriesContext(connection) as queries:
        plan_queue()
    assert [query["sql"] for query in queries if "UPDATE" in query["sql"]] == []


def test_a_long_queue_is_explained_less_often_but_starts_and_is_promised_room_at_once(
    owner, clock, monkeypatch
):
    monkeypatch.setattr(estimates, "LONG_QUEUE", 0)
    monkeypatch.setattr(estimates, "REST_PER_TASK_S", 60)
    submit(owner, "first")
    plan_queue()
    submit(owner, "second")
    plan_queue()
    large = submit(owner, "large", gpus=4, replicas=2)
    plan_queue()
    large.refresh_from_db()
    assert (started(), large.backfill_since, large.reason_code) == ({"first", "second"}, at(8), "")
    clock.move_to(at(8, 1))
    plan_queue()
    large.refresh_from_db()
    assert (large.backfill_since, large.reason_code) == (at(8), "promised")


def test_removing_a_taint_starts_the_task(owner):
    Node.objects.update(taints=["burn-in:NoSchedule"])
    submit(owner, "train")
    plan_queue()
    assert "burn-in:NoSchedule" in Task.objects.get().reason
    Node.objects.update(taints=[])
    plan_queue()
    assert started() == {"train"}


def test_weights_divide_the_gpus_and_none_may_be_zero(owner):
    build.project("heavy", owner, in_group="heavy")
    Group.objects.filter(name="heavy").update(weight=3)
    for project in ["vision", "heavy"] * 8:
        submit(owner, project=project)
    plan_queue()
    assert Counter(overview.starting().values_list("group__name", flat=True)) == {"heavy": 6, "default": 2}
    assert {row.group.name: row.entitled_gpus for row in overview.queues()} == {"heavy": 6, "default": 2}
    with pytest.raises(IntegrityError):
        Group.objects.update(weight=0)


def test_a_groups_next_task_is_the_likeliest_to_start_and_then_the_most_pressing(owner):
    submit(owner, "low", priority="low")
    submit(owner, "first")
    submit(owner, "second")
    assert [(row.next_task.name, row.waiting_tasks) for row in overview.queues()] == [("first", 3)]
    Task.objects.filter(name="low").update(likely_start=at(9))
    assert [row.next_task.name for row in overview.queues()] == ["low"]


def test_totals_rise_with_a_task_and_fall_when_it_fails(owner):
    task, later = submit(owner, gpus=2, cpus=4, memory_gib=64), submit(owner, gpus=8, hours=2)
    plan_queue()
    (row,) = overview.queues()
    assert (row.gpus, row.gpu_memory_gib, row.cpus, row.memory_gib, row.next_task) == (2, 160, 4, 64, later)
    assert (overview.summary().used_gpus, overview.summary().free_gpus) == (2, 6)
    end(task, TaskState.FAILED)
    (row,) = overview.queues()
    assert (row.gpus, row.cpus, row.memory_gib, overview.summary().tasks["failed"]) == (0, 0, 0, 1)


def test_admins_pause_resume_and_limit_starts(owner, admin):
    submit(owner, "first"), submit(owner, "second")
    with pytest.raises(Forbidden):
        controls.pause(owner)
    with pytest.raises(Invalid):
        controls.limit_starting(admin, 0)
    controls.pause(admin)
    plan_queue()
    assert reasons() == {"first": "paused", "second": "paused"}
    controls.resume(admin)
    controls.limit_starting(admin, 1)
    plan_queue()
    plan_queue()
    assert reasons() == {"second": "starting_limit"}


def test_a_scheduler_that_has_not_ticked_lately_is_stalled(clock):
    tick()
    assert not Scheduler.get().stalled
    clock.move_to(at(8, 2))
    assert Scheduler.get().stalled


def test_a_gpu_is_not_reused_until_its_last_occupant_is_seen_to_be_gone(owner, clock):
    first = submit(owner, gpus=8)
    submit(owner, "second", hours=2)
    plan_queue()
    clock.move_to(at(9, 1))
    plan_queue()
    assert reasons() == {"second": "blocked"}
    end(first)
    plan_queue()
    assert started() == {"second"}


@pytest.mark.parametrize("meanwhile", ["booked", "stopped", "paused", "drained"])
def test_a_start_is_dropped_if_things_changed_since_it_was_planned(owner, admin, meanwhile):
    task = submit(owner, gpus=8)
    version, snapshot = events.latest(), take_snapshot(at(8))
    starts = Cycle(snapshot, DEFAULT_POLICY).decide().starts
    {
        "booked": lambda: book(owner, admin, 1, at(8, 30), at(10), pool="lab"),
        "stopped": lambda: tasks.stop(owner, task),
        "paused": lambda: controls.pause(admin),
        "drained": lambda: nodes.take_out_of_service(admin, Node.objects.get(), "Fan"),
    }[meanwhile]()
    record_starts(starts, snapshot, version)
    assert (len(starts), task.allocations.count(), started()) == (1, 0, set())


def test_a_borrower_is_signalled_a_grace_period_before_the_booking(owner, admin, clock):
    book(owner, admin, 8, at(12), at(14), pool="lab")
    task = submit(owner, gpus=2, hours=9, preemptible=True, grace_s=300)
    tick()
    clock.move_to(at(11, 55))
    tick()
    assert (task.attempts.get().stop_cause, task.allocations.get().end) == ("preempted", at(12))
    assert overview.borrowed_gpu_hours(at(9), at(11)) == {}  # nobody held those GPUs, so nobody lent them


def test_the_owners_task_evicts_a_borrower_and_is_not_charged_twice(owner, admin, clock):
    booking = book(owner, admin, 8, at(8), at(14), pool="lab")
    borrower = submit(owner, gpus=8, hours=4, preemptible=True)
    tick()
    mine = submit(owner, "mine", gpus=8, reservation=booking.pk)
    tick()
    assert (reasons(), borrower.attempts.get().stop_cause) == ({"mine": "evicting"}, "preempted")
    end(borrower, TaskState.PENDING)
    tick()
    assert (started(), mine.allocations.get().parent) == ({"mine"}, booking.allocations.get())
    assert group_states(at(8))[mine.group_id].held_gpus == 8


def test_a_task_is_refused_or_stopped_when_its_reservation_cannot_run_it(owner, admin, stranger):
    booking = book(owner, admin, 2, at(9), at(10), pool="lab")
    with pytest.raises(Invalid, match="in its reservation has 2"):
        submit(owner, gpus=3, reservation=booking.pk)
    with pytest.raises(Forbidden, match="members of vision"):
        submit(stranger, reservation=booking.pk)
    task = submit(owner, reservation=booking.pk)
    type(booking).objects.update(state="cancelled")
    plan_queue()
    assert Task.objects.get(pk=task.pk).state == "stopped"


def test_samples_show_use_against_entitlement_and_carry_recent_use_forward(owner, clock):
    task = submit(owner, gpus=8, hours=6)
    for moment in (at(8), at(11), at(14)):
        clock.move_to(moment)
        plan_queue()
        shares.sample_shares()
    (series,) = shares.history(timedelta(hours=12))
    assert (
        series.held_gpus[series.times.index(at(11))] == series.entitled_gpus[series.times.index(at(11))] == 8
    )
    recent_gpus = DEFAULT_POLICY.decayed(DEFAULT_POLICY.decayed(0, 6 * 3600, 8), 6 * 3600)
    assert group_states(at(20))[task.group_id].recent_gpus == pytest.approx(recent_gpus)


def random_job(rng, name, submit_s):
    duration_s, limit_s = rng.randint(1, 8) * 1800, rng.choice([4, 8]) * 3600
    shape, priority = rng.choice([(1, 1), (1, 3), (1, 8), (1, 8), (2, 8)]), rng.choice(["high", "normal"])
    return scenario.Task(
        name, rng.choice("abc"), submit_s, duration_s, limit_s, *shape, ("default",), priority
    )


def test_the_tick_starts_what_the_replay_does_and_tells_the_same(lab, clock):
    rng, monday = random.Random(4), at(8).timestamp()
    build.node(lab, "lab-2")
    history = [random_job(rng, f"t{n}", monday + n * 1800) for n in range(24)]
    world = scenario.Scenario(
        {"default": scenario.Site("default")}, snapshots.nodes(Node.objects.all()), history
    )
    expected = TaskReplay(world, estimator=starts_of).run()
    owners = {group: build.user(group, admin=True) for group in "abc"}
    for group, owner in owners.items():
        build.project(group, owner, in_group=group)
    submitted = {job.name: job.submit for job in history}
    durations = {job.name: timedelta(seconds=job.duration_s) for job in history}
    for moment in sorted({job.submit for job in history} | {each.end for each in expected}):
        clock.move_to(now := snapshots.moment(moment))
        for task in Task.objects.filter(attempts__ended_at=None, attempts__isnull=False):
            if task.started_at + durations[task.name] <= now:
                end(task)
        for job in (job for job in history if job.submit == moment):
            shape = {"replicas": job.replicas, "gpus": job.gpus_each, "limit_s": job.limit_s}
            submit(owners[job.group], job.name, project=job.group, priority=job.priority, **shape)
        tick()
    actual = Allocation.objects.order_by("id").values_list("task__name", "node__name", "gpu_mask", "start")
    assert [(*row[:3], row[3].timestamp()) for row in actual] == [each[:4] for each in expected]
    assert max(each.start for each in expected) > history[-1].submit + 12 * 3600
    told = Task.objects.exclude(first_likely_start=None).values_list("name", "first_likely_start")
    waiting = {each.name: each.expected_start for each in expected if each.start > submitted[each.name]}
    assert {name: start.timestamp() for name, start in told} == pytest.approx(waiting, abs=1)
