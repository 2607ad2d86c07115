import pytest
from django.test import Client
from django.urls import reverse

from hardware.models import Policy
from scheduling.models import Event
from scheduling.services import nodes
from tests.support.build import at
from tide.pages.hardware.urls import urlpatterns

OPEN = {"pools", "pool", "policies", "nodes", "nodes-export", "node"}
BUTTONS = {"pool-delete", "site-delete", "policy-delete", "node-back", "gpu-back", "maintenance-end"}


@pytest.fixture
def paths(node, admin):
    rows = {
        "pool": node.pool,
        "site": node.pool.site,
        "policy": Policy.objects.create(pool=node.pool, name="tier", label="tier=gold"),
        "maintenance": nodes.schedule_maintenance(admin, node, at(9), at(10))[0],
    }

    def path(route):
        values = {"pk": rows.get(route.name.split("-")[0], node).pk, "index": 0}
        return reverse(route.name, kwargs={name: values[name] for name in route.pattern.regex.groupindex})

    return {route.name: path(route) for route in urlpatterns}


def test_every_page_needs_signing_in(paths, client):
    for path in paths.values():
        assert client.get(path).url.startswith("/sign-in/")
        assert client.post(path).url.startswith("/sign-in/")


@pytest.mark.parametrize("who", ["stranger", "owner", "approver"])
def test_others_may_look_but_not_change(who, paths, request):
    client = Client()
    client.force_login(request.getfixturevalue(who))
    events = Event.objects.count()
    for name, path in paths.items():
        expected = (200, 405) if name in OPEN else (405, 403) if name in BUTTONS else (403, 403)
        assert (client.get(path).status_code, client.post(path).status_code) == expected, name
    assert Event.objects.count() == events


def test_an_admin_may_open_every_page_and_press_every_button(paths, as_admin):
    for name in paths.keys() - BUTTONS:
        assert as_admin.get(paths[name]).status_code == 200, name
    for name in paths.keys() - BUTTONS - OPEN:
        assert as_admin.post(paths[name]).status_code == 200, name
    for name in BUTTONS:
        assert as_admin.post(paths[name]).status_code == 302, name
    assert not Policy.objects.exists()
