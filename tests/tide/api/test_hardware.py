import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hardware.models import Node, Policy, Pool, Site
from scheduling.models import Event, Maintenance
from scheduling.services import nodes
from tests.support import build
from tests.support.api import api, problem
from tests.support.booking import book, states
from tests.support.build import at
from tide.common import uploads

WINDOW = {"start": at(9).isoformat(), "end": at(11).isoformat()}
READS = [
    "nodes",
    "nodes/types",
    "nodes/export",
    "nodes/{node}",
    "nodes/{node}/next-free-slot",
    "gpus",
    "gpus/{gpu}",
    "maintenance",
    "maintenance/{window}",
    "pools",
    "pools/main",
    "sites",
    "sites/{site}",
    "policies",
    "policies/{policy}",
]
LOSSES = [
    ("post", "nodes/{node}/migrate", {"pool": "empty"}),
    ("post", "nodes/{node}/take-out-of-service", {"reason": "fan"}),
    ("post", "nodes/{node}/take-gpu-out-of-service", {"index": 3}),
    ("post", "nodes/{node}/retire", {}),
    ("put", "nodes/{node}/access", {}),
    ("patch", "nodes/{node}", {"gpus": [{"model": "A100"}]}),
    ("post", "maintenance", WINDOW),
]
WRITES = [
    *LOSSES,
    ("post", "nodes", {"name": "lab-1", "pool": "main"}),
    ("post", "nodes/{node}/return-to-service", {}),
    ("post", "nodes/{node}/return-gpu-to-service", {"index": 0}),
    ("post", "maintenance/{window}/end", {}),
    ("post", "pools", {"name": "lab", "site": "default"}),
    ("patch", "pools/main", {"status": "closed"}),
    ("delete", "pools/empty", {}),
    ("post", "sites", {"name": "north"}),
    ("patch", "sites/{site}", {"pue": 1.5}),
    ("delete", "sites/{site}", {}),
    ("post", "policies", {"pool": "main", "name": "other", "taint": "a=b"}),
    ("patch", "policies/{policy}", {"enabled": False}),
    ("delete", "policies/{policy}", {}),
]


@pytest.fixture
def ids(pool, admin, clock):
    node = pool.nodes.get()
    build.pool("empty")
    return {
        "node": node.pk,
        "gpu": node.gpus.first().pk,
        "window": nodes.schedule_maintenance(admin, node, at(1, day=5), at(2, day=5))[0].pk,
        "site": Site.objects.create(name="unused").pk,
        "policy": Policy.objects.create(pool=pool, name="tier", label="tier=gold").pk,
    }


def send(user, ids, method, path, body, **more):
    node = {"node": ids["node"]} if path == "maintenance" else {}
    return getattr(api(user), method)(f"/api/v1/{path.format(**ids)}", body | node | more)


def upload(user, text, **options):
    file = SimpleUploadedFile("lab.csv", text.encode())
    return api(user).post("/api/v1/nodes/import", {"files": [file], **options}, format="multipart")


def names(user, **query):
    return [row["name"] for row in api(user).get("/api/v1/nodes", query).json()["results"]]


def test_an_import_maps_columns_and_leaves_bad_rows_out(admin):
    table, choices = "Rechner,gpus\neins,2\nzwei,viele\n", {"pool": "lab", "skip_bad_rows": True}
    assert upload(admin, table, columns=["Rechner"], **choices).status_code == 400
    answer = upload(admin, table, columns=["Rechner=name"], **choices).json()
    assert [node["name"] for node in answer["nodes"]] == ["eins"]
    assert "row 3" in answer["skipped"][0]


def test_anyone_signed_in_may_read_hardware(ids, stranger, owner, admin):
    for user, status in ((None, 401), (stranger, 200), (owner, 200), (admin, 200)):
        client = api(user)
        assert {client.get(f"/api/v1/{path.format(**ids)}").status_code for path in READS} == {status}


@pytest.mark.parametrize("route", WRITES, ids=lambda route: f"{route[0]} {route[1]}")
def test_only_an_admin_changes_hardware(route, ids, stranger, owner, approver, admin):
    events = Event.objects.count()
    for user, status in ((None, 401), (stranger, 403), (owner, 403), (approver, 403)):
        problem(send(user, ids, *route), status)
    assert Event.objects.count() == events
    assert send(admin, ids, *route).status_code in (200, 201, 204)


@pytest.mark.parametrize("route", LOSSES, ids=lambda route: route[1])
def test_a_loss_is_previewed_then_refused_then_forced(route, ids, owner, admin):
    booking = book(owner, admin, 8, at(10), at(12))

    (affected,) = send(admin, ids, *route, preview=True).json()["impact"]["in_the_way"]
    assert (affected["kind"], affected["id"], affected["project"]) == ("reservation", booking.pk, "vision")
    assert problem(send(admin, ids, *route), 409)["reservations"] == [booking.pk]
    assert states(booking) == ["approved"]

    assert send(admin, ids, *route, handling="force").json()["preview"] is False
    assert states(booking) == ["conflict"]


