from datetime import UTC

import pytest

from hardware.errors import BadFile
from scheduling.errors import Forbidden
from scheduling.models import Allocation, Event, Project, Reservation
from scheduling.services import reservations
from scheduling.services.reservations.importing import Collisions, Options, import_bookings, saving
from tests.support import build
from tests.support.build import at

pytestmark = pytest.mark.usefixtures("clock", "pool", "owner", "teammate")


def load(*rows, header="Who,Date,Time,GPUs", by=None, preview=False, **options):
    data = "\n".join([header, *rows]).encode()
    return import_bookings(by, data, "bookings.csv", Options(zone=UTC, **options), preview=preview)


def outcomes(report):
    return [entry.outcome.value for entry in report.entries]


def test_rows_become_approved_reservations_whatever_the_pools_rules(admin, pool):
    pool.longest_reservation_hours = 1
    pool.save()
    report = load("owner,2030-01-07,7:00-12:00,6", "TEAMMATE@example.org,2030-01-07,12:00-18:00,8", by=admin)
    assert report.is_saved
    assert list(
        Reservation.objects.order_by("id").values_list("owner__username", "project__name", "state", "start")
    ) == [
        ("owner", "vision", "approved", at(8)),
        ("teammate", "vision", "approved", at(12)),
    ]
    assert sorted(Allocation.objects.values_list("gpus", flat=True)) == [6, 8]
    assert Event.objects.filter(kind="reservation.approved", actor=admin).count() == 2


def test_a_preview_shows_every_kind_of_trouble_and_nothing_is_saved_while_there_is_any(owner):
    taken = reservations.request(
        owner, reservations.Ask(project="vision", pool="main", start=at(9, day=1), end=at(10, day=1), gpus=8)
    )
    reservations.act(build.user("boss", admin=True), taken.pk, reservations.Action.APPROVE)
    rows = [
        "owner,2030-01-07,9-12,6",
        "teammate,2030-01-07,11-13,6",
        "teammate,2030-01-08,9-12,1",
        "visitor,2030-01-09,9-12,1",
        "owner,01/02/2030,9-12,1",
        "owner,2030-01-10,9-12,9",
        "visitor,2029-01-07,9-12,1",
        "owner,2030-01-07,9-12,6",
        ",2030-01-11,9-12,",
    ]
    for preview in (True, False):
        report = load(*rows, preview=preview)
        assert outcomes(report) == [
            "new",
            *["collision"] * 2,
            "unknown_person",
            "ambiguous_date",
            "invalid",
            *["left_out"] * 3,
        ]
        assert (report.is_saved, Reservation.objects.count()) == (False, 1)
    assert report.entries[1].detail == "In the way: row 2."
    assert report.entries[2].detail == f"In the way: {taken} (vision)."


def test_importing_again_adds_only_new_rows_even_after_a_release(owner, clock):
    running = "owner,2030-01-07,7-18,2"
    load(running)
    reservations.act(owner, Reservation.objects.get().pk, reservations.Action.CANCEL)
    clock.move_to(at(9))
    assert outcomes(load("owner,2030-01-08,7-18,2", running)) == ["new", "already_there"]
    assert Reservation.objects.count() == 2


def test_what_was_already_booked_here_is_not_booked_twice(owner):
    reservations.request(
        owner, reservations.Ask(project="vision", pool="main", start=at(9), end=at(12), gpus=2)
    )
    assert outcomes(load("owner,2030-01-07,9-12,2")) == ["already_there"]


@pytest.mark.parametrize(
    ("collisions", "states"), [(Collisions.SKIP, ["approved"]), (Collisions.KEEP, ["approved", "conflict"])]
)
def test_collisions_can_be_skipped_or_kept_for_the_approvers(collisions, states):
    load("owner,2030-01-07,9-12,6", "teammate,2030-01-07,11-13,6", collisions=collisions)
    assert sorted(Reservation.objects.values_list("state", flat=True)) == states


