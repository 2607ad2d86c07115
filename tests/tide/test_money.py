"""Money as people and programs see it."""

import csv
import re
from decimal import Decimal

import pytest

from scheduling.errors import Invalid
from scheduling.models import Price, Task
from scheduling.services.admin import prices
from tests.support import build
from tests.support.api import api, problem
from tests.support.booking import book
from tests.support.build import at
from tests.support.forms import form_of
from tests.support.history import booked, ran

pytestmark = pytest.mark.usefixtures("clock")
BOOKING = {
    "project": "vision",
    "pool": "main",
    "gpus": 2,
    "start": at(9).isoformat(),
    "end": at(12).isoformat(),
}
TASK = {"pools": ["lab"], "limit_s": 7200, "roles": [{"command": "true", "gpus": 2}]}


@pytest.fixture
def lab(db):
    made = build.pool("lab", nodes=[4], backend="local")
    build.node(made, "small", 4, model="T4", gpu_memory_gib=16)
    return made


@pytest.fixture
def priced(pool, lab):
    for where, model, rate in ((pool, "", "1.5"), (lab, "A100", "2"), (lab, "T4", "0.25")):
        prices.set_price(None, where, model, at(0).date(), Decimal(rate), "EUR")


def test_without_a_price_nothing_mentions_money(client, owner, project, pool, lab):
    ran(project, pool, 1, at(1), at(2))
    client.force_login(owner)
    for path in ("/reports/", "/reports/usage.csv", "/reservations/new/", "/tasks/new/notebook/"):
        assert not re.search("cost|price|statement|currency", client.get(path).text, re.IGNORECASE), path
    assert api(owner).post("/api/v1/reservations/preview", BOOKING).json()["cost"] is None


def test_a_reservation_costs_what_its_preview_said(client, owner, admin, pool, priced, clock):
    prices.set_price(admin, pool, "", at(0, day=1).date(), Decimal("0.5"))
    start, end = at(22), at(1, day=1)
    terms = BOOKING | {"start": start.isoformat(), "end": end.isoformat()}
    foreseen = api(owner).post("/api/v1/reservations/preview", terms).json()["cost"]
    assert foreseen == {"least": "7.00", "most": "7.00", "currency": "EUR"}
    client.force_login(owner)
    assert "7.00 EUR" in client.get("/reservations/new/", terms).text
    made = book(owner, admin, 2, start, end)
    clock.move_to(at(8, day=1))
    assert api(owner).get(f"/api/v1/groups/{made.group_id}/statement").json()["total"] == "7.00"


def test_a_series_costs_the_sum_of_its_dates(owner, priced):
    repeats = BOOKING | {"every": "day", "until": at(0, day=2).date().isoformat()}
    assert api(owner).post("/api/v1/series/preview", repeats).json()["cost"]["most"] == "27.00"


def test_a_tasks_cost_spans_the_models_that_it_might_get(owner, admin, priced):
    def cost(task):
        found = api(owner).post("/api/v1/tasks/preview", task).json()["cost"]
        return found["least"], found["most"]

    assert cost(TASK) == ("1.00", "8.00")
    assert cost(TASK | {"gpu_memory_gib": 40, "array": "1-3"}) == ("24.00", "24.00")
    held = book(owner, admin, 2, at(9), at(12), pool="lab")
    assert cost({"roles": TASK["roles"], "reservation": held.pk}) == ("0.00", "0.00")


def test_the_notebook_form_shows_its_cost_and_a_refresh_opens_nothing(client, owner, priced):
    client.force_login(owner)
    page = client.get("/tasks/new/notebook/")
    assert re.search(r"\d\.\d\d to \d+\.00 EUR", page.text)
    typed = form_of(page).data | {"hours": 3, "gpu_model": "T4"}
    assert "0.75 EUR" in client.post("/tasks/new/notebook/", typed, headers={"HX-Request": "true"}).text
    assert not Task.objects.exists()


def test_the_page_the_file_the_api_and_the_reports_agree(
    client, owner, stranger, project, pool, priced, clock
):
    hold = booked(project, pool, 4, at(9), at(12))
    ran(build.project("=other", stranger, in_group="audio"), pool, 1, at(9), at(10), borrowing=hold)
    clock.move_to(at(15))
    client.force_login(owner)
    rows = list(csv.DictReader(client.get("/reports/statement.csv").text.splitlines()))
    assert [(row["use"], row["cost"]) for row in rows] == [("reserved", "18.00"), ("lent", "-1.50")]
    for path in ("/reports/statement/", "/reports/", "/reports/usage.csv"):
        assert "16.50" in client.get(path).text, path
    report = api(owner).get("/api/v1/reports/usage").json()
    assert [row["cost"] for row in report["rows"]] == ["16.50", None]
    other = report["rows"][1]["id"]
    for path in ("/reports/statement/", "/reports/statement.csv"):
        assert client.get(path, {"group": other}).status_code == 403
    assert problem(api(owner).get(f"/api/v1/groups/{other}/statement"), 403)


def test_an_admins_statement_leads_to_the_groups_that_have_charges(
    client, admin, owner, stranger, project, pool, priced, clock
):
    other = build.project("speech", stranger, in_group="audio")
    booked(project, pool, 1, at(9), at(10))
    booked(other, pool, 4, at(10), at(12))
    clock.move_to(at(15))
    client.force_login(admin)
    page = client.get("/reports/statement/").text
    rows = re.findall(r'href="(\?group=\d+)">(.+?)</a></th><td class="num">(.+?)<', page)
    assert [row[1:] for row in rows] == [("audio", "12.00"), (project.group.name, "1.50")]
    assert "Statement of audio" in client.get(f"/reports/statement/{rows[0][0]}").text
    assert "Nothing was charged" in client.get("/reports/statement/?group=&month=2029-12").text
    assert client.get("/reports/statement.csv").status_code == 200


def test_an_admin_sets_and_withdraws_prices(client, admin, pool):
    client.force_login(admin)
    form_of(client.get("/prices/new/?pool=main")).send(client, per_gpu_hour="0.125", currency="cny")
    assert "0.125 CNY" in client.get("/prices/").text
    later = {"pool": "main", "start": "2030-02-01", "per_gpu_hour": 0.1}
    made = api(admin).post("/api/v1/prices", later).json()
    assert (made["per_gpu_hour"], made["currency"], made["since"]) == (
        "0.10",
        "CNY",
        "2030-02-01T00:00:00+00:00",
    )
    for wrong in ("-1", "0.00001", "NaN", "1e9"):
        assert problem(api(admin).post("/api/v1/prices", later | {"per_gpu_hour": wrong}), 400)
    assert api(admin).delete(f"/api/v1/prices/{made['id']}").status_code == 204
    assert str(Price.objects.get()) == "0.125 CNY"


def test_a_price_that_a_later_one_has_already_replaced_is_refused(clock, admin, pool):
    prices.set_price(admin, pool, "A100", at(0).date(), Decimal(2), "EUR")
    with pytest.raises(Invalid, match="would never apply"):
        prices.set_price(admin, pool, "a100", at(0, day=-1).date(), Decimal(1))
    assert Price.objects.count() == 1
