"""Running reservations that maintenance interrupts, or that lose a node."""

import pytest

from scheduling.errors import Conflict, Invalid
from scheduling.models import Group, Notice
from scheduling.services import nodes
from scheduling.services.nodes import Handling, Outcome
from scheduling.services.reservations import Action, Allowance, act, adjust_and_approve
from scheduling.services.reservations.access_instructions import access_details
from scheduling.services.tasks.create import submit
from scheduling.services.tasks.spec import RoleSpec, TaskSpec
from scheduling.services.tick import tick
from tests.support import build
from tests.support.booking import book, states, task_holding
from tests.support.build import at

FORCE = {"handling": Handling.FORCE}


@pytest.fixture
def running(node, owner, admin):
    return act(admin, book(owner, admin, 8, at(8), at(16)).pk, Action.START)


@pytest.fixture
def window(running, node, admin):
    return nodes.schedule_maintenance(admin, node, at(10), at(12), **FORCE)[0]


def held(work):
    return [(row.gpus, row.start.hour, row.end.hour) for row in work.allocations.order_by("start", "node")]


def test_it_has_the_node_again_after_the_window_and_pays_nothing_between(running, node, owner, admin, clock):
    task = task_holding(owner, node, 1, at(8), at(15), within=running)
    _, impact = nodes.schedule_maintenance(admin, node, at(10), at(12), **FORCE)
    assert [each.outcome for each in impact.in_the_way] == [Outcome.INTERRUPTED, Outcome.STOPPED]
    assert (held(running), held(task)) == ([(8, 8, 10), (8, 12, 16)], [(1, 8, 10)])
    with pytest.raises(Conflict):
        book(owner, admin, 1, at(12), at(13))
    assert (states(running), running.end) == (["running"], at(16))
    assert running.remark.endswith("It has the same GPUs again from 2030-01-07 12:00 UTC.")
    running.group.monthly_gpu_hours = 100
    assert Allowance(running.group, at(8)).balance().spent == 48


def test_a_window_that_outlasts_it_ends_it(running, node, admin):
    nodes.schedule_maintenance(admin, node, at(10), at(16), **FORCE)
    assert (states(running), running.end, held(running)) == (["running"], at(10), [(8, 8, 10)])


@pytest.mark.parametrize(("hour", "holds"), [(9, [(8, 8, 16)]), (11, [(8, 8, 10), (8, 11, 16)])])
def test_a_window_called_off_or_ended_early_gives_it_back_at_once(running, window, admin, clock, hour, holds):
    clock.move_to(at(hour))
    nodes.end_maintenance(admin, window)
    assert held(running) == holds


def test_calling_off_one_of_two_windows_leaves_the_other(running, window, node, admin):
    second, _ = nodes.schedule_maintenance(admin, node, at(12), at(13), **FORCE)
    assert held(running) == [(8, 8, 10), (8, 13, 16)]
    nodes.end_maintenance(admin, second)
    assert held(running) == [(8, 8, 10), (8, 12, 16)]


@pytest.mark.parametrize("hours", [(9, 10), (12, 13)], ids=["added before", "added after"])
def test_calling_off_the_earlier_of_two_adjoining_windows_gives_it_back(running, window, node, admin, hours):
    other, _ = nodes.schedule_maintenance(admin, node, *map(at, hours), **FORCE)
    first, second = sorted([window, other], key=lambda each: each.start)
    nodes.end_maintenance(admin, first)
    assert held(running) == [(8, 8, second.start.hour), (8, second.end.hour, 16)]
    nodes.end_maintenance(admin, second)
    assert held(running) == [(8, 8, 16)]


@pytest.mark.parametrize(
    ("changes", "holds"),
    [
        ({"end": at(18)}, [(8, 8, 10), (8, 12, 18)]),
        ({"end": at(9)}, [(8, 8, 9)]),
        ({"gpus": 2}, [(2, 8, 10), (2, 12, 16)]),
    ],
)
def test_its_terms_can_still_change(running, window, admin, changes, holds):
    adjust_and_approve(admin, running.pk, changes)
    assert held(running) == holds


