"""The rules of shells and notebooks. Real ones run in tests/agent and tests/cluster."""

from contextlib import nullcontext
from datetime import timedelta

import pytest

from hardware.models import Node, Pool
from scheduling.core import consistency
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Group, Scheduler
from scheduling.services.carbon import deferrals
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.queue.extension import extend
from scheduling.services.reservations.timekeeping import start_reservations
from scheduling.services.sync.usage.idle_sessions import follow_logs
from scheduling.services.tasks import sessions
from scheduling.services.tasks.timekeeping import give_up_waiting, watch_sessions
from tests.support import booking, build, output, readings
from tests.support.attempts import outcome
from tests.support.build import at
from tests.support.queueing import end, run, submit

HOUR = timedelta(hours=1)
IN_USE_AGAIN = "Compute Tide: it is in use again.\n"


@pytest.fixture
def lab(clock, owner):
    return build.pool("lab", nodes=[2], backend="local", defer_by_default=True)


def ask(owner, kind="shell", **fields):
    return submit(owner, **{"kind": kind, "command": "", **fields})


def titles(user):
    return [notice.event.kind for notice in user.notices.filter(event__task__isnull=False).order_by("id")]


def test_a_session_has_a_short_limit_and_is_never_deferred(lab, owner):
    task = ask(owner, "notebook", limit_s=None)
    assert (task.limit_s, task.deferrable, task.name[:9]) == (4 * 3600, False, "notebook-")
    with pytest.raises(Invalid, match="never waits"):
        deferrals.set_deferrable(owner, task, True)


@pytest.mark.parametrize(
    "fields",
    [
        *({"deferrable": True}, {"preemptible": True}, {"retries": 1}, {"array": "1-3"}),
        *({"replicas": 2}, {"command": "true"}, {"hours": 200}),
    ],
    ids=str,
)
def test_what_suits_only_a_batch_task_is_refused(lab, owner, fields):
    with pytest.raises(Invalid, match="A shell "):
        ask(owner, **fields)


def test_a_task_gives_up_waiting_and_says_what_it_waited_for(lab, owner, clock):
    started, late = run(submit(owner, gpus=2, wait_limit_s=60)), ask(owner, wait_limit_s=120)
    plan_queue()
    clock.move_to(at(8, 1))
    give_up_waiting()
    assert outcome(late)[0] == "pending"
    why = late.reason
    clock.move_to(at(8, 2))
    give_up_waiting()
    assert (outcome(late), outcome(started)[0]) == (("stopped", "wait_limit"), "running")
    assert str(late.reason) == f"It gave up waiting. {why}"


def test_whoever_had_to_wait_is_told_of_the_start(lab, owner, clock):
    ahead, task = run(ask(owner, gpus=2)), ask(owner)
    clock.move_to(at(8, 5))
    end(ahead)
    run(task)
    assert titles(owner) == ["task.ready"]


def test_a_shell_is_stopped_when_its_lease_runs_out_even_in_the_queue(lab, owner, clock):
    running, untied, waiting = run(ask(owner)), run(ask(owner)), ask(owner)
    for task in (running, waiting):
        sessions.keep_alive(owner, task)
    clock.move_to(at(8, 1))
    watch_sessions()
    assert [outcome(each)[0] for each in (running, waiting)] == ["running", "pending"]
    clock.move_to(at(8, 2))
    watch_sessions()
    assert [outcome(running), outcome(waiting)] == [("stopping", "disconnected"), ("stopped", "disconnected")]
    assert outcome(untied)[0] == "running"


def test_an_outage_of_the_service_ends_no_lease(lab, owner, clock):
    sessions.keep_alive(owner, task := run(ask(owner)))
    Scheduler.objects.filter(pk=Scheduler.get().pk).update(last_tick_at=at(8))
    clock.move_to(at(8, 20))
    watch_sessions()
    assert outcome(task)[0] == "running"


def test_each_end_is_announced_once(lab, owner, clock):
    task = run(ask(owner))
    for moment, told in ((at(8, 45), 0), (at(8, 50), 1), (at(8, 55), 1)):
        clock.move_to(moment)
        watch_sessions()
        assert titles(owner) == ["task.ending_soon"] * told
    assert outcome(task) == ("running", "ending_soon")
    assert extend(owner, task, HOUR) == at(10)
    assert (outcome(task), task.limit_s, consistency.ledger_faults()) == (("running", ""), 7200, [])
    clock.move_to(at(9, 50))
    watch_sessions()
    assert titles(owner) == ["task.ending_soon"] * 2


def test_an_extension_reaches_up_to_a_reservation_and_no_further(lab, owner, admin):
    task = run(ask(owner, gpus=2))
    held = booking.book(owner, admin, 1, at(9, 30), at(12), pool="lab")
    with pytest.raises(
        Conflict, match=f"09:30 UTC.* promised to reservation {held.pk}. It can be extended until"
    ):
        extend(owner, task, HOUR)
    assert task.allocations.get().end == at(9)
    assert extend(owner, task, HOUR / 2) == at(9, 30)


def test_an_extension_does_not_delay_a_task_that_the_queue_keeps_its_gpus_for(lab, owner):
    task = run(ask(owner))
    submit(owner, gpus=2, deferrable=False)
    plan_queue()
    with pytest.raises(Conflict, match="promised to a task in the queue"):
        extend(owner, task, HOUR)


def test_work_on_other_gpus_is_not_in_the_way(lab, owner, admin):
    task = run(ask(owner))
    booking.book(owner, admin, 1, at(8), at(12), pool="lab")
    assert extend(owner, task, HOUR) == at(10)


