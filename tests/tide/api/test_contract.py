import pytest

from hardware.models import Policy, Pool
from scheduling.models import Reservation
from scheduling.services import tick
from scheduling.services.reservations import Action, act
from tests.support import build
from tests.support.api import api, problem
from tests.support.booking import ask, book
from tests.support.build import at
from tests.support.contract import MINIMAL, ROOT, form

pytestmark = pytest.mark.usefixtures("clock", "pool")


def snapshot(user):
    return api(user).get(f"{ROOT}/bootstrap").json()["snapshot"]


def bars(user):
    rows = snapshot(user)["scheduleReservations"]
    return sorted((int(r["reservationId"]), r["statusKey"], r["gpuStart"], r["gpuCount"]) for r in rows)


def test_a_request_is_made_and_approved(owner, approver):
    made = api(owner).post(f"{ROOT}/reservations", form()).json()
    reply = api(approver).post(
        f"{ROOT}/reservations/{made['reservationId']}/lifecycle", {"action": "approve"}
    )
    assert made["snapshot"]["reservations"][0]["status"] == "pending"
    assert reply.json()["snapshot"]["reservations"] == [
        {
            "id": made["reservationId"],
            "project": "vision",
            "applicant": "the applicant",
            "pool": "main",
            "gpu": 2,
            "start": "2030-01-07T10:00:00+00:00",
            "end": "2030-01-07T12:00:00+00:00",
            "status": "approved",
            "fulfillment": "approved",
        }
    ]
    stored = Reservation.objects.get()
    assert (stored.owner, stored.task_type, stored.cpus, stored.memory_gib) == (owner, "training", 8, 32)


def test_times_are_read_and_written_in_the_callers_zone(owner, stranger):
    owner.time_zone = "Asia/Shanghai"
    owner.save()
    reply = api(owner).post(
        f"{ROOT}/reservations", form(startAt="2030-01-07T18:00", endAt="2030-01-07T20:00")
    )
    assert reply.json()["snapshot"]["reservations"][0]["start"] == "2030-01-07T18:00:00+08:00"
    assert snapshot(stranger)["reservations"][0]["start"] == "2030-01-07T10:00:00+00:00"


def test_a_time_that_the_clocks_skip_is_refused(owner):
    owner.time_zone = "Europe/Berlin"
    owner.save()
    reply = api(owner).post(
        f"{ROOT}/reservations", form(startAt="2030-03-31T02:30", endAt="2030-03-31T06:00")
    )
    assert "does not exist" in problem(reply, 400)["errors"]["startAt"][0]


def test_what_could_never_fit_is_refused_on_the_contracts_own_field(owner):
    assert (
        "at most 8"
        in problem(api(owner).post(f"{ROOT}/reservations", form(gpuCount=9)), 400)["errors"]["gpuCount"][0]
    )


def test_the_schedule_has_a_row_for_each_contiguous_run(owner, admin, pool):
    first_by_name = build.node(pool, "a", 4)
    hole, keeper = (book(owner, admin, 1, at(8), at(12), named_nodes=[first_by_name.pk]) for _ in range(2))
    tick.tick()
    act(admin, hole.pk, Action.END)
    split = book(owner, admin, 6, at(10), at(12), node_count=2)
    assert [bar for bar in bars(owner) if bar[0] != hole.pk] == [
        (keeper.pk, "running", 1, 1),
        (split.pk, "approved", 0, 1),
        (split.pk, "approved", 2, 5),
    ]


def test_parts_of_a_gpu_are_rounded_up_and_given_exactly(owner, admin, pool):
    Pool.objects.update(gpu_sharing=True)
    parts = [book(owner, admin, gpus, at(8), at(12)) for gpus in (0.25, 0.5)]
    tick.tick()
    assert bars(owner) == [(each.pk, "running", 0, 1) for each in parts]
    found = snapshot(owner)
    for rows, name, exact in (
        ("reservations", "gpu", {0.25, 0.5}),
        ("scheduleReservations", "gpuCount", {0.25, 0.5}),
        ("pools", "reservedToday", {0.75}),
    ):
        assert {row[f"{name}Exact"] for row in found[rows]} == exact
        assert {repr(row[name]) for row in found[rows]} == {"1"}


def test_undecided_requests_are_drawn_and_refused_ones_are_not(owner, admin):
    held, pending = book(owner, admin, 4, at(10), at(12)), ask(owner, 2, at(10), at(12))
    conflict, rejected = ask(owner, 8, at(10), at(12)), ask(owner, 1, at(10), at(12))
    act(admin, rejected.pk, Action.REJECT)
    assert bars(owner) == [
        (held.pk, "approved", 0, 4),
        (pending.pk, "pending", 4, 2),
        (conflict.pk, "conflict", 0, 8),
    ]
    assert [r["status"] for r in snapshot(owner)["reservations"]] == [
        "rejected",
        "pending",
        "pending",
        "approved",
    ]