def test_an_end_moved_into_the_window_falls_back_to_its_start(running, window, node, admin):
    shortened = adjust_and_approve(admin, running.pk, {"end": at(12)})
    assert (shortened.end, held(running)) == (at(10), [(8, 8, 10)])
    assert [each.node for each in access_details(shortened).machines] == [node.name]


def test_ending_it_in_the_window_frees_what_came_after(running, window, owner, clock):
    clock.move_to(at(11))
    act(owner, running.pk, Action.END)
    assert held(running) == [(8, 8, 10)]


def test_a_gpu_that_fails_is_lost_on_both_sides_of_the_window(running, window, node, admin):
    nodes.take_gpu_out_of_service(admin, node, 7, **FORCE)
    assert held(running) == [(7, 8, 10), (7, 12, 16)]


def test_its_tasks_wait_out_the_window(running, window, pool, owner, clock):
    pool.backend, pool.host = "local", "elsewhere"
    pool.save()

    def run(replicas):
        role = RoleSpec(command="true", replicas=replicas, gpus=8)
        return submit(owner, TaskSpec(roles=[role], limit_s=3600, reservation=running.pk))

    with pytest.raises(Invalid, match="could never run"):
        run(replicas=2)
    clock.move_to(at(11))
    task = run(replicas=1)
    tick()
    assert (states(running, task), task.estimated_start) == (["running", "pending"], at(12))
    clock.move_to(at(12))
    tick()
    assert held(task) == [(8, 12, 13)]


@pytest.mark.parametrize(("limit", "enough"), [("monthly_gpu_hours", 16 + 8 * 5), ("gpu_quota", 8)])
def test_an_extension_counts_only_the_gpus_that_are_left(node, owner, admin, clock, limit, enough):
    lost = build.node(node.pool, "lost")
    running = act(admin, book(owner, admin, 16, at(8), at(12), node_count=2).pk, Action.START)
    clock.move_to(at(9))
    nodes.retire(admin, lost, **FORCE)
    group = Group.objects.filter(pk=running.group_id)
    group.update(**{limit: enough - 1})
    with pytest.raises((Conflict, Invalid), match=r"budget|at once"):
        adjust_and_approve(admin, running.pk, {"end": at(14)})
    group.update(**{limit: enough})
    assert adjust_and_approve(admin, running.pk, {"end": at(14)}).end == at(14)


@pytest.mark.parametrize("hour", [9, 11], ids=["called off", "ended early"])
@pytest.mark.parametrize(
    ("field", "amount", "limit"), [("gpu_quota", 8, "quota"), ("monthly_gpu_hours", 64, "budget")]
)
def test_a_node_is_not_given_back_past_a_limit_and_the_owner_is_told(
    running, window, node, owner, admin, clock, hour, field, amount, limit
):
    Group.objects.update(**{field: amount})
    build.node(node.pool, "spare")
    book(owner, admin, 8, at(10), at(12))
    clock.move_to(at(hour))
    nodes.end_maintenance(admin, window)
    assert held(running) == [(8, 8, 10), (8, 12, 16)]
    notice = Notice.objects.filter(user=owner, event__reservation=running).order_by("id").last()
    assert f"past its {limit}. It still has it from 2030-01-07 12:00" in notice.event.message


def test_of_two_that_wait_for_a_node_the_older_gets_what_the_quota_has_left(node, owner, admin):
    pair = [act(admin, book(owner, admin, 4, at(8), at(16)).pk, Action.START) for _ in range(2)]
    window, _ = nodes.schedule_maintenance(admin, node, at(10), at(12), **FORCE)
    Group.objects.update(gpu_quota=8)
    build.node(node.pool, "spare")
    book(owner, admin, 4, at(10), at(12))
    nodes.end_maintenance(admin, window)
    assert [held(each) for each in pair] == [[(4, 8, 16)], [(4, 8, 10), (4, 12, 16)]]
