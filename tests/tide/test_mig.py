"""MIG slices, from an inventory to the ledger, the launch and the pages."""

import re
from fractions import Fraction

import pytest

from hardware import mig
from hardware.errors import BadFile
from hardware.grid import store
from hardware.importers import formats, this_machine
from hardware.models import Gpu, Node
from scheduling.core import capacity, consistency
from scheduling.errors import Conflict, Invalid
from scheduling.models import Event, Group, Replica, Reservation
from scheduling.services import nodes, reservations
from scheduling.services.nodes.merge import add_discovered
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.reservations import timekeeping
from scheduling.services.sync import desired
from tests.support import build
from tests.support.booking import ask, states
from tests.support.build import at
from tests.support.mig import PROFILES, described, divide, listing, xml
from tests.support.queueing import started, submit
from tide.agent.gpus import Monitor

SEVEN, MIXED = "1g.10gb " * 7, "3g.40gb 2g.20gb 1g.10gb 1g.10gb"


@pytest.fixture
def lab(clock, owner):
    """It does not allow parts of a GPU, which slices do not need."""
    return build.pool("lab", nodes=[], backend="local", auto_approve_gpus=8)


def book(owner, profile, start=10, end=12, **fields):
    return ask(owner, 1, at(start), at(end), pool="lab", mig_profile=profile, **fields)


def devices(work):
    indices = [index for row in work.allocations.all() for index in row.gpu_indices]
    return [gpu.uuid for gpu in Gpu.objects.filter(index__in=indices)]


@pytest.mark.parametrize("profile", PROFILES)
def test_a_profile_is_told_from_its_memory_and_engines(profile):
    (gpu,) = described(xml(profile)).gpus
    assert (gpu.model, gpu.uuid) == (f"A100 (MIG {profile})", "MIG-GPU-0/0/0")


def test_the_drivers_own_list_names_the_profiles():
    listed = "\nGPU 0: A100 (UUID: GPU-0)\n  MIG 1g.10gb+me  Device  1: (UUID: MIG-7)\n"
    profiles = [mig.profile_of(gpu.model) for gpu in described(xml("2g.20gb 1g.10gb") + listed).gpus]
    assert profiles == ["2g.20gb", "1g.10gb+me"]


def test_a_slice_is_handed_out_by_its_own_uuid_for_as_long_as_it_lasts(client, owner, lab):
    add_discovered(lab.pk, [described(xml("3g.40gb 2g.20gb") + listing("3g.40gb 2g.20gb"))])
    divide(lab, "3g.40gb 1g.10gb")  # without the list
    for profile in ("3g.40gb", "1g.10gb"):
        submit(owner, profile[:2], mig_profile=profile)
    plan_queue()
    launches = [each.replicas[0].launch for each in desired.attempts(Replica.objects.all(), "local")[0]]
    assert sorted(name for each in launches for name in each.devices) == ["MIG-GPU-0/1/0", "MIG-own-0-0"]
    client.force_login(owner)
    assert client.get(Node.objects.get().get_absolute_url()).text.count("MIG-own-0-0") == 1


def test_compute_instances_divide_their_gpu_instance():
    text = xml("2g.20gb 2g.20gb").replace(">28<", ">14<")
    text = text.replace(
        "1</gpu_instance_id>\n<compute_instance_id>0", "0</gpu_instance_id><compute_instance_id>1"
    )
    assert [mig.part_of(gpu.model) for gpu in described(text).gpus] == [Fraction(1, 7)] * 2
    assert mig.part_of("NVIDIA A30 (MIG 2g.12gb)") == Fraction(1, 2)


def test_slices_beyond_a_nodes_limit_are_left_out_with_a_note():
    node = described(xml(*[SEVEN] * 10))
    assert (len(node.gpus), node.notes[0][:26]) == (63, "7 MIG slices were left out")


def test_fifty_six_slices_count_as_eight_gpus(owner, lab):
    assert divide(lab, *[SEVEN] * 8).gpus == 8
    book(owner, "1g.10gb", 8)
    node, gpus = nodes.every_node().get(), capacity.by_pool(at(9))[lab.pk].gpus
    assert (node.gpus.count(), node.gpu_count, node.free_gpus) == (56, 8, 55 / 7)
    assert (gpus.total, gpus.reserved, gpus.free, capacity.gpus_in_service()) == (8, 1 / 7, 55 / 7, 8)
    table = store.power_table()
    assert table.rating(node.gpus.first().model) == table.rating("A100")


