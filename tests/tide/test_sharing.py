"""Parts of a GPU, from the API and the pages to the ledger and back."""

import re
from datetime import timedelta

import pytest

from hardware.models import Pool
from scheduling.core import consistency, holdings
from scheduling.engine.parts import WHOLE, exact, from_parts
from scheduling.errors import Conflict, Invalid
from scheduling.models import Allocation, GpuReading, Group, MeasuredUse, Replica, Reservation
from scheduling.services import reservations
from scheduling.services.admin import pools, projects
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.reservations import timekeeping
from scheduling.services.sync import desired
from scheduling.services.sync.usage import intervals
from tests.support import build
from tests.support.api import api
from tests.support.booking import ask, holds
from tests.support.build import at
from tests.support.contract import ROOT
from tests.support.queueing import reasons, started, submit
from tide.client.cli import show, values
from tide.common.fields import GpusInput


@pytest.fixture
def lab(clock, owner):
    """One GPU of 80 GiB, and another of 16."""
    pool = build.pool("lab", nodes=[1], backend="local", gpu_sharing=True, auto_approve_gpus=8)
    build.node(pool, "small", 1, model="T4", gpu_memory_gib=16)
    return pool


def book(owner, gpus, start=10, end=12, **fields):
    return ask(owner, gpus, at(start), at(end), pool="lab", **fields)


def running(owner, gpus, **fields):
    made = book(owner, gpus, 8, gpu_model="A100", **fields)
    timekeeping.start_reservations()
    return made


def test_four_quarters_are_booked_on_one_gpu_and_a_fifth_collides(owner, lab):
    made = [book(owner, 0.25, gpu_model="A100") for _ in range(5)]
    assert [each.state for each in made] == ["approved"] * 4 + ["conflict"]
    assert "It needs 0.25 GPUs" in made[-1].remark
    assert holdings.gpu_hours(made[0]) == 0.5
    assert consistency.ledger_faults() == []


def test_the_checker_finds_an_excess_in_the_stored_ledger(owner, lab):
    first, _ = book(owner, 0.5), book(owner, 0.5)
    for rows in (first.allocations.all(), Reservation.objects.filter(pk=first.pk)):
        rows.update(gpus=0.501)
    (fault,) = consistency.ledger_faults()
    assert "overcommits GPU 0" in fault


def test_a_pool_gives_out_parts_only_if_it_allows_them(owner, admin, lab):
    whole = book(owner, 1)
    pools.save_pool(admin, lab, {"gpu_sharing": False})
    for attempt in (
        lambda: book(owner, 0.5),
        lambda: book(owner, 1, gpu_slice_gib=4),
        lambda: reservations.edit(owner, whole.pk, {"gpus": 0.5}),
        lambda: submit(owner, gpus=0.5),
        lambda: submit(owner, gpu_slice_gib=4),
    ):
        with pytest.raises(Invalid, match="lab gives out only whole GPUs"):
            attempt()


@pytest.mark.parametrize("gpus", [1.5, 0.001])
def test_other_amounts_are_refused(owner, lab, gpus):
    for attempt in (lambda: book(owner, gpus), lambda: submit(owner, gpus=gpus)):
        with pytest.raises(Invalid, match="whole GPUs, or for a part of one"):
            attempt()


def test_a_quota_counts_parts(owner, lab):
    Group.objects.update(gpu_quota=1)
    assert {book(owner, 0.1).state for _ in range(10)} == {"approved"}
    with pytest.raises(Conflict, match="already holds 1 in this period"):
        book(owner, 0.01)


def test_a_slice_goes_to_a_larger_gpu_if_a_limit_leaves_only_that_part(owner, lab):
    lab.gpus_per_person = 1
    lab.save()
    book(owner, 0.75, gpu_model="A100")
    made = book(owner, 1, gpu_slice_gib=10)
    assert (made.gpus, made.given_model) == (0.125, "A100")


def test_a_slice_is_booked_on_the_smallest_gpu_with_room(owner, lab):
    made = [book(owner, 1, gpu_slice_gib=10) for _ in range(2)]
    assert [(each.gpus, each.given_model) for each in made] == [(0.625, "T4"), (0.125, "A100")]
    found = reservations.find(owner, reservations.Search(gpus=1, hours=1, gpu_slice_gib=10))
    assert [offer.spec.gpus for offer in found.offers] == [0.625, 0.125]
    with pytest.raises(Invalid, match="known to have 100 GiB"):
        book(owner, 1, gpu_slice_gib=100)


