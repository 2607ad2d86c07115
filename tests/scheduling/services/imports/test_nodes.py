import json

import pytest

from hardware.importers.formats import read_files, read_paths
from hardware.models import Gpu, Node, Pool
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Event, Project
from scheduling.services import nodes
from scheduling.services.imports.nodes import Destination, import_nodes
from scheduling.services.nodes import Handling, stored_nodes
from scheduling.services.nodes.merge import Outcome, write
from tests.support import build
from tests.support.booking import book, states
from tests.support.build import at

pytestmark = pytest.mark.django_db

HEADER = "name,gpu_model,gpus,cpus,memory_gb\n"


def load(files, pool="main", site="", by=None, **options):
    files = {"nodes.csv": HEADER + files} if isinstance(files, str) else files
    inventory = read_files((name, text.encode()) for name, text in files.items())
    return import_nodes(by, inventory.nodes, Destination(pool, site), **options)


def worker(name, ip, gpus=2):
    boards = [{"index": i, "name": "T4", "uuid": "same", "memory": {"total": 2**34}} for i in range(gpus)]
    status = {"memory": {"total": 2**36}, "gpu_devices": boards}
    reserved = {"ram": 2**31, "vram": 2**30}
    return json.dumps({"id": 1, "name": name, "ip": ip, "system_reserved": reserved, "status": status})


def catalogue():
    return {node.name: node.gpus.count() for node in Node.objects.all()}


def exported():
    return "".join(nodes.export_nodes(Node.objects.all()))


def test_an_import_creates_its_pool_and_site():
    assert str(load("a,A100,8,64,512\nb,,0,,", "训练")) == (
        "2 nodes, 8 GPUs: 2 added, 0 changed, 0 unchanged, 0 skipped."
    )
    assert Pool.objects.get(pk="训练").site.name == "default"
    assert list(Node.objects.values_list("cpus", "memory_gib")) == [(64, 512), (None, None)]


def test_repeating_an_import_changes_nothing():
    load("a,A100,8,64,512")
    before = Event.objects.count()
    assert len(load("a,A100,8,64,512").having(Outcome.UNCHANGED)) == 1
    assert Event.objects.count() == before


def test_a_preview_says_what_would_happen_and_keeps_none_of_it():
    load("a,A100,8,64,512")
    changed, added = load("a,A100,4,32,512\nb,T4,1,8,16", preview=True).entries
    assert changed.differences == ["CPU threads from 64 to 32", "GPUs from 8 × A100 to 4 × A100"]
    assert (added.outcome, catalogue()) == (Outcome.ADDED, {"a": 8})


def test_an_import_leaves_alone_what_its_source_does_not_know(admin):
    load("a,A100,8,64,512")
    node = Node.objects.get()
    nodes.edit_node(admin, node, {"reservable": False})
    nodes.take_gpu_out_of_service(admin, node, 3)
    load({"more.csv": "name,cpus\na,128"})
    node.refresh_from_db()
    assert (node.cpus, node.memory_gib, node.reservable) == (128, 512, False)
    assert node.gpus.filter(in_service=True).count() == 7


def test_repeated_ids_merge_and_drop_nothing():
    load({"a.json": worker("a", "192.0.2.1"), "b.json": worker("b", "192.0.2.2")})
    assert catalogue() == {"a": 2, "b": 2}


def test_namesakes_both_arrive_with_a_stable_suffix_and_a_warning():
    files = {"b.json": worker("twin", "192.0.2.2", gpus=1), "a.json": worker("twin", "192.0.2.1")}
    second, first = load(files).entries
    assert (first.name, first.warnings) == ("twin", [])
    assert second.warnings == [f"Another node is called twin, so this is {second.name}."]
    for again in (dict(reversed(files.items())), {"b.json": files["b.json"]}):
        assert {entry.outcome for entry in load(again).entries} == {Outcome.UNCHANGED}
    assert catalogue() == {"twin": 2, second.name: 1}


def test_a_namesake_in_another_pool_is_never_overwritten():
    load("a,A100,8,64,512")
    assert load("a,A100,8,64,512", "other").entries[0].outcome is Outcome.SKIPPED
    assert load("a,T4,1,8,16", "other").entries[0].outcome is Outcome.ADDED
    assert load("a,A100,8,64,512", "far", site="north").entries[0].outcome is Outcome.ADDED
    assert sorted(catalogue().values()) == [1, 8, 8]


