from scheduling.engine.fleet import Kind
from scheduling.engine.queue import Eviction, Fleet, Group, Reason, Reserved
from scheduling.engine.resources import Assignment
from tests.scheduling.engine.queue.builders import HOUR, Outcome, hold, node, reserved, task

RUNNING, UPCOMING = {1: Reserved(running=True, lends=True)}, {1: Reserved(running=False, lends=True)}


def borrower(parent, key, gpus, end=4, **fields):
    return hold(1, gpus, -1, end, holder=key, parent=parent.id, preemptible=True, grace_s=360, **fields)


def test_an_owners_task_lies_inside_its_reservation_whatever_the_quota():
    booked = reserved(1, [4, 5], -1, 2)
    tasks = [task(1, 2, hours=9, reservation=1), task(2, hours=9, reservation=1)]
    outcome = Outcome([node(1)], tasks, [booked], {1: Group(quota_gpus=0)}, reservations=RUNNING)
    assert outcome.starts == {1: (1, (Assignment(1, 0b110000),), 2 * HOUR, (booked.id,), False, False)}
    assert outcome.reasons == {2: Reason.RESERVATION_FULL}


def test_an_owners_task_waits_for_its_reservation_though_gpus_are_free():
    outcome = Outcome([node(1)], [task(1, reservation=1)], [reserved(1, [0], 3, 4)], reservations=UPCOMING)
    assert (outcome.reasons, outcome.hours) == ({1: Reason.RESERVATION_NOT_STARTED}, {1: 3})


def test_a_draining_node_runs_its_reservations_tasks_and_no_others():
    tasks = [task(1, reservation=1), task(2, preemptible=True)]
    outcome = Outcome(Fleet([node(1)], closed={1}), tasks, [reserved(1, [0, 1], -1, 4)], reservations=RUNNING)
    assert (outcome.started, outcome.reasons) == ([1], {2: Reason.NO_NODES})


def test_a_borrower_runs_until_the_reservation_begins():
    tasks = [task(1, hours=9), task(2, hours=9, preemptible=True)]
    outcome = Outcome([node(1)], tasks, [reserved(1, range(8), 3, 5)], reservations=UPCOMING)
    assert [(start.task, start.end, start.borrowed) for start in outcome.starts.values()] == [
        (2, 3 * HOUR, True)
    ]


def test_a_borrower_takes_the_longest_loan_and_none_that_is_too_short_to_use():
    holds = [reserved(1, [0], 0.1, 9), reserved(2, [0], 0.5, 9), reserved(3, [0], 5, 9)]
    tasks = [task(key, hours=9, preemptible=True) for key in (1, 2, 3)]
    outcome = Outcome([node(key, 1) for key in (1, 2, 3)], tasks, holds, reservations=UPCOMING)
    assert {key: start.end / HOUR for key, start in outcome.starts.items()} == {1: 5, 2: 0.5}


def test_idle_gpus_of_a_running_reservation_are_lent_only_after_free_ones():
    booked, tasks = reserved(1, [0], -1, 4), [task(key, preemptible=True) for key in (1, 2)]
    outcome = Outcome([node(1, 2)], tasks, [booked], reservations=RUNNING)
    assert [(start.parents, start.borrowed) for start in outcome.starts.values()] == [
        ((), False),
        ((booked.id,), True),
    ]


def test_nothing_is_borrowed_from_an_owner_who_opted_out_or_from_maintenance():
    holds = [
        reserved(1, [0], -1, 4),
        reserved(2, [0], 3, 4, holder=2),
        hold(3, [0], 3, 4, kind=Kind.MAINTENANCE),
    ]
    closed = {1: Reserved(True, False), 2: Reserved(False, False)}
    nodes = [node(key, 1) for key in (1, 2, 3)]
    assert Outcome(nodes, [task(1, hours=9, preemptible=True)], holds, reservations=closed).started == []


def test_the_owner_evicts_only_the_borrowers_in_its_way_and_no_new_one_slips_in():
    booked = reserved(1, range(4), -1, 4)
    holds = [booked, borrower(booked, 7, [0]), borrower(booked, 8, [1])]
    tasks = [task(1, 3, reservation=1), task(2, preemptible=True)]
    outcome = Outcome([node(1, 4)], tasks, holds, reservations=RUNNING)
    assert (outcome.started, outcome.decisions.evictions) == ([], [Eviction(7, wanted_by=1)])
    assert (outcome.reasons[1], outcome.hours[1]) == (Reason.EVICTING, 0.1)


def test_no_second_borrower_is_evicted_while_the_first_is_leaving():
    booked = reserved(1, range(2), -1, 4)
    holds = [booked, borrower(booked, 7, [0]), borrower(booked, 8, [1], end=0.05)]
    outcome = Outcome([node(1)], [task(1, reservation=1)], holds, reservations=RUNNING)
    assert (outcome.decisions.evictions, outcome.reasons) == ([], {1: Reason.EVICTING})


def test_a_borrower_is_evicted_for_its_cpus_too():
    booked = reserved(1, range(2), -1, 4, cpus=8)
    holds = [booked, borrower(booked, 7, [0], cpus=6)]
    outcome = Outcome([node(1)], [task(1, cpus=4, reservation=1)], holds, reservations=RUNNING)
    assert outcome.decisions.evictions == [Eviction(7, wanted_by=1)]
