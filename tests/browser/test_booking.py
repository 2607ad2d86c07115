import re
from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from hardware.models import Pool
from scheduling.models import Reservation
from scheduling.services import reservations
from scheduling.services.reservations import timekeeping
from tests.support import build
from tests.support.booking import ask, book
from tests.support.pages import assert_accessible, sign_in


def tomorrow(hour):
    return timezone.now().replace(hour=hour, minute=0, second=0, microsecond=0) + timedelta(days=1)


@pytest.fixture
def taken(pool, admin):
    """Six of the eight GPUs, tomorrow morning."""
    return book(build.user("speech-lead"), admin, 6, tomorrow(8), tomorrow(12), project="speech")


@pytest.fixture
def desk(page):
    """Fails the test if the browser complains, as it does of anything that the CSP blocks."""
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    yield page
    assert complaints == []


def drag(page, hours, gpus):
    plot = page.locator(".timeline-plot").bounding_box()
    for hour, gpu, press in zip(hours, gpus, (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(plot["x"] + plot["width"] * hour / 24, plot["y"] + plot["height"] * (gpu + 0.5) / 8)
        press()


def test_drag_collide_take_an_alternative_get_approved_extend_and_release(
    live_server, desk, owner, admin, taken
):
    Pool.objects.update(auto_approve_gpus=4)
    sign_in(desk, live_server, owner)
    desk.goto(f"{live_server.url}/timeline/?view=day&date={taken.start:%Y-%m-%d}")
    assert_accessible(desk)
    drag(desk, hours=(10, 13), gpus=(1, 4))

    expect(desk.get_by_role("heading", name="It does not fit")).to_be_visible()
    assert_accessible(desk)
    desk.get_by_role("listitem").filter(has_text="Start later").get_by_role("button").click()
    expect(desk.get_by_role("heading", name="Yours at once")).to_be_visible()
    desk.get_by_role("button", name="Send the request").dblclick()
    expect(desk.get_by_text("The GPUs are yours.")).to_be_visible()
    mine = owner.reservations.get()
    assert (mine.state, mine.gpus, mine.start, mine.end) == ("approved", 4, tomorrow(12), tomorrow(15))

    desk.get_by_role("button", name="Extend").click()
    desk.get_by_role("button", name="+ 1 h").click()
    expect(desk.get_by_text("12:00–16:00")).to_be_visible()
    reservations.act(admin, taken.pk, reservations.Action.CANCEL)
    reservations.edit(owner, mine.pk, {"start": timezone.now()})
    timekeeping.start_reservations()
    expect(desk.locator("#state")).to_have_text("Running")
    assert_accessible(desk)
    desk.get_by_role("button", name="Release").click()
    desk.get_by_role("button", name="Release now").click()
    expect(desk.locator("#state")).to_have_text("Ended")


def test_the_preview_follows_the_typing(live_server, desk, owner, pool):
    sign_in(desk, live_server, owner)
    desk.goto(f"{live_server.url}/reservations/new/")
    desk.get_by_label("GPUs", exact=True).fill("9")
    expect(desk.locator("#preview")).to_contain_text("at most 8 GPUs")
    assert not Reservation.objects.exists()


def test_an_approver_decides_by_keyboard_on_the_timeline_and_in_the_inbox(
    live_server, desk, owner, admin, taken
):
    afternoon, _ = (ask(owner, 8, tomorrow(hour), tomorrow(hour + 2)) for hour in (14, 18))
    reservations.edit(taken.owner, taken.pk, {"end": tomorrow(13)})
    sign_in(desk, live_server, admin)
    desk.goto(f"{live_server.url}/timeline/")
    desk.locator(".bar[tabindex='0']").press("ArrowRight")
    desk.keyboard.press("Enter")
    expect(desk.get_by_role("dialog")).to_contain_text(f"vision #{afternoon.pk}")
    assert_accessible(desk)
    desk.get_by_role("button", name="Approve").click()
    expect(desk.locator(".bar.state-approved")).to_have_count(2)
    expect(desk).to_have_url(re.compile("/timeline/$"))

    desk.goto(f"{live_server.url}/approvals/")
    expect(desk.get_by_text("Fits", exact=True)).to_have_count(2)
    desk.get_by_label("Select all requests").check()
    desk.get_by_label("Select all changes").check()
    desk.get_by_role("button", name="Approve selected").click()
    expect(desk.get_by_text("Nothing awaits a decision")).to_be_visible()
