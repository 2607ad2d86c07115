import pytest

from scheduling.core import ledger
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Amendment, ConflictCause, Reservation
from scheduling.services import nodes
from scheduling.services.nodes.impact import Handling
from scheduling.services.reservations import (
    Action,
    act,
    adjust_and_approve,
    approve_amendment,
    edit,
    preview_edit,
    reject_amendment,
    transitions,
    withdraw_amendment,
)
from scheduling.services.reservations.review import review_requests
from scheduling.services.reservations.timekeeping import end_reservations, start_reservations
from tests.support import build
from tests.support.booking import ask, book, holds, states, task_holding
from tests.support.build import at

EIGHT = list(range(8))


@pytest.fixture
def promised(owner, approver):
    return book(owner, approver, 4, at(10), at(12))


@pytest.fixture
def running(owner, approver, clock):
    """All of main-1 from 8 to 12, and it is 9."""
    reservation = book(owner, approver, 8, at(8), at(12), cpus=32)
    start_reservations()
    clock.move_to(at(9))
    reservation.refresh_from_db()
    return reservation


def stored(reservation):
    return Reservation.objects.values().get(pk=reservation.pk), holds(reservation), reservation.events.count()


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"end": at(9), "purpose": "lost with the rest"}, "end"),
        ({"gpus": 9, "purpose": "lost with the rest"}, "gpus"),
        ({"gpus": -1}, "gpus"),
        ({"gpus": 0}, "gpus"),
        ({"state": "running"}, "state"),
        ({"project": "another"}, "project"),
        ({"pool": "spare"}, "pool"),
    ],
)
def test_a_bad_edit_names_its_field_and_leaves_the_reservation_as_it_was(owner, promised, changes, field):
    build.pool("spare", nodes=[8])
    before = stored(promised)
    with pytest.raises(Invalid) as refusal:
        edit(owner, promised.pk, changes)
    assert list(refusal.value.fields) == [field]
    assert stored(promised) == before


def test_only_members_edit_and_only_approvers_decide(owner, teammate, stranger, promised):
    amendment = edit(teammate, promised.pk, {"gpus": 6}).amendment
    for attempt in (
        lambda: edit(stranger, promised.pk, {"gpus": 1}),
        lambda: preview_edit(stranger, promised.pk, {}),
        lambda: withdraw_amendment(stranger, amendment.pk),
        lambda: approve_amendment(owner, amendment.pk),
        lambda: reject_amendment(owner, amendment.pk),
        lambda: adjust_and_approve(owner, promised.pk, {"gpus": 6}),
    ):
        with pytest.raises(Forbidden):
            attempt()


def test_details_need_no_approval_and_their_words_stay_private(owner, promised):
    assert edit(owner, promised.pk, {"purpose": "a secret model"}).reservation.purpose == "a secret model"
    assert states(promised) == ["approved"]
    assert "secret" not in promised.events.first().message


def test_a_form_sent_back_unchanged_changes_nothing(owner, approver, clock):
    clock.move_to(at(8, 0.5))
    reservation = book(owner, approver, 4, at(8), at(12))
    start_reservations()
    before = stored(reservation)
    edit(
        owner, reservation.pk, {"start": at(8), "end": at(12), "gpus": 4, "pool": "main", "project": "vision"}
    )
    assert stored(reservation) == before


def test_an_edit_can_bring_a_request_out_of_conflict(owner, promised):
    late = ask(owner, 6, at(10), at(12))
    assert edit(owner, late.pk, {"gpus": 4}).reservation.state == "pending"
    build.pool("spare", nodes=[8])
    assert edit(owner, late.pk, {"gpus": 8, "pool": "spare"}).reservation.state == "pending"


def test_a_displaced_reservation_cannot_grow_on_its_old_approval(owner, promised):
    with ledger.locked():
        transitions.mark_conflict({promised: "It lost its node."}, ConflictCause.DISPLACED)
    edit(owner, promised.pk, {"gpus": 8})
    review_requests()
    assert states(promised) == ["pending"]


