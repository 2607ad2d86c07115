import pytest

from tests.languages.english import EnglishFinder, typed_by_people
from tests.support.pages import assert_accessible, overflows, sign_in
from tests.tide.sweep.world import World

SHARDS = 4  # so that several workers share the pages


@pytest.fixture
def world(_every_page_exists, db):
    """Committed, and on the real clock, for the live server."""
    return World()


@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_page_is_accessible_fits_a_phone_and_is_all_in_chinese_if_asked(
    live_server, page, world, calls, faults, shard
):
    """As the admin, who is shown the most, except for the pages that come before signing in."""
    pages = {call.route: call for call in calls if call.method == "GET" and not call.is_api}
    del pages["^frontend/(?P<path>.*)$"]  # not ours
    del pages["api/docs"]  # browser/test_reference.py checks it, once its script has drawn it
    mine, seen = list(pages.values())[shard::SHARDS], set()

    find_english = EnglishFinder(typed_by_people())

    def check_chinese(call):
        page.set_extra_http_headers({"Accept-Language": "zh-CN"})
        page.reload()
        faults.check(page.evaluate("document.documentElement.lang") == "zh-hans", call, "is not zh-hans")
        faults.check(not (english := find_english(page.content())), call, "has English", english)
        faults.check(not (wide := overflows(page)), call, "overflows in Chinese", wide)
        page.set_extra_http_headers({})

    def check(call):
        answer = page.request.get(live_server.url + call.url)
        if answer.text().lstrip().lower().startswith("<!doctype html") and answer.url not in seen:
            seen.add(answer.url)
            page.goto(answer.url)
            try:
                assert_accessible(page)
            except AssertionError as fault:
                faults.check(False, call, str(fault)[:600])
            check_chinese(call)

    for call in (call for call in mine if "anonymous" in call.allowed):
        check(call)
    sign_in(page, live_server, world.admin)
    for call in (call for call in mine if "anonymous" not in call.allowed):
        check(call)
    faults.raise_any()
    assert len(seen) > 60 / SHARDS
