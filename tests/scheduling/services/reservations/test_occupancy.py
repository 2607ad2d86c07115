"""Booking keeps off GPUs that outside work occupies, and warns where it cannot."""

import pytest

from hardware.models import Node
from scheduling.core import capacity, consistency
from scheduling.engine.attribution import ExternalWork
from scheduling.models import Event
from scheduling.services import nodes, reservations
from scheduling.services.reservations import Action, occupancy
from scheduling.services.sync import external
from scheduling.services.tasks.create import submit
from scheduling.services.tasks.spec import RoleSpec, TaskSpec
from scheduling.services.tick import tick
from tests.support import build, kubernetes
from tests.support.booking import ask, asking, book, states
from tests.support.build import at
from tests.support.clusters import connected, see_pods
from tests.support.readings import report

VISITOR = "The login visitor is using GPU 0 of main-1 without a booking"


@pytest.fixture
def first(clock, project):
    return build.pool(nodes=[2, 2]).nodes.get(name="main-1")


def placed(reservation):
    return [(each.node.name, each.gpu_indices) for each in reservation.allocations.all()]


@pytest.mark.parametrize(("gpus", "expected"), [(1, ("main-1", [1])), (2, ("main-2", [0, 1]))])
def test_a_booking_avoids_an_occupied_gpu(first, owner, admin, gpus, expected):
    report(first, {0: "visitor"})
    assert reservations.preview(owner, asking(gpus, at(9), at(10))).warnings == []
    made = book(owner, admin, gpus, at(9), at(10))
    assert (placed(made), occupancy.warnings_of(made)) == ([expected], [])


def test_approval_avoids_a_gpu_that_became_occupied_while_the_request_waited(first, owner, admin):
    waiting = ask(owner, 2, at(9), at(10))
    report(first, {0: "visitor"})
    assert occupancy.warnings_of(waiting) == []
    assert placed(reservations.act(admin, waiting.pk, Action.APPROVE)) == [("main-2", [0, 1])]


def test_a_booking_that_cannot_avoid_it_is_granted_with_a_warning(first, owner, admin):
    report(first, {0: "visitor"})
    preview = reservations.preview(owner, asking(4, at(9), at(10), node_count=2))
    assert preview.fits
    assert preview.warnings == [f"{VISITOR}, and may not finish in time."]
    waiting = ask(owner, 4, at(9), at(10), node_count=2)
    assert occupancy.warnings_of(waiting) == preview.warnings
    approved = reservations.act(admin, waiting.pk, Action.APPROVE)
    assert (approved.state, occupancy.warnings_of(approved)) == ("approved", preview.warnings)


def test_people_get_the_gpu_that_they_are_using_themselves(first, owner, admin):
    report(Node.objects.get(name="main-2"), {1: "owner"})
    made = book(owner, admin, 1, at(8), at(10))
    assert (placed(made), occupancy.warnings_of(made)) == ([("main-2", [1])], [])


def test_outside_work_does_not_steer_a_booking_for_next_week(first, owner, admin):
    report(first, {0: "visitor"})
    made = book(owner, admin, 2, at(7 * 24), at(7 * 24 + 1))
    assert (placed(made), occupancy.warnings_of(made)) == ([("main-1", [0, 1])], [])


def test_a_stale_reading_counts_for_nothing(first, owner, admin, clock):
    report(first, {0: "visitor"})
    clock.move_to(at(8, 11))
    made = book(owner, admin, 2, at(9), at(10))
    assert (placed(made), occupancy.warnings_of(made)) == ([("main-1", [0, 1])], [])
    assert capacity.by_pool(at(8, 11))["main"].gpus == capacity.Gpus(free=4)


def test_work_inside_the_reservation_before_is_expected_to_end_with_it(first, owner, teammate, admin):
    book(teammate, admin, 2, at(8), at(9))
    tick()
    report(first, {0: "teammate"})
    made = book(owner, admin, 4, at(9), at(10), node_count=2)
    assert occupancy.warnings_of(made) == []