def test_each_slice_is_booked_once_and_by_its_profile(owner, lab):
    divide(lab, MIXED, "")
    made = [book(owner, "1g.10gb") for _ in range(3)] + [book(owner, "", gpu_model="a100 3G.40gb")]
    assert states(*made) == ["approved", "approved", "conflict", "approved"]
    assert [devices(each) for each in made] == [["MIG-GPU-0/2/0"], ["MIG-GPU-0/3/0"], [], ["MIG-GPU-0/0/0"]]
    assert [each.gpus for each in made] == [1 / 7, 1 / 7, 1 / 7, 3 / 7]
    assert devices(book(owner, "", gpu_model="A100")) == ["GPU-1"]
    (offer,) = reservations.find(owner, reservations.Search(gpus=1, hours=3, mig_profile="3g.40gb")).offers
    assert (offer.spec.start, offer.spec.gpus) == (at(12), 3 / 7)


def test_a_slice_is_not_extended_into_its_next_booking(owner, lab):
    divide(lab, "3g.40gb")
    first, _ = book(owner, "3g.40gb", 8, 10), book(owner, "3g.40gb", 10, 12)
    timekeeping.start_reservations()
    with pytest.raises(Conflict):
        reservations.edit(owner, first.pk, {"end": at(11)})


def test_refusals_name_the_profiles_that_there_are(owner, lab):
    divide(lab, "3g.40gb 2g.20gb")
    for attempt, why in (
        (lambda: book(owner, "1g.5gb"), "There are slices of 2g.20gb, 3g.40gb"),
        (lambda: submit(owner, mig_profile="1g.5gb"), "There are slices of 2g.20gb, 3g.40gb"),
        (lambda: book(owner, ""), "divided into MIG slices"),
        (lambda: submit(owner), "divided into MIG slices"),
        (lambda: submit(owner, gpus=2, mig_profile="2g.20gb"), "more replicas"),
    ):
        with pytest.raises(Invalid, match=why):
            attempt()


def test_a_quota_counts_a_slice_as_its_part(owner, lab):
    divide(lab, SEVEN, SEVEN)
    Group.objects.update(gpu_quota=1)
    assert {book(owner, "1g.10gb").state for _ in range(7)} == {"approved"}
    with pytest.raises(Conflict, match="already holds 1"):
        book(owner, "1g.10gb")


@pytest.mark.parametrize("plant", [{"gpus": 2 / 7}, {"gpu_mask": 2}], ids=["too much", "twice"])
def test_the_checker_finds_an_excess_on_a_slice(owner, lab, plant):
    divide(lab, SEVEN)
    first, _ = book(owner, "1g.10gb"), book(owner, "1g.10gb")
    assert consistency.ledger_faults() == []
    first.allocations.update(**plant)
    assert "overcommits MIG slice" in consistency.ledger_faults()[0]


def test_tasks_get_a_slice_each_by_its_uuid(owner, lab):
    divide(lab, MIXED)
    booked = book(owner, "3g.40gb", 8)
    timekeeping.start_reservations()
    submit(owner, "inside", reservation=booked.pk)
    for name in "abc":
        submit(owner, name, mig_profile="1g.10gb")
    plan_queue()
    assert started() == {"inside", "a", "b"}
    launches = [each.replicas[0].launch for each in desired.attempts(Replica.objects.all(), "local")[0]]
    told = {(*each.devices, each.environment["TIDE_GPU_MEMORY_MIB"]) for each in launches}
    assert told == {("MIG-GPU-0/0/0", "40192"), ("MIG-GPU-0/2/0", "9728"), ("MIG-GPU-0/3/0", "9728")}
    assert not any("TIDE_GPU_SHARE" in each.environment for each in launches)


