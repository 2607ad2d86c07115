from itertools import combinations

from playwright.sync_api import expect

from scheduling.models import Task
from tests.support import build
from tests.support.build import at
from tests.support.history import ran
from tests.support.pages import PHONE, sign_in

OVERFLOWING = "all => all.filter((one) => one.scrollWidth > one.clientWidth + 1).map((one) => one.innerText)"


def test_a_task_with_a_long_name_is_submitted_and_stays_in_its_cell(live_server, page, owner):
    build.pool("lab", nodes=[8], backend="local")
    sign_in(page, live_server, owner)
    page.goto(f"{live_server.url}/tasks/new/")
    page.get_by_label("Command").fill("true")
    page.get_by_label("Name").first.fill("wide" * 15)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Submitted wide")).to_be_visible()
    assert Task.objects.get().state == "pending"

    for size in (page.viewport_size, PHONE):
        page.set_viewport_size(size)
        for path in ("/queue/", "/tasks/"):
            page.goto(live_server.url + path)
            assert page.locator("td, td a.title-link").evaluate_all(OVERFLOWING) == [], path


def test_buttons_on_a_phone_are_large_enough_for_a_finger(live_server, page, admin, pool):
    sign_in(page, live_server, admin)
    page.set_viewport_size(PHONE)
    for path in ("/timeline/", "/pools/", "/carbon/"):
        page.goto(live_server.url + path)
        heights = page.locator(".button:visible").evaluate_all("all => all.map((each) => each.offsetHeight)")
        assert min(heights) >= 44, path


def test_every_bar_keeps_its_name_on_a_phone(live_server, page, admin, pool, clock):
    for index in range(8):
        ran(build.project(f"speech-{index}-lab", admin), pool, 1, at(index), at(index, 30 - index))
    clock.move_to(at(12))
    sign_in(page, live_server, admin)
    page.set_viewport_size(PHONE)
    page.goto(f"{live_server.url}/reports/?by=project")
    chart = page.locator(".chart-plot").first
    boxes = [each.bounding_box() for each in chart.locator("text:visible", has_text="speech").all()]
    assert len(boxes) == 8
    for one, other in combinations(boxes, 2):
        assert one["x"] + one["width"] <= other["x"] or abs(one["y"] - other["y"]) >= one["height"]
    frame = chart.bounding_box()
    assert max(each["y"] + each["height"] for each in boxes) <= frame["y"] + frame["height"]
