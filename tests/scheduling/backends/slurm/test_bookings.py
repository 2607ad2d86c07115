"""Bookings and other people's work. What a real Slurm does with the changes is in tests/slurm."""

import pytest

from hardware.models import Node, Site
from scheduling.errors import Conflict
from scheduling.models import Event, OutsideJob
from scheduling.services import nodes, reservations
from scheduling.services.admin import pools, slurm_setup
from scheduling.services.carbon import outside_jobs
from scheduling.services.sync import delegation
from tests.support import booking, carbon
from tests.support.api import api
from tests.support.booking import holds, states
from tests.support.build import at
from tests.support.slurm_looks import Cluster, seconds


@pytest.fixture
def book(cluster, owner, admin):
    return lambda start, end, gpus=1, **fields: booking.book(
        owner, admin, gpus, start, end, pool="gpu", **fields
    )


def kinds(reservation):
    return list(reservation.events.order_by("id").values_list("kind", flat=True))


def test_a_booking_takes_whole_nodes_for_its_linked_members(cluster, book, teammate):
    made = book(at(10), at(12))

    assert not cluster.look(2)["changes"]
    assert holds(made) == [("gpu1", [0, 1], at(10), at(12))]
    assert cluster.held(made) == {
        "StartTime": seconds(at(10)),
        "EndTime": seconds(at(12)),
        "Nodes": "gpu1",
        "Users": "owner",
    }


def test_reservations_that_are_not_ours_are_left_alone_and_block_bookings(cluster, book):
    times = {"StartTime": seconds(at(9)), "EndTime": seconds(at(11)), "Flags": "DAILY"}
    cluster.reservations["tide-else-1"] = times | {"Nodes": "gpu[1-2]"}

    assert not cluster.look()["changes"]
    with pytest.raises(Conflict, match="Slurm reservation tide-else-1"):
        book(at(10, day=2), at(12, day=2))


def test_a_refused_booking_moves_away_from_a_job_and_is_in_conflict_without_room(cluster, book):
    first, second = book(at(10), at(12)), book(at(13), at(14), gpus=4, node_count=2)
    cluster.add_job("gpu1", at(20))
    cluster.refuses = lambda change: "gpu1" in change["fields"].get("Nodes", "") and "nodes are busy"

    cluster.look(3)

    assert cluster.held(first)["Nodes"] == "gpu2"
    assert states(first, second) == ["approved", "conflict"]
    assert not second.allocations.exists()


def test_a_refusal_that_nothing_explains_is_told_and_then_flags_the_booking(cluster, book):
    made = book(at(10), at(12))
    cluster.refuses = lambda change: "Access/permission denied"

    cluster.look(2)
    assert (kinds(made)[-1], states(made)) == ("reservation.not_held", ["approved"])
    cluster.look()
    assert states(made) == ["conflict"]


def test_an_extension_that_slurm_refuses_is_taken_back(cluster, book, admin):
    made = book(at(8), at(10))
    reservations.act(admin, made.pk, reservations.Action.START)
    cluster.look(2)
    response = api(admin).post(f"/api/v1/reservations/{made.pk}/adjust-and-approve", {"end": at(12)})
    assert response.status_code == 200
    cluster.refuses = lambda change: "Requested reservation overlaps with another reservation"

    cluster.look(3)

    assert holds(made) == [("gpu1", [0, 1], at(8), at(10))]
    assert kinds(made)[-1] == "reservation.not_held"


def test_bookings_that_swap_nodes_step_aside_first(cluster, book):
    first, second = book(at(10), at(12)), book(at(10), at(12))
    cluster.look()
    cluster.held(first)["Nodes"], cluster.held(second)["Nodes"] = "gpu2", "gpu1"

    changes = cluster.look()["changes"]

    assert ["Nodes" in each["fields"] for each in changes] == [False, False, True, True]
    assert not cluster.look()["changes"]


def test_a_booking_that_a_silent_agent_has_not_heard_of_says_so(cluster, book, clock):
    known = book(at(10), at(12))
    clock.move_to(at(8, 1))
    cluster.look(2)
    clock.move_to(at(8, 2))
    unheard = book(at(13), at(14))
    clock.move_to(at(8, 10))

    delegation.notice_outages()

    assert ["reservation.not_held" in kinds(each) for each in (known, unheard)] == [False, True]
    assert cluster.row.health == "unreachable"
    cluster.look(2)
    assert (kinds(unheard)[-1], cluster.row.health) == ("reservation.held", "reachable")