def test_a_repartition_affects_only_the_work_on_what_changed(owner, lab):
    divide(lab, "4g.40gb 3g.40gb", "2g.20gb 1g.20gb", "")
    lost, kept, whole = book(owner, "4g.40gb", 8), book(owner, "1g.20gb", 8), book(owner, "", 8)
    later, task = book(owner, "3g.40gb"), submit(owner, mig_profile="3g.40gb")
    timekeeping.start_reservations()
    plan_queue()
    divide(lab, SEVEN, "2g.20gb 1g.20gb", "7g.80gb")
    assert states(lost, kept, whole, later) == ["ended", "running", "ended", "conflict"]
    assert devices(kept) == ["MIG-GPU-1/1/0"]
    told = Event.objects.filter(kind__endswith="lost_node").values_list("reservation", "task")
    assert set(told) == {(lost.pk, None), (whole.pk, None), (None, task.pk)}
    assert consistency.ledger_faults() == []
    divide(lab, "", "2g.20gb 1g.20gb", "")
    assert (Gpu.objects.count(), states(kept), consistency.ledger_faults()) == (4, ["running"], [])


def test_pages_show_slices_under_their_boards(client, owner, lab):
    divide(lab, "4g.40gb 3g.40gb", "")
    book(owner, "3g.40gb", 8)
    client.force_login(owner)
    page = client.get(Node.objects.get().get_absolute_url()).text
    assert "2 × A100 (MIG: 1 × 4g.40gb, 1 × 3g.40gb)" in page
    assert "1.571 of 2 free now" in page
    assert client.get(re.search(r'href="([^"]+)"[^\n]*Find 4g.40gb', page)[1]).context["found"].offers
    assert re.search(r"GPU-0.*4g\.40gb.*3g\.40gb.*GPU-1", page, re.DOTALL)
    assert ">2 × A100</text>" in client.get("/timeline/").text


def test_a_machine_and_its_agent_ask_the_driver_for_its_list(tmp_path, monkeypatch):
    (tmp_path / "-q").write_text(xml(MIXED))
    (tmp_path / "-L").write_text(listing(MIXED))
    (tmp_path / "nvidia-smi").write_text(f'#!/bin/sh\ncat "{tmp_path}/$1"\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (monitor := Monitor(lambda: None)).read()
    for found in (this_machine.describe("dgx"), described(monitor.latest.xml)):
        assert list(found.details[mig.LISTED_UUIDS].values()) == [f"MIG-own-0-{at}" for at in range(4)]


def import_file(pool, name, data):
    return add_discovered(pool.pk, formats.read_files([(name, data)]).nodes)


def test_slices_survive_an_export_and_a_source_that_does_not_list_them(lab):
    divide(lab, MIXED, "")
    before = list(Gpu.objects.values("index", "model", "uuid", "board", "parts"))
    exported = "".join(nodes.export_nodes(Node.objects.all())).encode()
    import_file(
        lab, "dgx.csv", b"name, mig.mode.current, memory.total [MiB]\n" + b"A100, Enabled, 81920\n" * 2
    )
    assert list(Gpu.objects.values(*before[0])) == before
    Node.objects.all().delete()
    import_file(lab, "nodes.csv", exported)
    assert list(Gpu.objects.values(*before[0])) == before


@pytest.mark.parametrize("other", ["A100,GPU-0", "A100 (MIG 4g.40gb),MIG-GPU-0/1/0"], ids=["board", "slice"])
def test_a_table_cannot_list_more_of_a_board_than_there_is(lab, other):
    table = f"name,gpu_model,gpu_uuid\ndgx,A100 (MIG 4g.40gb),MIG-GPU-0/0/0\ndgx,{other}\n"
    with pytest.raises(BadFile, match="GPU-0 adds up to more than one GPU"):
        import_file(lab, "nodes.csv", table.encode())


def test_inferred_profiles_never_add_up_to_more_than_their_board():
    text = xml("1g.20gb " * 4).replace("<copy_engine_count>1<", "<copy_engine_count>2<")
    assert [mig.profile_of(gpu.model) for gpu in described(text).gpus] == ["1g.20gb"] * 4


def test_the_real_captures_import_and_are_booked(owner, lab, shared):
    for pattern in ("a100-sxm4-v12.xml", "*h200-mig*.csv"):
        (path,) = (shared / "data/inventory/nvidia-smi").glob(pattern)
        import_file(lab, path.name, path.read_bytes())
    assert states(*(book(owner, "1g.20gb") for _ in range(5))) == ["approved"] * 4 + ["conflict"]
    assert book(owner, "").given_model == "NVIDIA H200"  # a CSV lists no slices
    assert devices(Reservation.objects.earliest("pk"))[0].endswith("1e69664bb298/3/0")
