import json

import pytest
from django.test import Client

from scheduling.models import Reservation
from tests.support.api import api, problem
from tests.support.contract import ROOT, form

pytestmark = pytest.mark.usefixtures("clock", "pool")
CREATE = f"{ROOT}/reservations"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"project": ', 400, "not valid JSON"),
        (b"\xff\xfe", 400, "not valid JSON"),
        (b'{"gpuCount": NaN}', 400, "not valid JSON"),
        (b'{"project": "\\ud800"}', 400, "not valid JSON"),
        (b"[]", 400, "JSON object"),
        (b'{"a":' * 30 + b"1" + b"}" * 30, 400, "nested"),
        (b"[" * 100_000, 400, "not valid JSON"),
        (form(purpose="x" * 2_000_000), 413, "large"),
        (form(purpose="x" * 2001), 400, "purpose"),
        (form(project="a\0b"), 400, "project contains a NUL"),
        (form(project=7), 400, "project: This must be a string"),
        (form(gpuCount="2"), 400, "gpuCount: This must be a whole number"),
        (form(gpuCount=True), 400, "gpuCount: This must be a whole number"),
        (form(gpuCount=1.5), 400, "gpuCount: This must be a whole number"),
        (form(gpuCount=None), 400, "gpuCount"),
        (form(gpuCount=-1), 400, "gpuCount"),
        (form(memoryGb=10**40), 400, "memoryGb"),
        (form(startAt=5), 400, "startAt"),
        (form(startAt="0001-01-01T00:00:00+14:00"), 400, "startAt"),
        (form(endAt="9999-12-31T23:59:59-12:00"), 400, "endAt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_naming_the_cause(owner, body, status, cause):
    raw = body if isinstance(body, bytes) else json.dumps(body)
    assert cause in problem(api(owner).post(CREATE, raw, content_type="application/json"), status)["detail"]
    assert not Reservation.objects.exists()


@pytest.mark.parametrize(
    "path", ["bootstrap/", "nothing", "reservations/x/lifecycle", f"nodes/{'9' * 30}/migrate"]
)
def test_an_unknown_path_is_a_404_and_never_a_redirect(admin, path):
    reply = api(admin).post(f"{ROOT}/{path}", {"action": "approve", "targetPool": "main"})
    assert "There is no" in problem(reply, 404)["detail"]


def test_a_missing_or_revoked_token_is_a_401(owner, clock):
    assert "Bearer" in problem(api().get(f"{ROOT}/bootstrap"), 401)["detail"]
    client = api(owner)
    owner.tokens.update(revoked_at=owner.date_joined)
    assert "revoked" in problem(client.get(f"{ROOT}/bootstrap"), 401)["detail"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "http://testserver"}, 200),
        ({"Origin": "http://frontend.test"}, 200),
        ({"X-CSRFToken": "a" * 32}, 200),
    ],
)
def test_a_session_needs_a_csrf_token_or_a_known_origin(owner, settings, headers, status):
    settings.CORS_ALLOWED_ORIGINS = ["http://frontend.test"]
    client = Client(enforce_csrf_checks=True)
    client.force_login(owner)
    client.cookies["csrftoken"] = "a" * 32
    reply = client.post(CREATE, form(), "application/json", headers=headers)
    assert reply.status_code == status
    assert ("Access-Control-Allow-Origin" in reply) == (headers.get("Origin") == "http://frontend.test")


def test_too_many_requests_are_told_when_to_come_back(owner, stranger, settings, clock):
    settings.TIDE_REQUESTS_PER_MINUTE = 2
    *allowed, refused = (api(owner).get(f"{ROOT}/bootstrap") for _ in range(3))
    assert [reply.status_code for reply in allowed] == [200, 200]
    assert problem(refused, 429)
    assert refused["Retry-After"] == "60"
    assert api(stranger).get(f"{ROOT}/bootstrap").status_code == 200


def test_the_generated_document_is_valid_and_has_no_warnings(owner):
    from django.core.management import call_command

    call_command("spectacular", "--validate", "--fail-on-warn", "--file", "/dev/null")
    assert "/api/compute-tide/bootstrap" in api(owner).get("/api/openapi.json").json()["paths"]


def test_the_frontend_is_served_only_behind_the_sign_in(client, owner, settings, tmp_path):
    settings.TIDE_FRONTEND_DIR = str(tmp_path)
    (tmp_path / "index.html").write_text("the frontend")
    (tmp_path / ".env").write_text("secret")
    assert client.get("/frontend/").status_code == 302
    client.force_login(owner)
    assert client.get("/frontend/some/route").getvalue() == b"the frontend"
    for path in (".env", "../secret.txt", "missing.js"):
        assert client.get(f"/frontend/{path}").status_code == 404
