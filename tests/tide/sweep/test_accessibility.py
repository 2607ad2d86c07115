from tests.support.pages import assert_accessible, sign_in


def test_every_page_is_accessible_in_both_themes_and_fits_a_phone(live_server, page, world, calls, faults):
    """As the admin, who is shown the most, except for the pages that come before signing in."""
    pages = {call.route: call for call in calls if call.method == "GET" and not call.is_api}
    del pages["^frontend/(?P<path>.*)$"]  # not ours
    seen = set()
    for call in sorted(pages.values(), key=lambda call: "anonymous" not in call.allowed):
        if "anonymous" not in call.allowed:
            sign_in(page, live_server, world.admin)
        answer = page.request.get(live_server.url + call.url)
        if answer.text().lstrip().lower().startswith("<!doctype html") and answer.url not in seen:
            seen.add(answer.url)
            page.goto(answer.url)
            try:
                assert_accessible(page)
            except AssertionError as fault:
                faults.check(False, call, str(fault)[:600])
    faults.raise_any()
    assert len(seen) > 60