def test_tasks_share_a_gpu_at_launch_and_are_told_their_part(owner, lab):
    tasks = [submit(owner, name, gpu_slice_gib=10) for name in "abc"]
    plan_queue()
    assert [each.refresh_from_db() or each.gpus for each in tasks] == [0.625, 0.125, 0.125]
    attempts, held_back = desired.attempts(Replica.objects.all(), "local")
    launch = attempts[-1].replicas[0].launch
    assert held_back == {}
    told = {name: value for name, value in launch.environment.items() if name.startswith("TIDE_GPU")}
    assert told == {"TIDE_GPUS": "1", "TIDE_GPU_SHARE": "0.125", "TIDE_GPU_MEMORY_MIB": "10240"}


def test_a_running_reservation_shrinks_to_a_part_that_still_holds_its_tasks(owner, lab):
    booked = running(owner, 1)
    for name in "abcde":
        submit(owner, name, gpus=0.2 if name < "c" else 0.7, reservation=booked.pk)
    plan_queue()
    assert (started(), set(reasons().values())) == ({"a", "b"}, {"reservation_full"})
    with pytest.raises(Conflict, match="Stop some first: b"):
        reservations.edit(owner, booked.pk, {"gpus": 0.25})
    reservations.edit(owner, booked.pk, {"gpus": 0.4, "end": at(13)})
    assert holds(booked)[-1] == ("lab-1", [0], at(8), at(13))
    assert book(owner, 0.6, 8, gpu_model="A100").state == "approved"
    assert consistency.ledger_faults() == []


def test_a_shared_boards_hours_and_power_are_divided_among_its_holders(owner, lab):
    small, large = running(owner, 0.2), running(owner, 0.6)
    looks = [intervals.Observation(at(8) + timedelta(minutes=n), [GpuReading(index=0)]) for n in (0, 1)]
    found = intervals.between(*looks, list(Allocation.objects.all()))
    shares = {each.holder.reservation: (each.gpus, each.power_share) for each in found}
    assert shares == {small.pk: (0.2, 0.25), large.pk: (0.6, 0.75)}


def test_the_api_keeps_whole_numbers_and_puts_the_exact_ones_beside_them(owner, lab):
    caller, terms = api(owner), {"pool": "lab", "end": at(12).isoformat(), "gpu_model": "A100"}
    made = caller.post("/api/v1/reservations", terms | {"gpus": 0.25}).json()
    assert [made[name] for name in ("gpus", "gpus_exact", "held_gpus", "held_gpus_exact")] == [1, 0.25] * 2
    free = caller.get("/api/v1/pools/lab").json()["now"]["gpus"]
    assert (free["reserved"], free["free"], free["free_exact"]) == (1, 1, 1.75)
    (row,) = caller.get(f"{ROOT}/bootstrap").json()["snapshot"]["reservations"]
    assert (row["gpu"], row["gpuExact"]) == (1, 0.25)
    offer = caller.get("/api/v1/find?gpus=0.5&hours=1").json()["offers"][0]["terms"]
    assert caller.post("/api/v1/reservations", offer).json()["gpus_exact"] == 0.5
    assert caller.post("/api/v1/reservations", offer | {"gpus": 0.1}).json()["gpus_exact"] == 0.1
    body = {"roles": [{"command": "true", "gpus": 0.125}], "reservation": made["id"]}
    task = caller.post("/api/v1/tasks", body).json()
    assert (task["gpus"], task["gpus_exact"], task["roles"][0]["gpus"]) == (1, 0.125, 1)


def test_every_page_and_list_shows_work_that_has_a_seventh_of_a_gpu(client, admin, owner, lab):
    booked = running(owner, 3 / 7)
    task = submit(owner, gpus=1 / 7, reservation=booked.pk)
    submit(owner, gpus=1 / 7, gpu_model="A100", deferrable=True)
    plan_queue()
    client.force_login(admin)
    own = [booked.get_absolute_url(), task.get_absolute_url(), lab.nodes.first().get_absolute_url()]
    for path in ["/", "/timeline/", "/tasks/", "/reservations/", "/pools/", "/pools/lab/", "/queue/", *own]:
        page = client.get(path, follow=True)
        assert page.status_code == 200, path
        assert not re.search(r"\.\d{8}", re.sub(r"<(?!title)[^>]*>", "", page.text)), path
    for path in ("tasks", "reservations", "allocations", "nodes", "scheduler", "scheduler/queues", "events"):
        assert api(admin).get(f"/api/v1/{path}").status_code == 200, path


