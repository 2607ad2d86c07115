import pytest
from playwright.sync_api import expect

from tests.support import build
from tests.support.pages import PHONE, assert_accessible, sign_in

pytestmark = pytest.mark.urls("tests.browser.specimen")


@pytest.fixture
def specimen(live_server, page, admin):
    """Fails the test if the browser complains, as it does of anything that the CSP blocks."""
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    sign_in(page, live_server, admin)
    page.goto(f"{live_server.url}/specimen/")
    assert complaints == []
    return page


def test_every_piece_is_accessible_in_both_themes(specimen):
    assert_accessible(specimen)


def test_charts_read_out_their_values_to_the_pointer_and_the_keyboard(specimen):
    bars, tooltip = specimen.locator(".chart-plot").nth(2), specimen.locator(".tooltip")
    specimen.set_viewport_size({"width": 1360, "height": 2400})
    bars.locator(".chart-column").nth(2).hover()
    expect(tooltip).to_have_text("Mar Time: -6 kg Region: 14 kg")
    bars.press("ArrowRight")
    expect(tooltip).to_be_visible()
    expect(tooltip).to_have_text("Apr Time: 44 kg Region: 31 kg")


def test_boxes_are_ticked_together_and_code_is_copied(specimen):
    specimen.get_by_label("Select all").check()
    expect(specimen.get_by_label("Select failed")).to_be_checked()
    specimen.context.grant_permissions(["clipboard-read", "clipboard-write"])
    specimen.get_by_label("Copy").click()
    assert specimen.evaluate("navigator.clipboard.readText()") == "export CUDA_VISIBLE_DEVICES=0,1"


def test_a_second_click_sends_nothing(specimen):
    sent = []
    specimen.route("**/specimen/", lambda route: (sent.append(route.request), route.fulfill(status=204)))
    specimen.get_by_label("Start", exact=True).fill("2030-01-07T09:00")
    for _ in range(2):
        specimen.get_by_role("button", name="Send").click()
        specimen.wait_for_timeout(200)
    assert len(sent) == 1


def test_the_menu_and_dialogs_work_on_a_phone_without_scripts(live_server, browser, admin, owner):
    with browser.new_context(viewport=PHONE, java_script_enabled=False) as context:
        page = context.new_page()
        sign_in(page, live_server, admin)
        page.goto(f"{live_server.url}/account/")
        page.keyboard.press("Tab")
        expect(page.get_by_text("Skip to content")).to_be_focused()
        page.get_by_label("Open the menu").press("Enter")
        page.get_by_role("link", name="People").click()
        page.get_by_role("link", name="owner").click()
        page.get_by_role("button", name="Deactivate", exact=True).click()
        page.get_by_role("button", name="Deactivate the user").click()
        expect(page.get_by_role("button", name="Reactivate")).to_be_visible()


def test_someone_is_invited_joins_and_makes_a_token(live_server, page, admin):
    page.goto(f"{live_server.url}/people/invitations/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(build.PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Who is it for?").fill("the new student")
    page.get_by_role("button", name="Make a link").click()
    assert_accessible(page)
    link = page.locator(".code pre").inner_text()
    page.get_by_label("Sign out").click()
    page.goto(link)
    page.get_by_label("Username").fill("student")
    for label in "Password", "Password again":
        page.get_by_label(label, exact=True).fill(build.PASSWORD)
    page.get_by_role("button", name="Create account").click()
    page.goto(f"{live_server.url}/account/tokens/")
    page.get_by_label("Name").fill("laptop")
    page.get_by_role("button", name="Create token").click()
    expect(page.locator(".code pre")).to_contain_text("tide_")
    assert_accessible(page)
