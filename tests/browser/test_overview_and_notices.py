from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from scheduling.services.tick import tick
from tests.support import build
from tests.support.booking import ask, book
from tests.support.pages import assert_accessible, sign_in
from tests.support.receivers import Receiver, deliver_all


def hours(count):
    return timezone.now() + timedelta(hours=count)


def test_the_overview_goes_from_first_steps_to_live_figures(live_server, page, admin, owner):
    sign_in(page, live_server, admin)
    page.clock.install()
    page.goto(live_server.url)
    expect(page.get_by_text("Five steps to a first booking")).to_be_visible()
    build.pool(nodes=[8])
    book(owner, admin, 6, hours(0), hours(2))
    ask(owner, 2, hours(1), hours(2))
    tick()
    page.clock.fast_forward(10_000)
    expect(page.get_by_role("link", name="GPUs in use 6 of 8")).to_be_visible()
    expect(page.get_by_role("link", name="1 request to decide")).to_be_visible()


def test_an_admin_reads_notices_and_tries_a_webhook(live_server, page, admin, owner, pool):
    ask(owner, 2, hours(1), hours(2))
    sign_in(page, live_server, admin)
    page.goto(f"{live_server.url}/notices/")
    expect(page.get_by_role("link", name="Notices 1")).to_be_visible()
    page.get_by_role("button", name="Mark all read").click()
    expect(page.get_by_role("link", name="Notices", exact=True)).to_be_visible()
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="New webhook").click()
    with Receiver() as receiver:
        page.get_by_label("Name").fill("chat")
        page.get_by_label("Address").fill(receiver.url)
        page.get_by_role("button", name="Add the webhook").click()
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("Waiting", exact=True)).to_be_visible()
        deliver_all()
    expect(page.get_by_text("Sent", exact=True)).to_be_visible(timeout=15_000)
    assert_accessible(page)