@pytest.mark.parametrize(("text", "gpus"), [("2", 2), ("2.0", 2), ("0.25", 0.25), (".5", 0.5), ("1/4", 0.25)])
def test_tidectl_reads_a_part_of_a_gpu(text, gpus):
    assert values.gpus(text) == gpus


@pytest.mark.parametrize(("text", "gib"), [("10G", 10), ("10", 10), ("1.5gb", 1.5), ("512Mi", 0.5)])
def test_tidectl_reads_a_slice(text, gib):
    assert values.gibibytes(text) == gib


def test_a_slice_starts_on_a_larger_gpu_if_a_limit_leaves_only_that_part(owner, lab):
    Pool.objects.update(gpus_per_person=1)
    submit(owner, "first", gpus=0.7, gpu_model="A100")
    tasks = [submit(owner, name, gpu_slice_gib=10) for name in "abc"]
    plan_queue()
    assert (started(), reasons()) == ({"first", "a", "b"}, {"c": "personal_quota"})
    assert [each.refresh_from_db() or each.gpus for each in tasks[:2]] == [0.125, 0.125]


def test_a_quota_is_charged_the_part_that_a_slice_came_to(owner, lab):
    Group.objects.update(gpu_quota=1)
    for name in "abcde":
        submit(owner, name, gpu_slice_gib=10)
    plan_queue()
    assert (started(), reasons()) == (set("abcd"), {"e": "quota"})  # 0.625, and three times 0.125


def test_a_slice_is_refused_only_if_its_least_part_is_too_much(owner, lab):
    Group.objects.update(gpu_quota=1)
    assert submit(owner, replicas=4, gpu_slice_gib=10).gpus == 0.5
    with pytest.raises(Invalid, match=r"It needs 1\.125 GPUs"):
        submit(owner, "more", replicas=9, gpu_slice_gib=10)


def test_a_slice_for_a_coming_reservation_is_a_part_of_the_gpus_that_were_booked(owner, lab):
    build.node(lab, "half", 1, gpu_memory_gib=40)  # of the same model
    booked = book(owner, 1, gpu_slice_gib=50)
    assert submit(owner, gpu_slice_gib=40, reservation=booked.pk).gpus == 0.5


def test_a_slice_that_its_budget_keeps_to_a_busy_gpu_is_told_when_it_starts(owner, admin, lab):
    submit(admin, "first", gpus=1, gpu_model="A100")
    task = submit(owner, "slice", gpu_slice_gib=10, hours=4)
    Pool.objects.update(weekly_gpu_hours_per_person=1)
    plan_queue()
    task.refresh_from_db()
    assert (reasons(), task.estimated_start) == ({"slice": "personal_budget"}, at(9))


def test_lists_show_a_waiting_slices_part_as_the_most_that_it_could_be(owner, lab, client):
    submit(owner, gpu_slice_gib=10)
    client.force_login(owner)
    for page in ("/", "/tasks/", "/queue/"):
        assert "≤&nbsp;0.625" in client.get(page).text
    plan_queue()
    assert "≤" not in client.get("/tasks/").text


def test_a_group_that_has_all_it_asked_for_is_shown_as_due_just_that(owner, admin, lab, client):
    submit(owner, gpus=0.025)
    plan_queue()
    client.force_login(admin)
    for page in ("/queue/", "/scheduler/"):
        assert client.get(page).text.count('<td class="num">0.025<') == 2


def test_a_slice_without_room_waits_for_its_memory(owner, lab):
    submit(owner, "both", replicas=2)
    task = submit(owner, "slice", gpu_slice_gib=10, cpus=2, priority="low")
    plan_queue()
    task.refresh_from_db()
    assert "no room now for 10 GiB of a GPU and 2 CPUs" in task.reason