def test_asking_for_less_takes_effect_at_once_on_the_same_gpus(owner, approver, promised):
    second = book(owner, approver, 4, at(10), at(12))
    act(owner, promised.pk, Action.CANCEL)
    assert edit(owner, second.pk, {"gpus": 2, "start": at(11)}).amendment is None
    assert holds(second) == [("main-1", [4, 5], at(11), at(12))]


def test_the_old_promise_stands_until_more_is_approved(owner, approver, promised):
    amendment = edit(owner, promised.pk, {"gpus": 8, "end": at(13)}, "a larger batch").amendment
    assert holds(promised) == [("main-1", [0, 1, 2, 3], at(10), at(12))]
    assert approve_amendment(approver, amendment.pk).reservation.gpus == 8
    assert holds(promised) == [("main-1", EIGHT, at(10), at(13))]
    before = stored(promised)
    approve_amendment(approver, amendment.pk)
    assert stored(promised) == before


def test_a_rejected_amendment_leaves_the_promise_and_cannot_be_approved_later(owner, approver, promised):
    amendment = edit(owner, promised.pk, {"gpus": 8}).amendment
    reject_amendment(approver, amendment.pk, "too many")
    with pytest.raises(Conflict, match="rejected"):
        approve_amendment(approver, amendment.pk)
    assert holds(promised) == [("main-1", [0, 1, 2, 3], at(10), at(12))]


def test_an_amendment_that_no_longer_fits_goes_on_waiting(owner, approver, promised):
    amendment = edit(owner, promised.pk, {"gpus": 8}).amendment
    rival = book(owner, approver, 1, at(11), at(12))
    with pytest.raises(Conflict, match=str(rival)):
        approve_amendment(approver, amendment.pk)
    assert states(amendment, promised) == ["pending", "approved"]


def test_a_later_change_replaces_a_waiting_one_and_a_double_click_does_not(owner, promised):
    first, again, second = (edit(owner, promised.pk, {"gpus": gpus}).amendment for gpus in (5, 5, 6))
    assert first == again
    assert states(first, second) == ["withdrawn", "pending"]


def test_an_extension_can_still_be_approved_after_an_early_start(owner, approver, promised):
    amendment = edit(owner, promised.pk, {"end": at(13)}).amendment
    act(approver, promised.pk, Action.START)
    approve_amendment(approver, amendment.pk)
    assert holds(promised) == [("main-1", [0, 1, 2, 3], at(8), at(13))]


def test_an_amendment_lapses_with_its_reservation(owner, approver, running, clock):
    amendment = edit(owner, running.pk, {"end": at(13)}).amendment
    clock.move_to(at(12))
    end_reservations()
    assert states(amendment) == [Amendment.State.LAPSED]
    with pytest.raises(Conflict, match="is lapsed"):
        approve_amendment(approver, amendment.pk)
    with pytest.raises(Conflict, match="it is ended"):
        edit(owner, running.pk, {"end": at(14)})


def test_an_extension_asked_before_the_start_can_be_approved_after_it(owner, approver, promised, clock):
    amendment = edit(owner, promised.pk, {"end": at(14)}).amendment
    clock.move_to(at(11))
    start_reservations()
    approve_amendment(approver, amendment.pk)
    assert holds(promised) == [("main-1", [0, 1, 2, 3], at(10), at(14))]


def test_an_extension_moves_the_next_booking_and_never_itself(owner, approver, pool, running):
    following = book(owner, approver, 8, at(12), at(14))
    build.node(pool, "main-2")
    approve_amendment(approver, edit(owner, running.pk, {"end": at(13)}).amendment.pk)
    assert holds(running) == [("main-1", EIGHT, at(8), at(13))]
    assert holds(following) == [("main-2", EIGHT, at(12), at(14))]


def test_an_extension_that_does_not_fit_is_offered_the_time_that_does(owner, approver, running):
    following = book(owner, approver, 1, at(13), at(14))
    with pytest.raises(Conflict, match=str(following)):
        edit(owner, running.pk, {"end": at(15)})
    (offer,) = preview_edit(owner, running.pk, {"end": at(15)}).alternatives
    assert adjust_and_approve(approver, running.pk, {"end": offer.spec.end}).end == at(13)