def test_waiting_drains_the_node_and_says_until_when(ids, owner, admin):
    book(owner, admin, 8, at(10), at(12))
    answer = send(admin, ids, "post", "nodes/{node}/retire", {"handling": "wait"}).json()
    assert answer["node"]["state"] == "draining"
    assert answer["impact"]["waits_until"] == answer["node"]["drains_until"] == at(12).isoformat()


def test_a_previewed_window_has_no_id_and_is_not_kept(ids, admin):
    answer = send(admin, ids, "post", "maintenance", WINDOW, preview=True)
    assert (answer.status_code, answer.json()["maintenance"]["id"]) == (200, None)
    assert Maintenance.objects.count() == 1


def test_nodes_are_filtered_and_sorted(pool, stranger):
    build.node(pool, "small", 2, model="A10", cpus=16)
    build.node(pool, "plain", 0)
    assert names(stranger, gpu_model="a10") == ["small"]
    assert names(stranger, gpu_model="a1") == ["main-1", "small"]
    assert names(stranger, has_gpus="false") == names(stranger, name="plain") == ["plain"]
    assert names(stranger, least_cpus=32, sort="gpus") == ["plain", "main-1"]


def test_bad_filters_are_refused_by_name(pool, stranger):
    build.node(pool, "typed", type="gpu_a100")
    client = api(stranger)
    assert "gpu_a100" in problem(client.get("/api/v1/nodes?type=tpu"), 400)["detail"]
    for query in ("sort=colour", "least_cpus=1e99", "least_memory_gib=nan", "free_now=soon"):
        assert query.split("=")[0] in problem(client.get(f"/api/v1/nodes?{query}"), 400)["errors"]


def test_lists_hide_a_device_from_other_projects(pool, admin, owner, stranger):
    device = build.node(pool, "jetson", 1, is_device=True)
    api(admin).put(f"/api/v1/nodes/{device.pk}/access", {"authorised": ["vision"]})
    assert "jetson" not in names(stranger)
    assert api(stranger).get("/api/v1/gpus").json()["count"] == 8
    assert names(owner) == names(stranger, all_devices="true") == ["jetson", "main-1"]


def test_a_node_shows_its_pools_labels_and_its_next_free_slot(ids, owner, admin):
    book(owner, admin, 1, at(10), at(12))
    path = f"/api/v1/nodes/{ids['node']}"
    assert api(owner).get(path).json()["all_labels"] == {"tier": "gold"}
    assert api(owner).get(f"{path}/next-free-slot?hours=2").json()["end"] == at(10).isoformat()
    assert api(owner).get(f"{path}/next-free-slot?hours=3").json()["start"] == at(12).isoformat()


def test_a_pool_shows_its_use_and_keeps_what_a_patch_leaves_out(ids, admin, owner):
    book(owner, admin, 3, at(8), at(12))
    build.group("physics")
    api(admin).patch("/api/v1/pools/main", {"groups": ["physics"]})
    pool = api(admin).patch("/api/v1/pools/main", {"horizon_days": 30}).json()
    assert (pool["groups"], pool["horizon_days"]) == (["physics"], 30)
    figures = {"total": 8, "reserved": 3, "running_tasks": 0, "unavailable": 0, "occupied": 0, "free": 5}
    assert pool["now"]["gpus"].items() >= figures.items()
    too_far = api(admin).patch("/api/v1/pools/main", {"horizon_days": 2**31 - 1})
    assert "horizon_days" in problem(too_far, 400)["errors"]


def test_a_site_with_pools_stays(pool, admin):
    assert "has pools" in problem(api(admin).delete(f"/api/v1/sites/{pool.site_id}"), 409)["detail"]


def test_an_upload_is_previewed_imported_and_exported_back(admin):
    table = "name,gpu_model,gpus\nlab-1,A100,8\n"
    preview = upload(admin, table, pool="训练", max_gpus=4, preview="true").json()
    assert (preview["new_pools"], preview["nodes"][0]["gpus"]) == (["训练"], "4 × A100")
    assert not Pool.objects.exists()

    assert upload(admin, table, pool="训练").json()["counts"]["added"] == 1
    assert api(admin).get("/api/v1/pools/训练").json()["now"]["nodes"] == 1
    exported = api(admin).get("/api/v1/nodes/export").getvalue().decode()
    assert upload(admin, exported).json()["counts"]["unchanged"] == 1


def test_an_upload_is_refused_with_its_cause(admin, owner, stranger, monkeypatch):
    table = "name,gpus\nlab-1,many\n"
    for user, status in ((None, 401), (stranger, 403), (owner, 403)):
        problem(upload(user, table, pool="lab"), status)
    assert "lab.csv, row 2" in problem(upload(admin, table, pool="lab"), 400)["detail"]
    monkeypatch.setattr(uploads, "MAX_BODY_BYTES", 10)
    assert "32 MiB" in problem(upload(admin, table, pool="lab"), 413)["detail"]
    assert not Node.objects.exists()


@pytest.mark.parametrize("path", ["nodes", "gpus", "pools", "sites"])
def test_a_list_takes_as_many_queries_however_long_it_is(path, pool, stranger):
    client = api(stranger)

    def queries():
        with CaptureQueriesContext(connection) as made:
            client.get(f"/api/v1/{path}")
        return len(made)

    queries()
    before = queries()
    for name in "abc":
        build.pool(name, nodes=[2, 2], site=name)
    assert queries() == before
