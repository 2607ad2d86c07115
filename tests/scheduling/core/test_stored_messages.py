from zoneinfo import ZoneInfo

import pytest

from hardware.phrases import CODES
from scheduling.core import bulk
from scheduling.core.access import Rights
from scheduling.engine.messages import Message
from scheduling.models import Event, EventKind, Reservation
from scheduling.models.message import loaded
from scheduling.services import reservations
from scheduling.services.notifications import rendering
from scheduling.services.reports import audit_log
from tests.support.booking import book
from tests.support.build import at
from tide.accounts.services import users


@pytest.fixture
def stored(db):
    def store(message):
        Event.objects.create(at=at(9), kind=EventKind.PEOPLE_CHANGED, message=message)
        loaded.cache_clear()
        return Event.objects.first().message

    yield store
    loaded.cache_clear()


@pytest.mark.parametrize(
    "data",
    [
        {"code": "no_such_code", "params": {}},
        {"code": "project_created", "params": {}},
        {"code": "shape", "params": {"gpus": "many", "pool": "main"}},
    ],
)
def test_a_message_that_cannot_be_worded_shows_the_english_that_it_had(stored, data):
    assert stored(Message.of(data, "As it was said.")) == "As it was said."


def test_an_old_row_keeps_its_text(stored):
    assert stored('{"code": "approved"} at 09:00 UTC') == '{"code": "approved"} at 09:00 UTC'


def test_a_stored_message_follows_a_rewording(stored, monkeypatch):
    said = Message("project_created", project="vision")
    monkeypatch.setitem(CODES, "project_created", "New project: {project}.")
    assert stored(said) == "New project: vision."


@pytest.mark.parametrize(("word", "count"), [("password", 1), ("maria", 1), ("params", 0), ("_changed", 0)])
def test_the_audit_log_is_searched_by_words_and_not_by_codes(stored, admin, word, count):
    stored(Message("password_changed", user="maria"))
    assert Event.objects.filter(audit_log.mentioning(Rights(admin), word)).count() == count


def test_a_bulk_write_keeps_the_data(owner, approver):
    reservation, said = book(owner, approver, 2, at(10), at(12)), Message("same_gpus_again", back_at=at(11))
    bulk.update(Reservation, ["remark"], [(said, reservation.pk)])
    assert Reservation.objects.get().remark.data == said.data


def test_a_notice_keeps_the_terms_of_its_time_and_uses_one_zone(owner, approver):
    reservation = book(owner, approver, 2, at(10), at(12))
    reservations.edit(owner, reservation.pk, {"gpus": 1, "end": at(11)})
    events = [reservation.events.get(kind=f"reservation.{kind}") for kind in ("approved", "changed")]
    approved, changed = (letter.lines(ZoneInfo("Asia/Tokyo")) for letter in rendering.write(events, None))
    assert approved[1].startswith("2 ")
    assert approved[1].endswith("21:00 (Asia/Tokyo)")
    assert changed[1].startswith("1 ")
    assert changed[1].endswith("20:00 (Asia/Tokyo)")
    assert "21:00 JST to" in changed[0]
    assert "UTC" not in changed[0]


def test_a_page_words_a_message_in_its_readers_zone_and_the_api_in_utc(client, owner, approver):
    reservation = book(owner, approver, 2, at(10), at(12))
    reservations.edit(owner, reservation.pk, {"end": at(11)})
    users.set_profile(owner, time_zone="Asia/Tokyo", email=owner.email)
    client.force_login(owner)
    assert "20:00 JST." in client.get(reservation.get_absolute_url()).text
    assert "11:00 UTC." in client.get("/api/v1/events").text
