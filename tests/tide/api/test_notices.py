import pytest

from scheduling.services import reservations
from scheduling.services.reservations import Action
from tests.support.api import api, problem
from tests.support.booking import ask
from tests.support.build import at
from tests.support.history import booked
from tests.support.receivers import Receiver, deliver_all

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def rejected(owner, approver):
    return reservations.act(approver, ask(owner, 2, at(10), at(12)).pk, Action.REJECT, "hush")


@pytest.mark.parametrize("path", ["notices", "webhooks", "deliveries", "events", "overview", "reports/usage"])
def test_nothing_is_open_to_the_anonymous(db, path):
    problem(api().get(f"/api/v1/{path}"), 401)


def test_i_list_and_read_only_my_own_notices(rejected, owner, stranger):
    (notice,) = api(owner).get("/api/v1/notices?unread=true").json()["results"]
    assert (notice["kind"], notice["note"], notice["reservation"]) == (
        "reservation.rejected",
        "hush",
        rejected.pk,
    )
    assert api(stranger).get("/api/v1/notices").json()["results"] == []
    assert api(owner).post("/api/v1/notices/read", {"only": notice["id"]}).json() == {"unread": 0}
    assert api(owner).get("/api/v1/notices?unread=true").json()["results"] == []


def test_i_choose_my_mail_and_make_and_revoke_my_calendar(client, owner):
    mine = api(owner)
    assert mine.put("/api/v1/notices/mail", {"topics": ["tasks"]}).json() == {"topics": ["tasks"]}
    problem(mine.put("/api/v1/notices/mail", {"topics": ["gossip"]}), 400)
    address = mine.post("/api/v1/notices/calendar").json()["url"]
    assert client.get(address).status_code == 200
    assert mine.delete("/api/v1/notices/calendar").status_code == 204
    assert client.get(address).status_code == 404


def test_an_admin_manages_webhooks_and_sees_the_secret_once(admin, approver, pool):
    with Receiver() as receiver:
        asked = {"name": "chat", "url": receiver.url, "topics": ["tasks"], "pool": "main"}
        problem(api(approver).post("/api/v1/webhooks", asked), 403)
        made = api(admin).post("/api/v1/webhooks", asked).json()
        path = f"/api/v1/webhooks/{made['id']}"
        assert made.pop("secret").startswith("whsec_")
        assert api(admin).patch(path, {"pool": None}).json() == made | {"pool": None}
        assert Receiver.SECRET_PATH not in str(made)
        delivery = api(admin).post(f"{path}/test").json()
        deliver_all()
    assert api(admin).get(f"/api/v1/deliveries/{delivery['id']}").json()["state"] == "sent"
    assert "already" in problem(api(admin).post("/api/v1/webhooks", asked), 400)["detail"]
    problem(api(approver).get("/api/v1/deliveries"), 403)
    assert api(admin).delete(path).status_code == 204


def test_a_note_is_neither_shown_to_nor_found_by_an_outsider(rejected, teammate, stranger):
    def notes(user, query):
        return [event["note"] for event in api(user).get(f"/api/v1/events?{query}").json()["results"]]

    assert (notes(teammate, "text=hush"), notes(stranger, "text=hush")) == (["hush"], [])
    assert notes(stranger, f"reservation={rejected.pk}") == ["", ""]


def test_reports_and_the_overview_give_the_ledgers_figures(owner, stranger, project, pool):
    booked(project, pool, 3, at(6), at(9))
    report = api(stranger).get("/api/v1/reports/usage?by=project").json()
    assert [(row["name"], row["booked_gpu_hours"]) for row in report["rows"]] == [("vision", 6)]
    assert "2030-01" in problem(api(stranger).get("/api/v1/reports/usage?first=soon"), 400)["detail"]
    (site,) = api(stranger).get("/api/v1/overview").json()["sites"]
    counts = {"reserved": 3, "running_tasks": 0, "unavailable": 0, "occupied": 0, "free": 5}
    exact = {f"{name}_exact": count for name, count in counts.items()}
    assert site["pools"][0]["gpus"] == {"total": 8, **counts, **exact}
