"""A pool's choice, and the Stop button, on pages and in the API."""

import pytest

from hardware.models import Pool
from scheduling.models import ExternalWorkload
from scheduling.services.tick import tick
from tests.support import agents, build
from tests.support.api import api, problem
from tests.support.booking import book
from tests.support.build import at
from tests.support.enforcing import obey, process
from tests.support.forms import form_of

BOB = {0: process("bob")}


@pytest.fixture
def agent(clock, project):
    agent = agents.join()
    obey(agent, BOB)
    return agent


def test_a_pools_form_sets_what_happens_and_keeps_it(agent, as_admin, admin):
    typed = {"enforcement": "stop", "stop_grace_minutes": 5, "exempt_accounts": "backup, ollama"}
    for changes in (typed, {}):
        assert form_of(as_admin.get("/pools/lab/edit/")).send(as_admin, **changes).status_code == 302
        pool = api(admin).get("/api/v1/pools/lab").json()
        assert {name: pool[name] for name in typed} == typed | {"exempt_accounts": ["backup", "ollama"]}
    assert "A warning, stopped 5 min later" in as_admin.get("/pools/lab/").text


def test_a_pool_without_agents_can_only_watch(as_admin, admin):
    build.pool()
    assert "enforcement" not in form_of(as_admin.get("/pools/main/edit/")).kinds
    refusal = problem(api(admin).patch("/api/v1/pools/main", {"enforcement": "warn"}), 400)
    assert "can only watch" in refusal["detail"]


def test_the_stop_button_does_what_it_says(agent, as_admin):
    action = f"/usage/processes/{ExternalWorkload.objects.get().pk}/stop/"
    page = as_admin.get("/usage/")
    assert "bob is warned now" in page.text
    form_of(page, action).send(as_admin)
    assert obey(agent, BOB) == ["warn"]
    form_of(page, action).send(as_admin)  # the old page still gives a grace period
    assert obey(agent, BOB) == []

    page = as_admin.get(agent.node.get_absolute_url())
    assert "process 100 gets SIGTERM" in page.text
    form_of(page, action).send(as_admin)
    assert obey(agent, BOB) == ["stop"]


def test_the_api_says_why_a_process_cannot_be_stopped(agent, admin, owner):
    obey(agent, BOB | {1: process("root", 1, protected="system")})
    bob, root = api(owner).get("/api/v1/unbooked-processes").json()["results"]
    assert [(each["can_stop"], each["can_stop_at_once"]) for each in (bob, root)] == [
        (True, False),
        (False, False),
    ]
    refusal = problem(api(admin).post(f"/api/v1/unbooked-processes/{root['id']}/stop"), 409)
    assert refusal["detail"] == root["stop_effect"]
    problem(api(admin).post(f"/api/v1/unbooked-processes/{bob['id']}/stop", {"at_once": True}), 409)
    assert obey(agent, BOB) == []


def test_a_reservations_page_says_who_still_occupies_its_gpu_and_until_when(agent, client, owner, admin):
    Pool.objects.update(enforcement="stop")
    booking = book(owner, admin, 2, at(8), at(9), pool="lab")
    tick()
    obey(agent, BOB)
    client.force_login(owner)
    page = client.get(booking.get_absolute_url()).text
    assert "The login bob is using GPU 0 of ws1 without a booking." in page
    assert ("Warned. It is stopped after" in page, "Stop now" in page) == (True, False)


def test_stopping_a_process_that_has_since_ended_says_so_on_the_page(agent, as_admin):
    form = form_of(as_admin.get("/usage/"), f"/usage/processes/{ExternalWorkload.objects.get().pk}/stop/")
    ExternalWorkload.objects.all().delete()
    assert "It may have ended" in as_admin.get(form.send(as_admin).url).text


def test_the_time_of_a_stop_reads_as_other_times_do_in_the_readers_zone(agent, as_admin, admin):
    Pool.objects.update(enforcement="stop", stop_grace_minutes=30)
    admin.time_zone = "Asia/Tokyo"
    admin.save()
    obey(agent, BOB)
    said = "It is stopped after Mon 7 Jan, 17:30 JST."
    assert said in as_admin.get("/usage/").text
    assert said in api(admin).get("/api/v1/unbooked-processes").json()["results"][0]["status"]
