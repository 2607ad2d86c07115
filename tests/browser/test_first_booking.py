"""The whole path as people take it, from an empty database, with every process real."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.build import PASSWORD

PROMPTLY = timedelta(seconds=10)
TWO_GPUS = re.compile(r"I have GPUs GPU-[\w-]+,GPU-[\w-]+")


def signed_in(browser, installation, name):
    page = browser.new_context(base_url=installation.url).new_page()
    page.goto("/")
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    return page


def test_a_request_is_approved_starts_runs_a_task_and_ends_by_itself(shared, installation, browser):
    installation.migrated().tide(
        "import_nodes", shared / "data/inventory/gpustack", "--pool", "lab", "--backend", "local"
    )
    api = installation.add_user("admin", "--admin")
    installation.tide("adduser", "applicant", "--password-stdin", input=PASSWORD)
    with installation.serving():
        [pool] = api.get(f"{installation.url}/api/compute-tide/bootstrap").json()["snapshot"]["pools"]
        assert (pool["nodes"], pool["totalGpu"]) == (40, 183)
        applicant, admin = (signed_in(browser, installation, name) for name in ("applicant", "admin"))

        applicant.get_by_role("link", name="Book in lab").click()
        applicant.locator("[name=gpu_model]").select_option("H200 SXM5")  # its GPUs have UUIDs
        applicant.locator("[name=gpus]").fill("2")
        start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=15)
        for name, moment in (("start", start), ("end", start + timedelta(seconds=15))):
            field = applicant.locator(f"input[name={name}]")
            field.evaluate("input => { input.type = 'text' }")  # the picker has no seconds
            field.fill(moment.isoformat())
        applicant.get_by_role("button", name="Send the request").click()
        state = expect(applicant.locator("main .badge").first)
        state.to_have_text("Pending")

        admin.goto("/approvals/")
        admin.get_by_role("button", name="Approve", exact=True).click()
        admin.goto("/tasks/new/?reservation=1")
        admin.get_by_label("Command").fill('echo "I have GPUs $CUDA_VISIBLE_DEVICES"')
        admin.get_by_role("button", name="Submit task").click()

        state.to_have_text("Running", timeout=60_000)
        expect(admin.get_by_role("log")).to_contain_text(TWO_GPUS, timeout=60_000)
        expect(applicant.locator("main")).to_contain_text(TWO_GPUS, timeout=60_000)
        state.to_have_text("Ended", timeout=60_000)
        times = api.get(f"{installation.url}/api/v1/reservations/1").json()

    for due, done in (("start", "started_at"), ("end", "closed_at")):
        assert (
            timedelta()
            <= datetime.fromisoformat(times[done]) - datetime.fromisoformat(times[due])
            <= PROMPTLY
        )
    installation.tide("check_ledger")
