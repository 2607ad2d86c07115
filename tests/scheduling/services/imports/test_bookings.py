from datetime import UTC

import pytest

from hardware.errors import BadFile
from hardware.tables import Spelling
from scheduling.errors import Forbidden
from scheduling.models import Allocation, Event, Project, Reservation
from scheduling.services import reservations
from scheduling.services.imports.bookings import Collisions, Options, import_bookings, save
from tests.support import build
from tests.support.build import at

pytestmark = pytest.mark.usefixtures("sound_ledger", "pool", "owner", "teammate")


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
        owner,
        reservations.ReservationSpec(
            project="vision", pool="main", start=at(9, day=1), end=at(10, day=1), gpus=8
        ),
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
        owner, reservations.ReservationSpec(project="vision", pool="main", start=at(9), end=at(12), gpus=2)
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
    place = save.place

    def place_and_be_overtaken(*arguments):
        place(*arguments)
        monkeypatch.undo()
        load("teammate,2030-01-07,9-12,8")

    monkeypatch.setattr(save, "place", place_and_be_overtaken)
    report = load("owner,2030-01-07,9-12,1")
    assert (outcomes(report), report.is_saved) == (["collision"], False)
    assert Reservation.objects.get().owner.username == "teammate"


def test_a_row_whose_node_is_taken_meanwhile_goes_to_another(monkeypatch):
    build.pool("pair", nodes=[8, 8])
    place = save.place

    def place_and_be_overtaken(*arguments):
        place(*arguments)
        monkeypatch.undo()
        load("teammate,2030-01-07,9-12,8,pair", header=header)

    header = "Who,Date,Time,GPUs,Pool"
    monkeypatch.setattr(save, "place", place_and_be_overtaken)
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


def with_statuses(*words, header="Status", **options):
    rows = (f"owner,2030-01-{day},1,{word}" for day, word in enumerate(words, start=10))
    return load(*rows, header=f"Who,Date,GPUs,{header}", **options)


def test_only_what_the_sheet_approves_is_approved():
    report = with_statuses("Refused", "Withdrawn by Ann", "已驳回", "In review", "", "Approved", "OK")
    assert outcomes(report) == [*["left_out"] * 3, *["awaiting_approval"] * 2, *["new"] * 2]
    assert report.entries[1].detail == "It is marked 'Withdrawn by Ann'."
    assert [each.state for each in Reservation.objects.order_by("start")] == [
        *["pending"] * 2,
        *["approved"] * 2,
    ]
    assert Allocation.objects.count() == 2


@pytest.mark.parametrize("word", ["Not approved", "Booked by mistake", "Approved?", "maybe", "n/a", "x"])
def test_an_unknown_status_is_asked_about(word):
    (question,) = (report := with_statuses(word, word)).questions
    assert (report.is_saved, question.name) == (False, f"status:{word}")
    assert outcomes(with_statuses(word, answers={question.name: "pending"})) == ["awaiting_approval"]


@pytest.mark.parametrize(
    ("header", "words", "expected"),
    [
        ("Approved?", ["no", ""], ["left_out", "awaiting_approval"]),
        ("Cancelled", ["yes", "FALSE", ""], ["left_out", "new", "new"]),
        ("Status,Approved", ["Booked,no", "Booked,yes"], ["left_out", "new"]),
        ("Notes", ["CANCELLED - ill", "noise cancelling"], ["invalid", "new"]),
    ],
)
def test_other_columns_can_withhold_approval(header, words, expected):
    assert outcomes(with_statuses(*words, header=header, preview=True)) == expected


@pytest.mark.parametrize("header", ["GPUs", "GPU ids"])
@pytest.mark.parametrize("word", ["n/a", "?", "-", "none"])
def test_a_word_for_nothing_does_not_book_the_whole_machine(header, word):
    row, header = f"owner,2030-01-08,main-1,{word}", f"Who,Date,Machine,{header}"
    assert [each.name for each in load(row, header=header).questions] == [f"gpus:{word}"]
    load(row, header=header, answers={f"gpus:{word}": "2"})
    assert Reservation.objects.get().gpus == 2


def test_a_count_can_name_a_model_and_machines_can_be_a_range(pool):
    for name in ("box-08", "box-09"):
        build.node(pool, name, 2, model="GeForce RTX 3090", gpu_memory_gib=24)
    load("owner,2030-01-08,,2x3090", 'owner,2030-01-09,"box-[08,09]",all', header="Who,Date,Machine,GPUs")
    assert list(
        Reservation.objects.order_by("id").values_list("gpus", "given_model", "given_memory_gib")
    ) == [(gpus, "GeForce RTX 3090", 24) for gpus in (2, 4)]


def test_a_boards_name_does_not_mean_its_slices(pool):
    build.node(pool, "whole", 2, model="NVIDIA H100")
    build.node(pool, "divided", 2, model="NVIDIA H100 (MIG 1g.10gb)")
    load("owner,2030-01-08,2,H100", header="Who,Date,GPUs,GPU type")
    assert Reservation.objects.get().given_model == "NVIDIA H100"


def test_the_admin_says_whom_and_what_the_sheet_means(owner, teammate):
    owner.full_name = "Ana de la Cruz"
    owner.save()
    rows = (
        '"de la Cruz, Ana",2030-01-08,main-1,1',
        "A. Cruz,2030-01-09,main-1,1",
        "owner,2030-01-10,Big box,1",
    )
    header = "Who,Date,Machine,GPUs"
    report = load(*rows, header=header)
    assert [(each.name, each.choices) for each in report.questions] == [
        ("person:A. Cruz", ("owner",)),
        ("machine:Big box", ()),
    ]
    assert not load(*rows, header=header, answers={"person:A. Cruz": "nobody"}, stand_in="owner").is_saved
    load(*rows, header=header, answers={"person:a. cruz": "teammate", "machine:Big box": "main-1"})
    assert [each.owner for each in Reservation.objects.order_by("start")] == [owner, teammate, owner]


def test_a_project_in_another_case_is_the_same_project():
    names = enumerate(["VISION", "Audio", "audio."], start=10)
    load(*(f"owner,2030-01-{day},1,{name}" for day, name in names), header="Who,Date,GPUs,Project")
    assert [each.project.name for each in Reservation.objects.order_by("id")] == ["vision", "Audio", "Audio"]


def test_bad_rows_can_be_left_out_and_each_is_named():
    rows = [
        "owner,2030-01-08,1,#REF!",
        "owner,#VALUE!,1,",
        "visitor,2030-01-09,1,",
        "owner,2030-01-10,99,",
        "owner,2030-01-11,1,too,many",
        f"owner,2030-01-12,1,{'long ' * 500}",
    ]
    report = load(*rows, header="Who,Date,GPUs,Purpose", spelling=Spelling(skip_bad_rows=True))
    assert outcomes(report) == ["new", *["left_out"] * 4, "new"]
    assert all(entry.detail for entry in report.entries[1:])
    assert Reservation.objects.count() == 2
