import io

import pytest
from django.core.management import CommandError, call_command

from hardware.characters import plain
from hardware.importers.description import clean
from hardware.names import name_problem
from scheduling.models import Event, Group, Reservation
from scheduling.services.notifications import feed
from tests.support.api import api, problem
from tests.support.booking import ask
from tests.support.build import PASSWORD, at

HIDDEN = ["\x1b", "\x9b", "\u202e", "\u2066", "\u200f", "\u200b", "\u200d"]
DIRTY = f"a{'a'.join(HIDDEN)}z"

pytestmark = pytest.mark.usefixtures("clock")


@pytest.mark.parametrize("character", [*HIDDEN, "\n", "\t", "\u2028", "\ud800", "\u3164"])
def test_a_name_with_a_hidden_character_is_refused_by_its_code(character):
    assert f"U+{ord(character):04X}" in name_problem(f"vi{character}sion")


@pytest.mark.parametrize("name", ["视觉 组", "ראייה", "می\u200cخواهم", "👩\u200d🔬 lab", "हिन्दी"])
def test_any_script_may_be_a_name_or_text(name):
    assert (name_problem(name), plain(name), clean(name)) == ("", name, name)


def test_a_name_pasted_into_a_file_loses_its_direction_marks():
    assert clean("\u202agpu-01\u202c") == "gpu-01"


def test_every_way_of_naming_something_refuses_them(client, admin, pool, monkeypatch):
    name, period = "vi\u202esion", {"start": at(9), "end": at(10)}
    for path, body in {
        "projects": {"name": name},
        "pools": {"name": name, "site": "default"},
        "reservations": {"project": name, "pool": "main", "gpus": 1, **period},
        "tasks": {"pools": ["main"], "image": name, "roles": [{"command": "true"}]},
        "webhooks": {"name": name, "url": "https://chat.invalid/x", "topics": ["tasks"]},
    }.items():
        assert "U+202E" in str(problem(api(admin).post(f"/api/v1/{path}", body), 400)), path
    client.force_login(admin)
    for path, body in {
        "/account/tokens/": {"name": name},
        "/people/groups/new/": {"name": name, "weight": 1},
        "/people/invitations/": {"invitee": name, "group": Group.default().pk},
    }.items():
        assert "U+202E" in client.post(path, body).text, path
    monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD))
    with pytest.raises(CommandError, match="202E"):
        call_command("adduser", name, "--password-stdin")


def test_free_text_is_stored_without_them(owner, approver):
    made = ask(owner, 1, at(9), at(10), purpose=f"{DIRTY}\r\nmore", applicant=f"{DIRTY}\nmore")
    api(approver).post(f"/api/v1/reservations/{made.pk}/reject", {"reason": DIRTY})
    stored = (made.purpose, made.applicant, Event.objects.first().note)
    assert stored == ("aaaaaaaz\nmore", "aaaaaaaz more", "aaaaaaaz")


def test_text_that_was_stored_earlier_reaches_no_feed(owner, pool, project):
    ask(owner, 1, at(9), at(10))
    Reservation.objects.update(purpose=DIRTY)
    type(project).objects.update(name=DIRTY)
    assert not set(HIDDEN) & set(feed.calendar(feed.issue(owner)).decode())


@pytest.mark.parametrize("reason", ["   ", "\u3000\n", "\u200b"])
@pytest.mark.parametrize("path", ["/approvals/reject/", "/reservations/{}/reject/"])
def test_spaces_are_no_reason_for_a_rejection(client, owner, approver, path, reason):
    made = ask(owner, 1, at(9), at(10))
    client.force_login(approver)
    page = client.post(path.format(made.pk), {"requests": made.pk, "reason": reason}, follow=True)
    assert "give a reason" in page.text
    assert Reservation.objects.get().state == "pending"
