"""Warning about use without a booking, and stopping it."""

import shlex

import pytest

from hardware.models import Pool
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Event, ExternalWorkload, Notice
from scheduling.services.admin import pools
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.sync.enforcement import stops
from tests.support import agents, build, queueing
from tests.support.accounts import prove
from tests.support.booking import book
from tests.support.build import at
from tests.support.enforcing import answer, kinds, obey, process, read

BOB = {0: process("bob")}


@pytest.fixture
def bob(project):
    build.project("robots", user := build.user("bob"))
    return user


@pytest.fixture
def agent(clock, bob):
    agent = agents.join(name="lab-1")
    rules(enforcement="stop")
    return agent


def rules(**fields):
    Pool.objects.update(**fields)


def told(user, kind):
    return [notice.event.message for notice in Notice.objects.filter(user=user, event__kind=f"usage.{kind}")]


def wait(clock, agent, processes, minutes):
    """The orders of a reading in each of these minutes past eight, by minute."""
    found = {}
    for minute in minutes:
        clock.move_to(at(8 + minute // 60, minute % 60))
        if ordered := obey(agent, processes(minute) if callable(processes) else processes):
            found[minute] = ordered
    return found


def test_a_squatter_is_warned_then_stopped_and_everyone_is_told(clock, agent, bob, owner, admin):
    book(owner, admin, 2, at(8), at(12), pool="lab")
    assert wait(clock, agent, BOB, [0, 5, 9]) == {0: ["warn"]}
    (warning,) = told(bob, "warned")
    assert f"which {owner} has booked. After {at(8, 10):%a %-d %b, %H:%M} UTC" in warning
    clock.move_to(at(8, 10))
    (stop,) = read(agent, BOB)
    assert (stop["kind"], (stop["pid"], stop["start"]), told(bob, "stopped")) == ("stop", (100, 100.5), [])
    assert read(agent, BOB) == [stop]  # the reply was lost
    answer(agent, [stop])
    answer(agent, [stop])
    stopped = ["Stopped process 100 of bob on GPU 0 of lab-1, which no booking covered."]
    assert told(bob, "stopped") == told(owner, "stopped") == stopped
    assert [order["text"] for order in read(agent, {})] == stopped


@pytest.mark.parametrize(("mode", "expected"), [("watch", {}), ("warn", {0: ["warn"]})])
def test_other_pools_stop_nothing(clock, agent, mode, expected):
    rules(enforcement=mode)
    assert wait(clock, agent, BOB, [0, 9, 18]) == expected


def test_the_warnings_command_books_that_gpu_and_so_ends_the_matter(clock, agent, bob, admin):
    assert obey(agent, on_second := {1: process("bob")}) == ["warn"]
    command = shlex.split(told(bob, "warned")[0].partition("To book it: ")[2])
    assert command == ["tidectl", "book", "--pool", "lab", "--gpus", "1", "--for", "2h", "--node", "lab-1"]
    clock.move_to(at(8, 10))
    assert kinds(read(agent, on_second)) == ["stop"]  # which never arrives
    made = book(
        bob, admin, 1, at(8, 10), at(8, 30), pool="lab", project="robots", named_nodes=[agent.node.pk]
    )
    assert made.allocations.get().gpu_indices == [1]
    assert wait(clock, agent, on_second, [11, 20, 29, 30, 39, 40]) == {30: ["warn"], 40: ["stop"]}


def test_a_loop_of_short_processes_has_one_grace_period_and_one_notice(clock, agent, bob):
    def loop(minute):
        return {0: process("bob", 100 + minute)} if minute % 4 == 0 else {}

    expected = {0: ["warn"], 12: ["stop"], 14: ["warn"], 16: ["stop"], 20: ["stop"]}
    assert wait(clock, agent, loop, range(0, 22, 2)) == expected
    assert (len(told(bob, "warned")), len(told(bob, "stopped"))) == (1, 1)
    assert Event.objects.filter(message__startswith="Stopped process").count() == 3
    assert wait(clock, agent, BOB, [90]) == {90: ["warn"]}


def test_the_grace_period_runs_from_when_the_warning_arrives(clock, agent):
    for minute in (0, 9, 18):
        clock.move_to(at(8, minute))
        assert kinds(read(agent, BOB)) == ["warn"]
    assert wait(clock, agent, BOB, [20, 29, 30]) == {20: ["warn"], 30: ["stop"]}


def test_an_account_that_could_not_be_warned_is_not_stopped(clock, agent, admin):
    answer(agent, read(agent, BOB), "refused", "There is no such account.")
    assert wait(clock, agent, BOB, [9, 18]) == {}
    assert told(admin, "not_stopped")[0].endswith("nothing will be stopped. There is no such account.")


@pytest.mark.parametrize(
    "spared",
    [
        process("root", protected="system"),
        process("bob", protected="desktop"),
        process("bob", protected="task", replica="1-1"),
        process("backup"),
        process("owner"),
    ],
)
def test_what_is_never_warned_or_stopped(clock, agent, owner, admin, spared):
    rules(exempt_accounts=["backup"])
    book(owner, admin, 2, at(8), at(12), pool="lab")
    spared = spared | {"account": spared["account"].replace("owner", owner.username)}
    assert wait(clock, agent, {0: spared}, [0, 9, 18]) == {}


def test_an_old_reading_stops_nothing(clock, agent):
    wait(clock, agent, BOB, [0, 9])
    clock.move_to(at(8, 10))
    assert read(agent, BOB, age_s=90) == []


def test_a_process_that_outlives_its_stop_is_ordered_again_quietly(clock, agent, bob):
    wait(clock, agent, BOB, [0, 9])
    clock.move_to(at(8, 10))
    answer(agent, first := read(agent, BOB))
    clock.move_to(at(8, 11))
    answer(agent, second := [order for order in read(agent, BOB) if order["kind"] == "stop"])
    assert (second[0]["id"] != first[0]["id"], len(told(bob, "stopped"))) == (True, 1)


def test_a_gpu_is_cleared_in_time_for_the_reservation_that_wants_it(clock, agent, owner, admin):
    rules(stop_only_when_wanted=True)
    book(owner, admin, 2, at(8, 40), at(12), pool="lab")
    expected = {0: ["warn"], 31: ["warn"], 41: ["stop"]}
    assert wait(clock, agent, BOB, [0, 9, 18, 27, 31, 40, 41]) == expected


def test_a_waiting_task_wants_only_the_gpus_that_would_start_it(clock, agent, owner):
    rules(stop_only_when_wanted=True)
    both = {0: process("bob"), 1: process("eve", 200)}
    assert obey(agent, both) == ["warn", "warn"]
    prove(owner, "olive", "lab-1")
    queueing.submit(owner, "whole", gpus=2)
    assert wait(clock, agent, both | {1: process("root", 300, protected="system")}, [5, 10, 15]) == {}
    assert wait(clock, agent, BOB, [20, 25, 30]) == {20: ["warn"], 30: ["stop"]}


def test_a_task_that_fits_elsewhere_wants_nothing(clock, agent, owner):
    rules(stop_only_when_wanted=True)
    obey(agent, BOB)
    prove(owner, "olive", "lab-1")
    queueing.submit(owner, "small")
    assert wait(clock, agent, BOB, [5]) == {}
    plan_queue()
    assert (queueing.started(), wait(clock, agent, BOB, [10, 15, 20])) == ({"small"}, {})


def test_an_approver_must_warn_first_even_where_the_pool_only_watches(clock, agent, bob, admin):
    rules(enforcement="watch")
    obey(agent, BOB)
    pk = ExternalWorkload.objects.get().pk
    with pytest.raises(Forbidden):
        stops.stop(bob, pk)
    with pytest.raises(Conflict, match="No warning has reached bob"):
        stops.stop(admin, pk, at_once=True)
    stops.stop(admin, pk)
    assert wait(clock, agent, BOB, [0, 9, 10]) == {0: ["warn"], 10: ["stop"]}
    assert Event.objects.get(kind="usage.stopped").actor == admin


def test_an_approver_can_stop_warned_work_at_once(agent, admin):
    rules(enforcement="warn")
    obey(agent, BOB)
    stops.stop(admin, ExternalWorkload.objects.get().pk, at_once=True)
    assert obey(agent, BOB) == ["stop"]


def test_an_approvers_stop_is_withdrawn_once_the_work_is_booked(clock, agent, bob, admin):
    obey(agent, BOB)
    stops.stop(admin, ExternalWorkload.objects.get().pk, at_once=True)
    book(bob, admin, 2, at(8), at(9), pool="lab", project="robots")
    assert wait(clock, agent, BOB, [1, 10, 19]) == {}
    assert Event.objects.filter(message__contains="is withdrawn").exists()


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"backend": "manual"}, "A manual pool can only watch"),
        ({"stop_grace_minutes": 0}, "greater than or equal to 1"),
        ({"exempt_accounts": ["ann bob"]}, "'ann bob' is not the name of a Unix account"),
    ],
)
def test_rules_that_cannot_work_are_refused(agent, admin, fields, problem):
    with pytest.raises(Invalid, match=problem):
        pools.save_pool(admin, agent.node.pool, fields)
