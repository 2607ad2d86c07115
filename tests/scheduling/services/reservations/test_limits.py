"""A pool's rules, and a group's budget and quota."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from scheduling.core import ledger
from scheduling.errors import Conflict, Invalid
from scheduling.models import ConflictCause, Reservation
from scheduling.services.reservations import Action, Allowance, act, edit, preview, preview_edit, transitions
from scheduling.services.reservations.review import review_requests
from scheduling.services.reservations.timekeeping import start_reservations
from tests.support.booking import ask, asking, book, states, task_holding
from tests.support.build import at

BERLIN = ZoneInfo("Europe/Berlin")


def update(row, **fields):
    for name, value in fields.items():
        setattr(row, name, value)
    row.save()
    return row


def spent(group, now):
    return Allowance(group, now).balance().spent


@pytest.mark.parametrize(
    ("rule", "words"), [({"longest_reservation_hours": 24}, "24 hours"), ({"horizon_days": 1}, "1 day")]
)
def test_a_pools_rule_admits_its_limit_and_refuses_more(owner, pool, rule, words):
    update(pool, **rule)
    assert ask(owner, 1, at(8), at(8, day=1)).state == "pending"
    with pytest.raises(Invalid, match=words):
        ask(owner, 1, at(8), at(8, 1, day=1))


@pytest.mark.parametrize(
    ("thresholds", "state"),
    [
        ({}, "pending"),
        ({"auto_approve_gpus": 2, "auto_approve_hours": 4}, "approved"),
        ({"auto_approve_gpus": 2}, "approved"),
        ({"auto_approve_gpus": 1, "auto_approve_hours": 4}, "pending"),
        ({"auto_approve_gpus": 2, "auto_approve_hours": 3}, "pending"),
    ],
)
def test_a_request_within_every_threshold_is_approved_automatically(owner, pool, thresholds, state):
    update(pool, **thresholds)
    assert preview(owner, asking(2, at(10), at(14))).automatic == (state == "approved")
    assert ask(owner, 2, at(10), at(14)).state == state


def test_when_room_appears_the_oldest_is_approved_automatically_but_never_a_flagged_one(
    owner, approver, pool
):
    update(pool, auto_approve_gpus=8)
    flagged = act(approver, ask(owner, 8, at(10), at(12)).pk, Action.FLAG)
    first, second, third = (ask(owner, 8, at(10), at(12)) for _ in range(3))
    act(owner, first.pk, Action.CANCEL)
    review_requests()
    assert states(flagged, second, third) == ["conflict", "approved", "conflict"]
    assert [offer.automatic for offer in preview_edit(owner, flagged.pk, {}).alternatives] == [False]


def test_the_budget_is_shown_before_submitting_and_then_enforced(owner, approver, project):
    update(project.group, monthly_gpu_hours=20)
    book(owner, approver, 4, at(10), at(13))
    (month,) = preview(owner, asking(4, at(14), at(16))).budget
    assert (month.budget, month.spent, month.asked, month.left) == (20, 12, 8, 0)
    assert "8.0 left of its budget of 20" in preview(owner, asking(4, at(14), at(17))).sentence
    with pytest.raises(Conflict, match=r"needs 12\.0 GPU-hours in January 2030"):
        ask(owner, 4, at(14), at(17))
    assert Reservation.objects.count() == 1


def test_two_pending_requests_cannot_both_spend_the_same_hours(owner, approver, project):
    update(project.group, monthly_gpu_hours=10)
    first, second = ask(owner, 4, at(10), at(12)), ask(owner, 4, at(10), at(12))
    act(approver, first.pk, Action.APPROVE)
    with pytest.raises(Conflict, match="budget"):
        act(approver, second.pk, Action.APPROVE)
    with pytest.raises(Conflict, match="budget"):
        act(approver, first.pk, Action.START)


def test_shrinking_and_releasing_early_refund_the_rest(owner, approver, project, clock):
    group = update(project.group, monthly_gpu_hours=32)
    reservation = book(owner, approver, 8, at(8), at(12))
    start_reservations()
    clock.move_to(at(9))
    assert preview_edit(owner, reservation.pk, {"gpus": 2}).budget[0].asked == -18
    edit(owner, reservation.pk, {"gpus": 2})
    assert spent(group, at(9)) == 8 + 2 * 3
    clock.move_to(at(10))
    act(owner, reservation.pk, Action.END)
    assert spent(group, at(10)) == 8 + 2


def test_queued_tasks_are_charged_and_those_inside_a_reservation_are_not(owner, approver, pool, project):
    group, node = update(project.group, monthly_gpu_hours=100), pool.nodes.get()
    reservation = book(owner, approver, 2, at(8), at(12))
    task_holding(owner, node, 0b1, at(8), at(10), within=reservation)
    task_holding(owner, node, 0b100, at(8), at(9))
    assert spent(group, at(8)) == spent(group, at(13)) == 2 * 4 + 1


def test_hours_are_split_between_the_months_of_the_installations_zone(owner, approver, project, settings):
    settings.TIME_ZONE = "Asia/Shanghai"
    group = update(project.group, monthly_gpu_hours=100)
    start, end = datetime(2030, 1, 31, 15, tzinfo=UTC), datetime(2030, 1, 31, 19, tzinfo=UTC)
    assert [(m.first_day.month, m.asked) for m in preview(owner, asking(1, start, end)).budget] == [
        (1, 1),
        (2, 3),
    ]
    book(owner, approver, 1, start, end)
    assert spent(group, end) == 3


def test_the_night_when_clocks_go_back_has_an_hour_more(owner, approver, project, clock):
    clock.move_to(datetime(2027, 10, 1, tzinfo=UTC))
    update(project.group, monthly_gpu_hours=100)
    start, end = datetime(2027, 10, 31, 0, tzinfo=BERLIN), datetime(2027, 10, 31, 6, tzinfo=BERLIN)
    assert preview(owner, asking(1, start, end)).budget[0].asked == 7
    assert book(owner, approver, 1, start, end).gpu_hours == 7


def test_a_time_that_the_clocks_skip_is_refused(owner, pool, clock):
    clock.move_to(datetime(2027, 3, 1, tzinfo=UTC))
    with pytest.raises(Invalid, match="02:30 on 2027-03-28 does not exist in Europe/Berlin"):
        ask(owner, 1, datetime(2027, 3, 28, 2, 30, tzinfo=BERLIN), datetime(2027, 3, 28, 6, tzinfo=BERLIN))


def test_a_quota_counts_the_gpus_held_at_the_busiest_moment(owner, approver, project):
    update(project.group, gpu_quota=5)
    book(owner, approver, 3, at(10), at(11))
    second = book(owner, approver, 3, at(11), at(12))
    with pytest.raises(Invalid, match="at most 5 GPUs"):
        ask(owner, 6, at(15), at(16))
    with pytest.raises(Conflict, match="already holds 3"):
        ask(owner, 3, at(10), at(12))
    assert ask(owner, 2, at(10), at(12)).state == "pending"
    assert edit(owner, second.pk, {"gpus": 5}).amendment.gpus == 5


@pytest.mark.parametrize("limit", [{"monthly_gpu_hours": 8}, {"gpu_quota": 4}])
def test_a_displaced_reservation_does_not_come_back_on_top_of_its_replacement(
    owner, approver, project, limit
):
    update(project.group, **limit)
    displaced = book(owner, approver, 4, at(10), at(12))
    with ledger.locked():
        transitions.mark_conflict({displaced: "Its node went away."}, ConflictCause.DISPLACED)
    replacement = book(owner, approver, 4, at(10), at(12))
    review_requests()
    assert states(displaced, replacement) == ["pending", "approved"]