def test_a_class_gets_no_part_of_a_gpu_where_only_whole_ones_are_given(owner, project, lab):
    book(owner, 1)
    projects.change(project, by=owner, student_gpus=0.5)
    Pool.objects.update(gpu_sharing=False)
    with pytest.raises(Invalid, match="lab gives out only whole GPUs"):
        projects.change(project, by=owner, student_gpus=0.25)
    projects.change(project, by=owner, student_gpus=1)


def test_a_class_is_told_that_its_dates_await_approval(owner, stranger, project, lab, client):
    projects.change(project, by=owner, student_gpus=0.25)
    projects.add_member(project, stranger, by=owner, role="student")
    Pool.objects.update(auto_approve_gpus=0)

    def is_told(person):
        client.force_login(person)
        return "Its dates await approval" in client.get(project.get_absolute_url()).text

    assert (is_told(owner), is_told(stranger)) == (False, False)
    book(owner, 1)
    assert (is_told(owner), is_told(stranger)) == (True, True)


def test_a_students_open_page_gets_its_button_once_the_class_is_booked(owner, project, lab, client):
    student = build.user("student", trusted=True)
    projects.add_member(project, student, by=owner, role="student")
    client.force_login(student)
    page = project.get_absolute_url()
    assert f'hx-get="{page}"' in client.get(page).text
    running(owner, 1)
    assert "Open notebook" in client.get(page, headers={"HX-Request": "true"}).text


def test_parts_that_were_asked_for_outlive_the_switch(owner, admin, lab):
    booked = book(owner, 0.5, gpu_model="A100")
    submit(owner, "part", gpus=0.25)
    submit(owner, "slice", gpu_slice_gib=4)
    pools.save_pool(admin, lab, {"gpu_sharing": False})
    plan_queue()
    assert started() == {"part", "slice"}
    assert submit(owner, "inside", gpus=0.25, reservation=booked.pk).gpus == 0.25


def test_a_part_is_shown_in_five_decimals_that_come_back_as_the_same_part():
    field = GpusInput()
    for gpus in map(from_parts, [*range(420, WHOLE, 37), 6000, 12_180, 14_000, WHOLE - 1, 3 * WHOLE]):
        typed = values.gpus_as_typed(gpus)
        assert (len(typed) <= 7, exact(values.gpus(typed))) == (True, gpus)
        assert str(field.prepare_value(gpus)) == str(field.prepare_value(str(gpus))) == typed


def test_a_third_for_each_student_is_shown_briefly_and_saved_as_it_was(owner, project, client):
    projects.change(project, by=owner, student_gpus=1 / 3)
    client.force_login(owner)
    form = f"{project.get_absolute_url()}edit/"
    assert 'value="0.33333"' in client.get(form).text
    client.post(form, {"name": "renamed", "student_gpus": "0.33333"})
    project.refresh_from_db()
    assert (project.name, project.student_gpus) == ("renamed", 1 / 3)


def test_tidectl_rounds_a_part_that_it_only_shows():
    assert show._amounts({"gpus": 1, "gpus_exact": 3 / 7, "cpus": 0, "memory_gib": 0}) == "0.429 GPU"


def test_the_power_of_a_part_is_what_that_part_drew(owner, lab, client):
    task = submit(owner, gpus=0.25)
    plan_queue()
    MeasuredUse.objects.create(task=task, day_end=at(23), metered_gpu_hours=0.25, board_kwh=0.02)
    client.force_login(owner)
    assert '20 W<span class="sub">for its 0.25 GPUs' in client.get(task.get_absolute_url()).text


def test_a_slice_from_a_form_opened_before_the_switch_does_not_become_a_whole_gpu(owner, lab, client):
    Pool.objects.update(gpu_sharing=False)
    client.force_login(owner)
    typed = {"pool": "lab", "project": "vision", "gpus": 1, "gpu_slice_gib": 4}
    period = {"start": at(10).isoformat(), "end": at(12).isoformat()}
    for path in ("/tasks/new/shell/", "/reservations/new/"):
        assert "no longer offered" in client.post(path, typed | period).text
    assert (lab.reservations.count(), lab.tasks.count()) == (0, 0)


def test_emptying_the_students_share_lifts_it(owner, project, client):
    projects.change(project, by=owner, student_gpus=0.5)
    client.force_login(owner)
    client.post(f"{project.get_absolute_url()}edit/", {"name": "vision", "student_gpus": ""})
    project.refresh_from_db()
    assert project.student_gpus == 0
