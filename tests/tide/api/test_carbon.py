import pytest

from hardware.models import CarbonSource
from tests.support.api import api, problem
from tests.support.carbon import finish_at_eleven, waiting_for_ten

CARBON = "/api/v1/carbon"


@pytest.fixture
def task(clock, owner):
    return waiting_for_ten(owner)


def test_anyone_signed_in_reads_and_only_admins_change(task, owner, stranger):
    source = f"{CARBON}/sites/{task.pool.site_id}/source"
    for path in ("sites", "receipts", "receipts/totals", "options", "boards"):
        problem(api().get(f"{CARBON}/{path}"), 401)
        assert api(stranger).get(f"{CARBON}/{path}").status_code == 200
    for client in (api(owner), api(stranger)):
        problem(client.put(source, {"kind": "gb"}), 403)
        problem(client.delete(source), 403)
        problem(client.patch(f"{CARBON}/options", {"advise_only": True}), 403)
        problem(client.post(f"{CARBON}/boards", {"name": "T4", "watts": 60}), 403)
        problem(client.delete(f"{CARBON}/boards?name=T4"), 403)


def test_a_site_has_its_hours_capacity_and_planned_work(task, stranger):
    site = api(stranger).get(f"{CARBON}/sites/{task.pool.site_id}").json()
    assert (site["present"]["grams_per_kwh"], site["reading_age_s"], site["free_gpus"]) == (400, 0, 16)
    assert [(each["task"], each["start"]) for each in site["planned"]] == [
        (task.pk, "2030-01-07T10:00:00+00:00")
    ]
    assert [hour["planned_gpus"] for hour in site["hours"][24:28]] == [0, 0, 1, 0]
    problem(api(stranger).get(f"{CARBON}/sites/999"), 404)


def test_an_admin_chooses_a_source_whose_key_is_never_shown(pool, admin):
    client, path = api(admin), f"{CARBON}/sites/{pool.site_id}/source"
    assert "region" in problem(client.put(path, {"kind": "watttime"}), 400)["errors"]
    reply = client.put(path, {"kind": "electricity_maps", "region": "DE", "secret": "hush-hush"})
    assert (reply.json()["source"]["credit"], reply.json()["reading_age_s"]) == ("Electricity Maps", None)
    assert "hush" not in reply.text + client.get(f"{CARBON}/sites").text
    assert client.delete(path).status_code == 204
    assert not CarbonSource.objects.exists()


def test_an_admin_sets_options_and_boards(admin):
    client = api(admin)
    assert client.patch(f"{CARBON}/options", {"advise_only": True}).json()["advise_only"]
    problem(client.patch(f"{CARBON}/options", {"min_gain_pct": 101}), 400)
    edited = {"name": "T4", "watts": 60, "built_in_watts": 70, "edited": True}
    assert edited in client.post(f"{CARBON}/boards", {"name": "T4", "watts": 60}).json()
    assert edited not in client.delete(f"{CARBON}/boards?name=T4").json()


def test_a_receipt_is_on_its_task_in_the_list_and_in_the_totals(task, clock, stranger):
    client = api(stranger)
    assert client.get(f"/api/v1/tasks/{task.pk}").json()["receipt"] is None
    finish_at_eleven(task, clock)
    receipt = client.get(f"/api/v1/tasks/{task.pk}").json()["receipt"]
    assert (receipt["grams"], receipt["time_saved_grams"], receipt["added_wait_s"]) == (40, 120, 7200)
    assert client.get(f"{CARBON}/receipts?task={task.pk}").json()["results"] == [receipt]
    (row,) = client.get(f"{CARBON}/receipts/totals?by=project&first=2030-01").json()["rows"]
    assert (row["name"], row["baseline_grams"], row["region_saved_grams"]) == ("vision", 160, 0)
    assert client.get(f"{CARBON}/receipts/totals?last=2029-12").json()["total"]["grams"] is None