def test_an_agent_that_calls_but_gets_no_look_through_is_silent(cluster, book, clock):
    made = book(at(10), at(12))
    clock.move_to(at(8, 10))
    delegation.exchange(cluster.row, delegation.Report())

    delegation.notice_outages()

    assert (kinds(made)[-1], cluster.row.health) == ("reservation.not_held", "unreachable")


def test_a_change_that_the_agent_took_but_never_made_is_told(cluster, book, clock, admin):
    made = book(at(10), at(12))
    cluster.look(2)
    api(admin).post(f"/api/v1/reservations/{made.pk}/adjust-and-approve", {"end": at(13)})
    clock.move_to(at(8, 1))
    assert delegation.exchange(cluster.row, delegation.Report(cluster.printed())).orders["changes"]
    clock.move_to(at(8, 10))

    delegation.notice_outages()

    assert kinds(made)[-1] == "reservation.not_held"


def test_disconnecting_is_told_and_connecting_again_takes_back_our_reservations(cluster, book, admin):
    made = book(at(10), at(12))
    cluster.look(2)

    slurm_setup.disconnect(admin, cluster.row)
    assert kinds(made)[-1] == "reservation.not_held"

    again = Cluster()
    again.reservations = cluster.reservations
    assert not again.look()["changes"]
    assert (states(made), len(again.reservations)) == (["approved"], 1)


def test_the_site_of_a_cluster_that_has_yet_to_report_is_not_deleted(admin):
    waiting, _ = slurm_setup.issue_token(admin, "new", "Annex")
    with pytest.raises(Conflict, match="has pools, clusters"):
        pools.delete_site(admin, waiting.site)


def test_a_nodes_next_free_slot_follows_its_jobs_and_others_reservations(cluster):
    cluster.add_job("gpu1", at(11), gpus=0)
    cluster.reservations["theirs"] = {
        "StartTime": seconds(at(15)),
        "EndTime": seconds(at(16)),
        "Nodes": "gpu1",
    }
    cluster.look()

    assert nodes.next_free_slot(Node.objects.get(name="gpu1"), 2) == (at(11), at(15))


@pytest.mark.parametrize("damage", [{"nodes": ""}, {"jobs": "1\tada"}, {"reservations": "ReservationName=x"}])
def test_a_look_that_cannot_be_read_changes_nothing(cluster, damage):
    with pytest.raises(Conflict, match="cannot be read"):
        delegation.exchange(cluster.row, delegation.Report(cluster.printed() | damage))

    assert Node.objects.filter(state="in_service").count() == 2
    assert Event.objects.filter(kind="cluster.unreachable").count() == 1


def test_nodes_follow_their_state_and_their_partition(cluster, clock):
    cluster.nodes["gpu1"]["State"] = "IDLE+DRAIN"
    cluster.nodes["gpu2"]["Partitions"] = "long"

    for minute in (1, 5):
        clock.move_to(at(8, minute))
        cluster.look()

    found = [(each.pool_id, each.state == "in_service") for each in Node.objects.order_by("name")]
    assert found == [("gpu", False), ("long", True)]


def test_a_job_is_on_the_timeline_and_is_priced_once_when_it_has_ended(cluster, clock, client, admin):
    carbon.give_hours(Site.objects.get(), at(7), [100] * 5)
    job = cluster.add_job("gpu[1-2]", at(20))
    cluster.look()
    client.force_login(admin)
    assert "Slurm job 1" in client.get("/timeline/?pool=gpu").text

    clock.move_to(at(10))
    cluster.end(job)
    cluster.look(2)
    outside_jobs.price()

    rows = OutsideJob.objects.all()
    assert [(each.gpus, each.start, each.end) for each in rows] == [(1, at(8), at(10))] * 2
    assert all(each.grams == pytest.approx(100 * each.energy_kwh) and each.grams for each in rows)
    assert "Slurm job 1" in client.get("/timeline/?pool=gpu").text
    total = api(admin).get("/api/v1/reports/usage").json()["total"]
    assert total["energy_kwh"] == pytest.approx(sum(each.energy_kwh for each in rows), abs=0.01), total