def test_more_within_the_thresholds_needs_no_approver(owner, pool, running):
    pool.auto_approve_hours = 5
    pool.save()
    assert edit(owner, running.pk, {"end": at(13)}).reservation.end == at(13)
    assert edit(owner, running.pk, {"end": at(14)}).amendment.end == at(14)


def test_giving_back_is_allowed_even_where_the_rules_have_tightened(owner, pool, running):
    pool.longest_reservation_hours, pool.status = 1, "closed"
    pool.save()
    assert edit(owner, running.pk, {"end": at(11)}).reservation.end == at(11)


@pytest.mark.parametrize("changes", [{"start": at(10)}, {"cpus": 40}, {"gpu_model": "a100"}])
def test_a_running_reservation_neither_moves_nor_widens(owner, running, changes):
    with pytest.raises(Invalid) as refusal:
        edit(owner, running.pk, changes)
    assert list(refusal.value.fields) == list(changes)


def test_shrinking_while_running_keeps_the_gpus_in_use_and_the_history(owner, approver, pool, running):
    node = pool.nodes.get()
    task_holding(owner, node, 0b11000000, at(8), at(12), within=running)
    task_holding(owner, node, 0b00001000, at(8), at(8, 30), within=running)
    borrower = task_holding(owner, node, 0b00010000, at(8), at(12), borrowing=running, preemptible=True)
    edit(owner, running.pk, {"gpus": 3})
    assert holds(running) == [("main-1", EIGHT, at(8), at(9)), ("main-1", [0, 6, 7], at(9), at(12))]
    assert borrower.allocations.get().end == at(9)
    assert book(owner, approver, 5, at(9), at(12)).state == "approved"


@pytest.mark.parametrize("changes", [{"gpus": 1}, {"cpus": 8}])
def test_shrinking_never_takes_what_its_own_tasks_use(owner, pool, running, changes):
    task = task_holding(owner, pool.nodes.get(), 0b11, at(8), at(12), within=running, cpus=16)
    with pytest.raises(Conflict, match=task.name):
        edit(owner, running.pk, changes)


def test_a_running_reservation_gives_back_its_idle_node(owner, approver, pool, clock):
    second = build.node(pool, "main-2")
    wide = book(owner, approver, 16, at(8), at(12), node_count=2)
    start_reservations()
    task = task_holding(owner, second, 1, at(8), at(12), within=wide)
    clock.move_to(at(9))
    edit(owner, wide.pk, {"gpus": 8, "node_count": 1, "end": at(11)})
    assert holds(wide) == [("main-1", EIGHT, at(8), at(9)), ("main-2", EIGHT, at(8), at(11))]
    assert task.allocations.get().end == at(11)


def test_an_approver_adjusts_and_approves_in_one_step_or_not_at_all(owner, approver, promised):
    late = ask(owner, 8, at(10), at(12))
    before = stored(late)
    with pytest.raises(Conflict):
        adjust_and_approve(approver, late.pk, {"gpus": 5})
    assert stored(late) == before
    assert adjust_and_approve(approver, late.pk, {"gpus": 4}, "half for now").state == "approved"
    assert [event.message for event in late.events.all()[:2]] == ["Approved.", "Changed GPUs from 8 to 4."]


def test_an_extension_leaves_out_a_node_that_is_in_maintenance_at_its_end(owner, admin, pool):
    second = build.node(pool, "main-2")
    reservation = book(owner, admin, 16, at(8), at(12), node_count=2)
    start_reservations()
    nodes.schedule_maintenance(admin, second, at(10), at(13), handling=Handling.FORCE)
    adjust_and_approve(admin, reservation.pk, {"end": at(14)})
    assert holds(reservation) == [("main-1", EIGHT, at(8), at(14)), ("main-2", EIGHT, at(8), at(10))]
