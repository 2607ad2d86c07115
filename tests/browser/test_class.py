"""A teacher sets up a class from nothing, and its students take their seats."""

from datetime import timedelta

import pytest
import time_machine
from django.test import Client
from playwright.sync_api import expect

from scheduling.backends.state import ReplicaStatus
from scheduling.core import consistency
from scheduling.models import Agent, Approver, Login, Project, Replica, ReplicaState, Reservation, Task, User
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.reservations import timekeeping
from scheduling.services.tasks import statuses
from tests.support import build
from tests.support.build import at
from tests.support.pages import assert_accessible, sign_in


class Counting:
    """Acts on a page, and counts each click and each field."""

    def __init__(self, page):
        self.page, self.steps = page, 0

    def click(self, role, name):
        self.steps += 1
        self.page.get_by_role(role, name=name, exact=True).first.click()

    def fill(self, label, value):
        self.steps += 1
        self.page.get_by_label(label, exact=True).fill(value)

    def choose(self, label, option):
        self.steps += 1
        self.page.get_by_label(label, exact=True).select_option(label=option)


@pytest.fixture
def monday():
    with time_machine.travel(at(8)) as traveller:
        yield traveller


@pytest.fixture
def teacher(transactional_db, monday):
    pool, person = build.pool("lab", nodes=[5, 5], backend="agent", gpu_sharing=True), build.user("teacher")
    for node in pool.nodes.all():
        Agent.objects.create(node=node, digest=node.name, version="1", seen_at=at(8), silent_at=at(8, day=7))
    Approver.objects.create(user=person, pool=pool)
    return person


def link_account(user):
    Login.objects.create(name=user.username, user=user, runs_tasks=True)


def test_forty_seats_on_ten_gpus_for_tuesday_afternoons(live_server, page, teacher, monday):
    sign_in(page, live_server, teacher)
    page.goto(live_server.url)
    hands = Counting(page)
    for name in ("People", "Projects", "Set up a class"):
        hands.click("link", name)
    assert_accessible(page)
    hands.fill("Name", "Deep learning")
    hands.fill("Seats", "40")
    hands.fill("GPUs", "10")
    hands.choose("Every", "Tuesday")
    hands.fill("From", "14:00")
    hands.fill("To", "17:00")
    hands.click("button", "Set up the class")
    expect(page.get_by_text("Booked 13 dates.")).to_be_visible()
    link = page.locator(".callout code").first.inner_text()
    assert hands.steps < 15
    dates = Reservation.objects.order_by("start").values_list("state", "gpus", "start", "end")
    weeks = [timedelta(weeks=week) for week in range(13)]
    assert list(dates) == [("approved", 10, at(14, day=1) + on, at(17, day=1) + on) for on in weeks]

    monday.move_to(at(14, 5, day=1))
    timekeeping.start_reservations()
    project = Project.objects.get()
    first, *others = (User.objects.create(username=f"student-{number}") for number in range(40))
    sign_in(page, live_server, first)
    page.goto(link)
    page.get_by_role("button", name="Join as student-0").click()
    expect(page.get_by_text("Link your Unix account first")).to_be_visible()
    link_account(first)
    page.goto(live_server.url)
    page.get_by_role("button", name="Open notebook").click()
    expect(page).to_have_url(f"{live_server.url}{first.tasks.get().get_absolute_url()}")
    for student in others:
        link_account(student)
        (theirs := Client()).force_login(student)
        theirs.post(link)
        theirs.post(f"{project.get_absolute_url()}notebook/")
    link_account(teacher)
    theirs.force_login(teacher)
    theirs.post(f"{project.get_absolute_url()}notebook/")

    plan_queue()
    statuses.record(dict.fromkeys(Replica.objects.all(), ReplicaStatus(ReplicaState.RUNNING)))  # as agents do
    assert list(Task.objects.filter(state="running").values_list("gpus", flat=True)) == [0.25] * 40
    assert consistency.ledger_faults() == []
    sign_in(page, live_server, teacher)
    page.goto(f"{live_server.url}{project.get_absolute_url()}")
    expect(page.get_by_text("40 of 40 running")).to_be_visible()
    page.goto(f"{live_server.url}{teacher.tasks.get(state='pending').get_absolute_url()}")
    expect(page.get_by_text("Other tasks are using its reservation").first).to_be_visible()
