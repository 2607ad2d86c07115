from datetime import timedelta

import pytest
from django.template.loader import render_to_string
from django.test import Client

from scheduling.models import Scheduler
from tests.support.build import at


def test_a_scheduler_that_stops_ticking_is_a_banner(clock, client, owner):
    client.force_login(owner)
    assert "It has not run yet" in client.get("/people/").text
    Scheduler.set(last_tick_at=at(8))
    assert "stalled" not in client.get("/people/").text
    clock.shift(timedelta(minutes=2))
    assert "It last ran 2 min ago" in client.get("/people/").text


def test_sample_data_is_labelled(client, owner, settings):
    client.force_login(owner)
    assert "Sample data" not in client.get("/people/").text
    settings.TIDE_SAMPLE_DATA = True
    assert "Sample data" in client.get("/people/").text


def test_errors_have_pages_of_ours(db):
    assert "There is no such page" in Client().get("/nowhere/").text
    assert "That form has expired" in Client(enforce_csrf_checks=True).post("/sign-in/").text


@pytest.mark.parametrize("status", [400, 500])
def test_the_worst_errors_need_no_request_and_no_database(status):
    assert f"Error {status}" in render_to_string(f"{status}.html")