def test_a_pool_counts_use_now_and_the_peak_reserved_today(owner, admin, pool):
    Policy.objects.create(pool=pool, name="lab", label="team=lab", taint="lab=only")
    book(owner, admin, 2, at(8), at(11))
    book(owner, admin, 3, at(10), at(12))
    book(owner, admin, 4, at(12), at(14))
    book(owner, admin, 8, at(0, day=1), at(4, day=1))
    tick.tick()
    seen = snapshot(owner)
    assert seen["pools"] == [
        {"id": "main", "name": "main", "type": "", "status": "active", "taint": "lab=only:NoSchedule"}
        | {"nodes": 1, "totalGpu": 8, "usedGpu": 2, "reservedToday": 5, "cpu": 64, "memory": 512}
    ]
    assert seen["nodes"] == [
        {"id": str(pool.nodes.get().pk), "name": "main-1", "pool": "main", "gpuModel": "A100", "totalGpu": 8}
        | {"usedGpu": 2, "runningTasks": 0, "labels": "team=lab", "taints": "lab=only:NoSchedule"}
    ]


def test_what_ended_is_shown_for_seven_days(owner, admin, clock):
    act(admin, ask(owner, 1, at(10), at(12)).pk, Action.REJECT)
    clock.move_to(at(7, day=7))
    assert len(snapshot(owner)["reservations"]) == 1
    clock.move_to(at(9, day=7))
    assert snapshot(owner)["reservations"] == []


def test_the_snapshot_can_be_left_out_and_is_a_304_until_something_changes(owner):
    client = api(owner)
    unchanged = {"If-None-Match": client.get(f"{ROOT}/bootstrap")["ETag"]}
    assert client.get(f"{ROOT}/bootstrap", headers=unchanged).status_code == 304
    assert list(client.post(f"{ROOT}/reservations", form(), headers=MINIMAL).json()) == ["reservationId"]
    assert client.get(f"{ROOT}/bootstrap", headers=unchanged).status_code == 200


def test_a_request_that_is_redrawn_after_a_change_ends_the_304(owner, admin):
    held, waiting = book(owner, admin, 4, at(10), at(12)), ask(owner, 2, at(10), at(12))
    act(owner, held.pk, Action.CANCEL)
    unchanged = {"If-None-Match": api(owner).get(f"{ROOT}/bootstrap")["ETag"]}
    tick.tick()
    assert bars(owner) == [(waiting.pk, "pending", 0, 2)]
    assert api(owner).get(f"{ROOT}/bootstrap", headers=unchanged).status_code == 200


def test_an_idempotency_key_makes_one_and_is_its_senders_alone(owner, teammate):
    def send(user, **changes):
        return api(user).post(f"{ROOT}/reservations", form(**changes), headers={"Idempotency-Key": "k"})

    assert send(owner).json()["reservationId"] == send(owner).json()["reservationId"]
    assert "different request" in problem(send(owner, gpuCount=3), 409)["detail"]
    assert send(teammate).status_code == 200
    assert Reservation.objects.count() == 2


def test_cancelling_then_approving_from_a_stale_page_is_refused(owner, admin):
    reservation = act(owner, ask(owner, 1, at(10), at(12)).pk, Action.CANCEL)
    reply = api(admin).post(f"{ROOT}/reservations/{reservation.pk}/lifecycle", {"action": "approve"})
    assert "cancelled" in problem(reply, 409)["detail"]
    assert not reservation.allocations.exists()


def test_migration_names_the_promise_in_its_way_and_works_once_that_has_gone(owner, admin, pool):
    build.pool("推理池")
    build.pool("far", site="elsewhere")
    tomorrow = book(owner, admin, 1, at(10, day=1), at(12, day=1))

    def migrate(target):
        return api(admin).post(f"{ROOT}/nodes/{tomorrow_node}/migrate", {"targetPool": target})

    tomorrow_node = pool.nodes.get().pk
    assert f"reservation {tomorrow.pk}" in problem(migrate("推理池"), 409)["detail"].lower()
    act(owner, tomorrow.pk, Action.CANCEL)
    assert "elsewhere" in problem(migrate("far"), 409)["detail"]
    assert list(problem(migrate("nowhere"), 400)["errors"]) == ["targetPool"]
    assert migrate("推理池").json()["snapshot"]["nodes"][0]["pool"] == "推理池"
