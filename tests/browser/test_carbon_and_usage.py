from playwright.sync_api import expect

from scheduling.services import tick
from tests.support.booking import book
from tests.support.build import at
from tests.support.carbon import finish_at_eleven, waiting_for_ten
from tests.support.pages import assert_accessible, sign_in
from tests.support.readings import report


def test_an_admin_looks_over_the_grids_and_chooses_a_source(live_server, page, admin, owner, clock):
    task = waiting_for_ten(owner)
    sign_in(page, live_server, admin)
    page.goto(f"{live_server.url}/carbon/")
    assert_accessible(page)
    finish_at_eleven(task, clock)
    site = f"sites/{task.pool.site_id}/"
    for path in ("totals/", "boards/", "options/", f"{site}upload/", site):
        page.goto(f"{live_server.url}/carbon/{path}")
        assert_accessible(page)
    page.get_by_label("Source", exact=True).select_option("fixed")
    expect(page.get_by_label("Key or password")).to_be_hidden()
    page.get_by_label("Fixed figure (g/kWh)").fill("230")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("230 g CO₂e/kWh")).to_be_visible()


def test_an_admin_issues_a_reporter_and_follows_a_flag(live_server, page, pool, admin, owner, clock):
    sign_in(page, live_server, admin)
    page.goto(f"{live_server.url}/usage/")
    page.get_by_role("link", name="Set up a reporter").click()
    page.get_by_label("Name", exact=True).fill("servers")
    page.get_by_label("Pool", exact=True).select_option("main")
    page.get_by_role("button", name="Issue a token").click()
    expect(page.get_by_text("tide_reporter_")).to_be_visible()
    assert_accessible(page)

    book(owner, admin, 2, at(8), at(10))
    tick.tick()
    report(pool.nodes.get(), {1: "visitor", 5: "owner"})
    page.get_by_role("link", name="Login names").click()
    assert_accessible(page)
    for name in ("Pools", "Live use"):
        page.get_by_role("link", name=name, exact=True).click()
    page.get_by_role("link", name="Used by someone else").click()
    expect(page.get_by_role("row").filter(has_text="visitor")).to_contain_text("Used by someone else")
    assert_accessible(page)
