from playwright.sync_api import expect

from tests.support.pages import assert_accessible, sign_in


def test_the_api_reference_lists_the_operations_accessibly(transactional_db, owner, page, live_server):
    sign_in(page, live_server, owner)
    page.goto(f"{live_server.url}/api/docs")
    expect(page.get_by_text("/api/compute-tide/bootstrap")).to_be_visible(timeout=60_000)
    assert_accessible(page)
