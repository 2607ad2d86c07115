"""Few places, few clicks, and forms that follow the pool."""

import pytest
from playwright.sync_api import expect

from hardware.models import Pool
from scheduling.models import Reservation, Task
from tests.support import build
from tests.support.accounts import prove, workstations
from tests.support.pages import assert_accessible, sign_in

FOR_EVERYONE = ["Home", "Book", "Tasks", "Notices", "Pools", "Reports"]


@pytest.fixture
def lab(transactional_db, owner):
    workstations(2, 2)
    prove(owner, "olive", "lab-1")
    Pool.objects.update(auto_approve_gpus=2)


def home(page, live_server, user):
    sign_in(page, live_server, user)
    page.goto(live_server.url)


def test_the_side_bar_has_seven_links_for_a_student_and_ten_for_an_admin(
    live_server, page, lab, owner, admin
):
    links = page.locator("#sidebar a:not(.brand)")
    home(page, live_server, owner)
    expect(links).to_contain_text([*FOR_EVERYONE, "My account"])
    expect(links).to_have_count(7)
    assert_accessible(page)
    home(page, live_server, admin)
    expect(links).to_have_count(10)
    page.get_by_role("link", name="Settings").click()
    assert_accessible(page)


@pytest.mark.parametrize(
    "links", [["Book in lab"], ["Book GPUs", "Book"]], ids=["from what is free", "by searching"]
)
def test_a_free_gpu_is_booked_in_at_most_three_clicks(live_server, page, lab, owner, links):
    home(page, live_server, owner)
    for name in links:
        page.locator("main").get_by_role("link", name=name, exact=True).click()
    page.get_by_role("button", name="Send the request").click()
    expect(page.get_by_text("The GPUs are yours.")).to_be_visible()
    assert Reservation.objects.values_list("owner", "gpus", "state").get() == (owner.pk, 1, "approved")


def test_a_notebook_is_asked_for_in_two_clicks(live_server, page, lab, owner):
    """The third opens JupyterLab, which tests/agent/test_sessions.py does on a real agent."""
    home(page, live_server, owner)
    page.get_by_role("link", name="Open notebook").click()
    page.get_by_role("button", name="Open notebook").click()
    expect(page.get_by_label("About this task")).to_be_visible()
    assert Task.objects.values_list("owner", "kind", "gpus").get() == (owner.pk, "notebook", 1)


def test_the_task_form_shows_and_sends_only_what_the_chosen_pool_can_use(live_server, page, lab, owner):
    build.node(
        build.pool("host", nodes=[1], backend="local", gpu_sharing=True), "spot", taints=["spot:NoSchedule"]
    )
    sign_in(page, live_server, owner)
    page.goto(f"{live_server.url}/tasks/new/?pool=host")
    expect(page.locator("#task .field:visible")).to_have_count(6)
    expect(page.get_by_label("Container image")).to_have_count(0)
    page.get_by_text("Which GPUs").click()
    page.get_by_label("Tolerations").fill("spot")
    page.get_by_label("GPU slice").fill("4")
    page.get_by_label("Pool", exact=True).select_option("lab")
    for label in ("Tolerations", "GPU slice"):
        expect(page.get_by_label(label)).to_be_hidden()
    page.get_by_label("Command").fill("true")
    page.get_by_role("button", name="Submit task").click()
    expect(page.get_by_label("About this task")).to_be_visible()
    assert Task.objects.values_list("pool", "tolerations", "gpu_slice_gib").get() == ("lab", [], 0)
