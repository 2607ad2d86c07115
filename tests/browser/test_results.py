from playwright.sync_api import expect

from scheduling.services import tick
from tests.support import build
from tests.support.carbon import finish_at_eleven, waiting_for_ten
from tests.support.output import prints
from tests.support.pages import assert_accessible, sign_in
from tests.support.queueing import submit

LOG = "".join(f"\x1b[32mINFO\x1b[0m epoch {n} \x1b[1;44m loss \x1b[0m {1 / n:.4f}\n" for n in range(1, 1500))


def test_a_log_opens_at_its_end_follows_and_is_searched_and_downloaded(live_server, page, owner, clock):
    build.pool("lab", nodes=[8], backend="local")
    task = submit(owner)
    tick.tick()
    prints(task, text := f"{LOG}\x1b[31mWarning:\x1b[0m <slow>\n\r 10%|█    |")
    sign_in(page, live_server, owner)
    page.goto(live_server.url + task.get_absolute_url())
    log = page.get_by_role("log")
    expect(log.get_by_text("Warning:")).to_be_in_viewport()
    assert_accessible(page)

    prints(task, text := f"{text}\r 60%|███  |")
    expect(log).to_contain_text("60%", timeout=30_000)
    expect(log).not_to_contain_text("10%")
    expect(log.get_by_text("Warning:")).to_be_in_viewport()

    page.get_by_role("searchbox", name="Text to find").fill("epoch 77")
    page.keyboard.press("Enter")
    expect(page.get_by_text("11 matching lines")).to_be_visible()
    assert_accessible(page)
    log.get_by_role("link", name="77", exact=True).click()
    expect(log.get_by_text("INFO").first).to_be_in_viewport()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == text.encode()


def test_a_receipt_leads_to_its_workings(live_server, page, owner, clock):
    task = waiting_for_ten(owner)
    finish_at_eleven(task, clock)
    sign_in(page, live_server, owner)
    page.goto(live_server.url + task.get_absolute_url())
    page.get_by_role("link", name="How it adds up").click()
    expect(page.get_by_role("group", name="Unshifted")).to_contain_text("1 GPU × 400 W (rated) × PUE 1")
    assert_accessible(page)