def test_named_machines_and_gpus_are_kept_and_looser_rows_fit_around_them(pool):
    build.node(pool, "big.lab.example.org", 4)
    report = load(
        "owner,2030-01-07,,6,",
        "teammate,2030-01-07,main-1,,0-1",
        "teammate,2030-01-07,BIG,,",
        header="使用人,日期,服务器,卡数,卡号",
    )
    assert "takes them all" in report.entries[2].detail
    held = [entry.reservation.allocations.get() for entry in report.entries]
    assert [(each.node.name[:4], each.gpu_indices) for each in held] == [
        ("main", [2, 3, 4, 5, 6, 7]),
        ("main", [0, 1]),
        ("big.", [0, 1, 2, 3]),
    ]


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ("main-9,", "no machine or pool"),
        ("main-1,8", "has no GPU 8"),
        ("main,1", "which machine"),
        (",", "needs a number"),
    ],
)
def test_a_place_that_makes_no_sense_is_named(cells, problem):
    report = load(f"owner,2030-01-07,{cells}", header="Who,Date,Machine,GPU ids")
    assert problem in report.obstacles[0].detail


def test_people_are_found_by_full_name_but_namesakes_are_not_guessed(owner, teammate):
    for person in (owner, teammate):
        person.first_name, person.last_name = "Vision", "Lead"
        person.save()
        report = load('"lead, vision",2030-01-07,9-12,1', preview=True)
        assert outcomes(report) == ["new" if person == owner else "invalid"]
    assert "owner or teammate" in report.entries[0].detail
    assert outcomes(load("owner,other@example.org,2030-01-07,1", header="Name,E-mail,Date,GPUs")) == [
        "unknown_person"
    ]


def test_a_stand_in_holds_a_strangers_booking_and_it_is_not_repeated_once_they_join(admin):
    load("Visitor,2030-01-07,9-12,1", stand_in="admin")
    assert list(Reservation.objects.values_list("owner", "applicant")) == [(admin.pk, "Visitor")]
    build.user("visitor")
    assert outcomes(load("Visitor,2030-01-07,9-12,1")) == ["already_there"]


def test_a_sheet_founds_projects_but_adds_nobody_to_one_that_exists(stranger):
    header = "Who,Date,GPUs,Project,Status"
    assert "not a member" in load("stranger,2030-01-07,1,vision,", header=header).obstacles[0].detail
    rows = [
        "stranger,2030-01-07,1,speech,",
        "owner,2030-01-07,1,speech,ok",
        "teammate,2030-01-07,1,speech,Cancelled",
    ]
    load(*rows, header=header)
    assert {user.username for user in Project.named("speech").members.all()} == {"stranger", "owner"}


def test_a_booking_that_is_made_while_the_sheet_is_planned_is_not_overrun(monkeypatch):
    place = saving.place

    def place_and_be_overtaken(*arguments):
        place(*arguments)
        monkeypatch.undo()
        load("teammate,2030-01-07,9-12,8")

    monkeypatch.setattr(saving, "place", place_and_be_overtaken)
    report = load("owner,2030-01-07,9-12,1")
    assert (outcomes(report), report.is_saved) == (["collision"], False)
    assert Reservation.objects.get().owner.username == "teammate"


def test_a_row_whose_node_is_taken_meanwhile_goes_to_another(monkeypatch):
    build.pool("pair", nodes=[8, 8])
    place = saving.place

    def place_and_be_overtaken(*arguments):
        place(*arguments)
        monkeypatch.undo()
        load("teammate,2030-01-07,9-12,8,pair", header=header)

    header = "Who,Date,Time,GPUs,Pool"
    monkeypatch.setattr(saving, "place", place_and_be_overtaken)
    rows = "owner,2030-01-07,9-12,8,pair", "owner,2030-01-08,9-12,8,pair", "owner,2020-01-07,9-12,8,pair"
    report = load(*rows, header=header)
    assert (outcomes(report), report.is_saved) == (["new", "new", "left_out"], True)
    held = Allocation.objects.order_by("id").values_list("reservation__owner__username", "node__name")
    assert list(held) == [("teammate", "pair-1"), ("owner", "pair-2"), ("owner", "pair-1")]


def test_a_preview_makes_no_query_for_each_row(django_assert_max_num_queries):
    rows = [f"owner,2030-{month:02}-20,main-1" for month in range(1, 13)]
    rows += [row.replace("-20,", f"-{day},") for row in rows for day in range(21, 29)]
    with django_assert_max_num_queries(40):
        assert outcomes(load(*rows, header="Who,Date,Machine", preview=True)) == ["new"] * 108


def test_more_bookings_than_the_limit_are_refused():
    with pytest.raises(BadFile, match="limit of 500 bookings"):
        load(*(f"visitor-{number},2030-01-07,9-12,1" for number in range(501)))


def test_only_admins_import(owner):
    with pytest.raises(Forbidden):
        load("owner,2030-01-07,9-12,1", by=owner, preview=True)
