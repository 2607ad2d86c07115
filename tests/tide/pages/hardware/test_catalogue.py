from urllib.parse import parse_qs, urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hardware.models import Policy, Pool
from scheduling.models import Approver
from scheduling.services import nodes
from tests.support import build
from tests.support.booking import book
from tests.support.build import at


def listed(client, **query):
    return [node.name for node in client.get("/nodes/", query).context["page"]]


def test_the_browser_and_its_export_follow_the_filters(node, owner, admin, as_admin):
    book(owner, admin, 1, at(8), at(12))
    build.pool("north", nodes=[8, 0], site="north")
    assert listed(as_admin, gpu_model="A100", free_now="on") == ["north-1"]
    assert listed(as_admin, has_gpus="false") == ["north-2"]
    assert listed(as_admin, site="north", sort="-name") == ["north-2", "north-1"]
    lines = as_admin.get("/nodes/export/", {"pool": "main"}).getvalue().decode().splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == ["main-1"]


def test_an_unknown_type_lists_the_known_ones(pool, as_admin):
    build.node(pool, "typed", type="gpu_a100")
    assert "Choose one of: gpu_a100." in as_admin.get("/nodes/", {"type": "tpu"}).text
    assert as_admin.get("/nodes/export/", {"least_cpus": "many"}).status_code == 400


def test_booking_a_node_starts_at_its_next_free_slot(node, owner, admin, as_admin):
    book(owner, admin, 1, at(10), at(12))
    link = as_admin.get(node.get_absolute_url(), {"hours": 3}).context["slot"]["url"]
    asked = {"node": [str(node.pk)], "start": [at(12).isoformat()], "end": [at(15).isoformat()]}
    assert parse_qs(urlsplit(link).query) == asked
    assert "Enter a number" in as_admin.get(node.get_absolute_url(), {"hours": "nan"}).text


def test_a_device_of_other_projects_cannot_be_booked_from_its_page(node, admin, owner, stranger, client):
    nodes.set_device_access(admin, node, owner.projects.get(), [], False)
    for user, may_book in ((owner, True), (stranger, False)):
        client.force_login(user)
        assert ("Book this node" in client.get(node.get_absolute_url()).text) is may_book
        assert bool(listed(client)) is may_book


def test_a_specification_of_any_shape_is_shown_as_text(pool, as_admin):
    known = {"processor": {"model": "EPYC", "clock_ghz": 2.45}, "notes": [["<i>", 1], {"size_gb": "big"}]}
    page = as_admin.get(build.node(pool, "odd", specification=known).get_absolute_url()).text
    assert "2.45 GHz" in page
    assert "&lt;i&gt;, 1" in page
    assert "size gb big" in page


@pytest.mark.parametrize("name", ["new", "训练 池", "edit"])
def test_a_pool_of_any_name_has_a_page(name, pool, as_admin):
    form = {"name": name, "site": pool.site_id, "status": "active", "backend": "local"}
    page = as_admin.post("/pools/+new/", form | {"groups": [build.group("physics").pk]}, follow=True)
    assert page.context["pool"] == Pool.named(name)
    assert "really run on the host" in page.text
    assert "physics" in page.text


def test_a_policy_labels_the_nodes_while_it_is_enabled(node, as_admin):
    form = {"name": "tier", "pool": "main", "label": "tier=gold", "effect": "NoSchedule"}
    assert "must be 1 to 63" in as_admin.post("/policies/new/", form | {"label": "a b"}).text
    as_admin.post("/policies/new/", form | {"enabled": "on"})
    assert "tier=gold" in as_admin.get(node.get_absolute_url()).text
    as_admin.post(f"/policies/{Policy.objects.get().pk}/edit/", form)
    assert "tier=gold" not in as_admin.get(node.get_absolute_url()).text


def test_pages_take_as_many_queries_however_much_there_is(node, owner, admin, as_admin):
    def grow(name):
        build.pool(name, nodes=[2], site=name)
        build.node(node.pool, name, model=name)
        Policy.objects.create(pool=node.pool, name=name, label=name)
        Approver.objects.create(pool=node.pool, user=build.user(name))
        book(owner, admin, 1, at(8), at(9), named_nodes=[node.pk])

    def queries(path):
        with CaptureQueriesContext(connection) as made:
            assert as_admin.get(path).status_code == 200
        return len(made)

    paths = ["/pools/", "/pools/main/", "/policies/", "/nodes/", node.get_absolute_url()]
    grow("a")
    as_admin.get("/pools/")
    before = list(map(queries, paths))
    for name in "bcd":
        grow(name)
    assert list(map(queries, paths)) == before
