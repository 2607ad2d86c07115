"""The page, the API and the command, over one sheet."""

import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from scheduling.models import Reservation
from tests.support.api import api, problem
from tests.support.build import at

pytestmark = pytest.mark.usefixtures("clock", "pool", "owner")

SHEET = b"Name;Date;From;To;GPUs\nowner;08/01/2030;9:00;17:00;2\n"
PAGE, ROUTE = "/reservations/import/", "/api/v1/reservations/import"
CHOICES = {"time_zone": "Europe/Berlin", "collisions": "refuse"}


def upload(data=SHEET):
    return SimpleUploadedFile("lab.csv", data)


def test_the_page_asks_about_dates_and_imports_only_what_was_previewed(client, admin):
    client.force_login(admin)
    first = client.post(PAGE, CHOICES | {"file": upload()})
    assert "could have the day or the month first" in first.text
    kept = (
        CHOICES | {name: first.context[name] for name in ("kept", "kept_name")} | {"date_order": "day_first"}
    )
    second = client.post(PAGE, kept | {"import": first.context["previewed"]})
    assert "Import 1 booking" in second.text
    assert not Reservation.objects.exists()
    assert client.post(PAGE, kept | {"import": second.context["previewed"]}).status_code == 302
    assert Reservation.objects.get().start == at(8, day=1)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"a,b\n1,2", "No column"), (b"x" * 800_000, "larger than 700 KiB"), (b"", "empty")],
    ids=["no table", "too large", "empty"],
)
def test_the_page_says_why_a_file_cannot_be_read(client, admin, data, message):
    client.force_login(admin)
    assert message in client.post(PAGE, CHOICES | {"file": upload(data)}).text


def test_only_admins_get_in(client, owner):
    client.force_login(owner)
    assert client.get(PAGE).status_code == 403
    problem(api(owner).post(ROUTE, {"file": upload()}, format="multipart"), 403)
    problem(api().post(ROUTE, {"file": upload()}, format="multipart"), 401)


def test_the_api_previews_refuses_and_imports(admin):
    def send(**fields):
        return api(admin).post(ROUTE, {"file": upload(), **fields}, format="multipart")

    assert problem(send(), 409)["rows"][0]["outcome"] == "ambiguous_date"
    assert send(date_order="day_first", preview=True).json()["rows"][0]["reservation"] is None
    assert send(date_order="day_first").json()["rows"][0]["reservation"] == Reservation.objects.get().pk
    assert "time_zone" in problem(send(time_zone="Mars"), 400)["errors"]


def test_the_command_names_the_option_that_would_help(tmp_path):
    (path := tmp_path / "lab.csv").write_bytes(SHEET)
    with pytest.raises(CommandError, match="--day-first or --month-first"):
        call_command("import_bookings", path, stdout=io.StringIO())
    call_command("import_bookings", path, "--month-first", stdout=(output := io.StringIO()))
    assert (
        "Row 2: New: owner, vision, main, GPUs: 2, 2030-08-01 09:00 to 2030-08-01 17:00." in output.getvalue()
    )
    assert Reservation.objects.get().state == "approved"


def test_an_admin_books_for_someone_else_on_the_request_page(client, admin, owner):
    client.force_login(admin)
    assert 'name="owner"' in client.get("/reservations/new/").text
    terms = {
        "pool": "main",
        "project": "vision",
        "gpus": 1,
        "start": "2030-01-08 09:00",
        "end": "2030-01-08 10:00",
    }
    client.post("/reservations/new/", terms | {"owner": "owner", "idempotency_key": "k"})
    assert Reservation.objects.get().owner == owner
