import pytest
from axes.models import AccessAttempt
from django.contrib.auth import get_user
from django.test import Client

from scheduling.models import Event
from tests.support.build import PASSWORD, at
from tide.accounts.models import Token

NEW_PASSWORD = {"new_password1": "another long password", "new_password2": "another long password"}


@pytest.fixture(autouse=True)
def as_owner(clock, client, owner):
    client.force_login(owner)


def test_times_follow_the_chosen_zone_which_is_named(client, owner):
    owner.tokens.create(name="laptop", digest="d", created_at=at(20))
    client.post("/account/", {"time_zone": "Asia/Shanghai", "email": owner.email})
    page = client.get("/account/tokens/").text
    assert "Times in Asia/Shanghai" in page
    assert "Tue 8 Jan" in page


def test_changing_the_address_takes_the_password(client):
    form = {"time_zone": "UTC", "email": "new@example.org"}
    assert "current_password" in client.post("/account/", form).context["form"].errors
    client.post("/account/", {**form, "current_password": PASSWORD})
    assert get_user(client).email == "new@example.org"
    assert "new@example.org" not in Event.objects.get().message


def test_a_new_password_keeps_this_session_and_ends_the_others(client, owner):
    other = Client()
    other.force_login(owner)
    client.post("/account/password/", {"current_password": PASSWORD, **NEW_PASSWORD})
    assert get_user(client).check_password("another long password")
    assert get_user(other).is_anonymous


def test_guessing_the_current_password_is_limited_and_no_guess_is_stored(client):
    guess = {"current_password": "a wrong password", **NEW_PASSWORD}
    assert [client.post("/account/password/", guess).status_code for _ in range(5)] == [200] * 4 + [429]
    stored = AccessAttempt.objects.get().post_data
    assert "wrong" not in stored
    assert "another" not in stored


def test_a_token_is_shown_once_and_works_until_revoked(client, owner):
    created = client.post("/account/tokens/", {"name": "laptop"})
    secret = created.context["secret"]
    assert secret in created.text
    assert "no-store" in created["Cache-Control"]
    assert secret not in client.post("/account/tokens/", {"name": "laptop"}).text
    assert Token.find(secret) == owner.tokens.get()
    client.post(f"/account/tokens/{Token.find(secret).pk}/revoke/")
    assert Token.find(secret) is None