def test_migrated_nodes_stay_where_they_are_and_retired_ones_stay_retired(admin):
    load("a,A100,8,64,512\nb,A100,8,64,512")
    a, b = Node.objects.all()
    nodes.migrate(admin, a, build.pool("other"))
    nodes.retire(admin, b)
    assert [e.outcome for e in load("a,A100,8,96,512\nb,A100,8,64,512").entries] == ["changed", "skipped"]
    assert Node.objects.get(name="a").pool_id == "other"


def test_options_ignore_the_reserve_and_cap_the_gpus():
    files = {"a.json": worker("a", "192.0.2.1")}
    load(files)
    assert list(Gpu.objects.values_list("node__memory_gib", "memory_gib")) == [(62, 15)] * 2
    load(files, ignore_reserve=True, max_gpus=1)
    assert list(Gpu.objects.values_list("node__memory_gib", "memory_gib")) == [(64, 16)]


def test_an_import_that_breaks_a_promise_is_refused_whole(clock, pool, owner, admin):
    booking = book(owner, admin, 8, at(10), at(12))
    rows = "new,T4,1,8,16\nmain-1,A100,4,64,512"
    with pytest.raises(Conflict, match=f"reservation {booking.pk}"):
        load(rows)
    assert catalogue() == {"main-1": 8}
    load(rows, handling=Handling.FORCE)
    assert (catalogue(), states(booking)) == ({"main-1": 4, "new": 1}, ["conflict"])


def test_a_waiting_import_applies_all_that_it_can(clock, pool, owner, admin):
    book(owner, admin, 8, at(10), at(12))
    assert load("new,T4,1,8,16\nmain-1,A100,4,64,512", handling=Handling.WAIT).impact.waits_until == at(12)
    assert catalogue() == {"main-1": 8, "new": 1}


def test_an_import_plans_again_if_another_got_in_first(monkeypatch):
    changing = write.changing

    def overtaken(preview):
        monkeypatch.undo()
        load("a,A100,8,64,512")
        return changing(preview)

    monkeypatch.setattr(write, "changing", overtaken)
    assert load("a,A100,8,64,512").entries[0].outcome is Outcome.UNCHANGED


def test_an_import_is_refused_for_the_wrong_person_site_or_length(pool, stranger):
    with pytest.raises(Forbidden):
        load("a,A100,8,64,512", by=stranger)
    with pytest.raises(Invalid, match="main is at default, not north"):
        load("a,A100,8,64,512", site="north")
    with pytest.raises(Invalid, match="row 2, field 'GPU model': It is longer than 100"):
        load(f"a,{'x' * 101},8,64,512")


def test_a_device_brings_its_projects_with_no_members():
    device = {"device_name": "pi", "device_type": "pi4", "owning_project": "x", "authorized_projects": ["y"]}
    load({"edge.json": json.dumps([device])})
    access = Node.objects.get(is_device=True, type="pi4").access
    assert (access.owner.name, access.authorised.get().name, access.open_to_all) == ("x", "y", False)
    assert not Project.objects.exclude(members=None).exists()


def assert_round_trip():
    before, text = stored_nodes.stored(Node.objects.all()), exported()
    assert {entry.outcome for entry in load({"export.csv": text}, pool="").entries} == {Outcome.UNCHANGED}
    Node.objects.all().delete()
    load({"export.csv": text}, pool="")
    after = stored_nodes.stored(Node.objects.all())
    for node in (*before, *after):
        del node.fields["id"]
    assert after == before


def test_an_export_imports_back():
    table = (
        "name,gpu_model,vram,gpu_indices,labels,taints,reservable\n"
        '=cmd,A100|T4,80|,0|5,"a=b, c",x:NoSchedule,no'
    )
    device = {"device_name": "pi", "device_type": "pi4", "supported_device_profiles": ["camera"]}
    device["authorized_projects"] = ["all", 'Maps, "old" and new', "robots"]
    load({"t.csv": table, "w.json": worker("w", "192.0.2.1")})
    load({"e.json": json.dumps(device)}, "edge", site="北京")
    assert "\n'=cmd," in exported()
    assert_round_trip()


def test_every_real_inventory_imports_and_its_export_imports_back(shared):
    inventory = read_paths([shared / "data/inventory"])
    import_nodes(None, inventory.nodes, Destination("all"))
    assert (Node.objects.count(), Gpu.objects.count()) == (1319, 6484)  # one board counts as four slices
    assert_round_trip()