def test_a_reservation_about_to_start_moves_to_a_free_equal(first, owner, admin, clock):
    made = book(owner, admin, 2, at(9), at(10))
    for moment, node in ((at(8, 30), "main-1"), (at(8, 55), "main-2"), (at(8, 56), "main-2")):
        clock.move_to(moment)
        report(first, {0: "visitor"})
        tick()
        assert placed(made) == [(node, [0, 1])]
    (moved,) = Event.objects.filter(kind="reservation.moved")
    assert moved.message.startswith("Moved from main-1 to main-2.")
    assert consistency.ledger_faults() == []


@pytest.mark.parametrize("reason", ["lesser", "named"])
def test_it_stays_and_warns_if_the_free_gpus_are_lesser_or_it_named_its_node(
    first, owner, admin, clock, reason
):
    made = book(owner, admin, 2, at(9), at(10), named_nodes=[first.pk] if reason == "named" else [])
    if reason == "lesser":
        Node.objects.get(name="main-2").gpus.update(memory_gib=40)
    for moment in (at(8, 55), at(9)):
        clock.move_to(moment)
        report(first, {0: "visitor"})
        tick()
    assert (states(made), placed(made)) == (["running"], [("main-1", [0, 1])])
    assert occupancy.warnings_of(made) == [f"{VISITOR}."]


def test_a_reservation_that_must_move_avoids_an_occupied_node(first, owner, admin):
    build.node(first.pool, "main-3", 2)
    made = book(owner, admin, 2, at(9), at(10))
    report(Node.objects.get(name="main-2"), {0: "visitor"})
    nodes.schedule_maintenance(admin, first, at(9), at(10), handling=nodes.Handling.FORCE)
    assert placed(made) == [("main-3", [0, 1])]


def test_find_puts_a_clear_pool_first_and_warns_of_the_other(first, owner):
    build.pool("spare", nodes=[2, 2])
    report(first, {0: "visitor"})
    offers = reservations.find(owner, reservations.Search(gpus=4, hours=1)).offers
    assert [(each.pool.pk, len(each.warnings)) for each in offers] == [("spare", 0), ("main", 1)]


def test_free_counts_leave_out_an_occupied_gpu_once(first, owner, admin):
    book(owner, admin, 1, at(8), at(10))
    report(first, {0: "visitor", 1: "visitor"})
    assert capacity.by_pool(at(8))["main"].gpus == capacity.Gpus(
        reserved=1, unavailable=1, free=2, occupied=1
    )
    report(Node.objects.get(name="main-2"), {1: "visitor"})
    figures = nodes.every_node().order_by("name").values_list("free_gpus", "occupied_gpus", "is_free")
    assert list(figures) == [(0, 1, False), (1, 1, False)]


def test_a_booking_avoids_a_node_that_a_strangers_pod_fills(clock, admin, owner, project):
    cluster = connected(admin, project, kubernetes.node("a"), kubernetes.node("b"))
    see_pods(cluster, kubernetes.pod("private", 3, nodeName="a"))
    assert [node for node, _ in placed(book(owner, admin, 6, at(9), at(10)))] == ["b"]
    assert occupancy.warnings_of(book(owner, admin, 6, at(9), at(10))) == [
        "A pod is using 1 GPU of a without a booking, and may not finish in time."
    ]


def test_the_queue_launches_only_on_gpus_that_nobody_is_using(clock, project, owner):
    pool = build.pool(nodes=[2], backend="local")
    external.record(pool.nodes.all(), [ExternalWork("7", pool.nodes.get().pk, 1, [0], login="visitor")])
    role = RoleSpec(command="true", gpus=1)
    one, two = (submit(owner, TaskSpec(project="vision", pools=["main"], roles=[role])) for _ in range(2))
    tick()
    assert (states(one, two), placed(one)) == (["starting", "pending"], [("main-1", [1])])
    clock.move_to(at(8, 11))
    tick()
    assert placed(two) == [("main-1", [0])]