@pytest.mark.parametrize(("booked", "fits"), [(0.5, True), (0.75, False)])
def test_part_of_a_gpu_is_extended_while_the_parts_still_fit(clock, owner, admin, booked, fits):
    build.pool("lab", nodes=[1], backend="local", gpu_sharing=True)
    task = run(ask(owner, gpus=0.5))
    booking.book(owner, admin, booked, at(9), at(12), pool="lab")
    with nullcontext() if fits else pytest.raises(Conflict, match="promised"):
        extend(owner, task, HOUR)
    assert (task.allocations.get().end, consistency.ledger_faults()) == (at(10 if fits else 9), [])


def test_inside_part_of_a_gpu_an_extension_leaves_room_for_the_task_that_waits(clock, owner, admin):
    build.pool("other", nodes=[1])  # so that the node's id is not the allocation's
    build.pool("lab", nodes=[1], backend="local", gpu_sharing=True)
    held = booking.book(owner, admin, 0.5, at(8), at(12), pool="lab")
    start_reservations()
    task = run(ask(owner, gpus=0.25, reservation=held.pk))
    submit(owner, gpus=0.5, reservation=held.pk)
    with pytest.raises(Conflict, match="promised to a task"):
        extend(owner, task, HOUR)


def test_inside_a_reservation_an_extension_ends_with_it(lab, owner, admin):
    held = booking.book(owner, admin, 2, at(8), at(10), pool="lab")
    start_reservations()
    task = run(ask(owner, reservation=held.pk))
    assert extend(owner, task, HOUR) == at(10)
    with pytest.raises(Conflict, match="Extend that first"):
        extend(owner, task, HOUR)


@pytest.mark.parametrize(
    ("model", "limit", "words"),
    [(Pool, {"longest_task_hours": 2}, "at most 2 h"), (Group, {"monthly_gpu_hours": 2}, "budget")],
)
def test_an_extension_keeps_to_limits(lab, owner, model, limit, words):
    task = run(ask(owner))
    model.objects.update(**limit)
    extend(owner, task, HOUR)
    with pytest.raises(Conflict, match=words):
        extend(owner, task, HOUR)


def test_only_insiders_extend_and_only_a_running_session(lab, owner, stranger):
    batch, shell, waiting = run(submit(owner, deferrable=False)), run(ask(owner)), ask(owner)
    for user, task, refusal in (
        (owner, batch, Invalid),
        (stranger, shell, Forbidden),
        (owner, waiting, Conflict),
    ):
        with pytest.raises(refusal):
            extend(user, task, HOUR)


def test_each_notebook_has_a_token_of_its_own_once_it_listens(lab, owner, teammate, admin):
    first, second = run(ask(owner, "notebook")), run(ask(owner, "notebook"))
    output.prints(first, "Compute Tide: JupyterLab listens on 127.0.0.1:18")
    assert sessions.access(owner, first).url == ""
    for task in (first, second):
        output.prints(task, "noise\n" * 50_000 + "Compute Tide: JupyterLab listens on 127.0.0.1:18001\n")
    links = {sessions.access(owner, task).url for task in (first, second)}
    assert [link.partition("=")[0] for link in links] == ["http://127.0.0.1:18001/lab?token"] * 2
    for other in (teammate, admin):
        with pytest.raises(Forbidden):
            sessions.access(other, first)


def look(lab, clock, minute, *, is_busy=False):
    clock.move_to(at(8, minute))
    readings.report(Node.objects.get(pool=lab), percent="97 %" if is_busy else None)


def test_an_idle_session_is_warned_and_then_released_but_a_batch_task_is_not(lab, owner, clock):
    Pool.objects.update(idle_warn_minutes=4, idle_release_minutes=2)
    task, batch = run(ask(owner)), run(submit(owner, deferrable=False))
    for minute in (0, 2, 4):
        look(lab, clock, minute)
    assert (outcome(task), titles(owner)) == (("running", "idle"), ["task.idle"])
    look(lab, clock, 6)
    assert (outcome(task), outcome(batch)[0]) == (("stopping", "idle"), "running")


@pytest.mark.parametrize("kind", ["shell", "notebook"])
def test_a_session_that_watches_itself_has_its_warning_passed_on_once(lab, owner, settings, tmp_path, kind):
    settings.TIDE_DATA_DIR = tmp_path
    Pool.objects.update(idle_warn_minutes=4, idle_release_minutes=2)
    task, idle = run(ask(owner, kind)), "Compute Tide: it is idle, and ends in 2 min unless used.\n"
    for printed, reason in [("", ""), (idle, "idle"), (idle, "idle"), (idle + IN_USE_AGAIN, "")]:
        output.prints(task, printed)
        follow_logs()
        assert outcome(task) == ("running", reason)
        assert ("released within 2 min" in task.reason) == bool(reason)  # its own count began earlier
    assert titles(owner) == ["task.idle"]


@pytest.mark.parametrize("minute", [5, 40], ids=["use", "silence"])
def test_idle_time_starts_again_after(lab, owner, clock, minute):
    Pool.objects.update(idle_warn_minutes=4, idle_release_minutes=2)
    task = run(ask(owner))
    for each in (0, 2, 4):
        look(lab, clock, each)
    assert outcome(task) == ("running", "idle")
    look(lab, clock, minute, is_busy=minute == 5)
    look(lab, clock, minute + 2)
    assert outcome(task) == ("running", "")
