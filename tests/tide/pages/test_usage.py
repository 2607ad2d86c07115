import html
import re

import pytest

from scheduling.models import Login, Reporter, UseFlag
from scheduling.services import tick
from scheduling.services.nodes import reporters
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.readings import report

FOR_ADMINS = ["/usage/reporters/", "/usage/reporters/1/revoke/", "/usage/logins/", "/usage/logins/1/forget/"]


@pytest.fixture(autouse=True)
def node(client, clock, pool, admin):
    client.force_login(admin)
    return pool.nodes.get()


@pytest.fixture
def booked(node, owner, admin):
    reservation = book(owner, admin, 2, at(8), at(10))
    tick.tick()
    report(node, {1: "<b>visitor", 5: "owner"})
    return reservation


def badges(page):
    return {label for label in UseFlag.labels if f"</svg>{label}</span>" in page.text}


def test_anyone_signed_in_reads_and_only_admins_set_up(client, owner, stranger):
    for user in (owner, stranger):
        client.force_login(user)
        assert "No server reports yet" in client.get("/usage/").text
        assert {client.post(path).status_code for path in FOR_ADMINS} == {403}
    client.logout()
    assert all(client.get(path).url.startswith("/sign-in/") for path in ["/usage/", *FOR_ADMINS])


def test_the_page_shows_readings_and_flags_until_the_node_falls_silent(client, booked, clock):
    page = client.get("/usage/")
    assert badges(page) == set(UseFlag.labels)
    for words in ("97%", "40.0 of 80 GiB", "61 °C", "&lt;b&gt;visitor"):
        assert words in page.text
    assert "1 GPU used by someone else" in client.get("/").text
    assert not client.get("/usage/?show=silent").context["page"]
    clock.move_to(at(8, 30))
    page = client.get("/usage/?show=silent")
    assert (badges(page), page.context["counts"]["idle"]) == (set(), 0)
    assert "30 min ago" in page.text
    assert "1 node is silent" in page.text


def test_a_node_shows_all_its_gpus_and_a_reservation_only_its_own(client, node, booked):
    assert badges(client.get(node.get_absolute_url())) == set(UseFlag.labels)
    assert badges(client.get(booked.get_absolute_url())) == {"Used by someone else", "Booked but idle"}


def test_more_nodes_cost_no_more_queries(client, pool, booked, django_assert_max_num_queries):
    for number in range(20):
        report(build.node(pool, f"more-{number}", 2), {0: "owner"})
    with django_assert_max_num_queries(17):
        assert client.get("/usage/").context["counts"]["unbooked"] == 21


def test_a_token_is_shown_once_stored_hashed_and_revoked(client):
    form = {"name": "servers", "pool": "main", "node": "main-1"}
    assert "node" in client.post("/usage/reporters/", form | {"node": "nope"}).context["form"].errors
    page = html.unescape(client.post("/usage/reporters/", form).text)
    secret = re.search(r"Bearer (tide_reporter_[\w-]+)", page)[1]
    reporter = reporters.find(secret)
    assert (reporter.node.name, secret in str(Reporter.objects.values().get())) == ("main-1", False)
    assert "tide_reporter_" not in client.post("/usage/reporters/", form).text
    client.post(f"/usage/reporters/{reporter.pk}/revoke/")
    assert not Reporter.objects.exists()


def test_an_admin_says_whose_a_login_is(client, node, owner):
    report(node, {0: "u4711"})
    assert client.get("/usage/logins/").context["unknown"] == ["u4711"]
    assert client.post("/usage/logins/", {"name": "root", "user": "owner"}).context["form"].errors
    page = client.post("/usage/logins/", {"name": "u4711", "user": "owner"}, follow=True)
    assert page.context["unknown"] == []
    client.post(f"/usage/logins/{Login.objects.get().pk}/forget/")
    assert not Login.objects.exists()
