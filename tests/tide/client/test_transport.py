"""The client against a server of ours that misbehaves on cue."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tide.client import Client, NotSignedIn, TideError, Unreachable, credentials
from tide.client.credentials import Credentials
from tide.client.transport import Transport

TOKEN = "tide_secret"
DROP = None


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        if reply := self.server.replies.pop(0):
            status, body = reply
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("tide.client.transport.FIRST_PAUSE_S", 0)
    monkeypatch.setattr("tide.client.tasks.POLL_S", 0)
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.http = Transport(Credentials(server.url, TOKEN), timeout_s=10, retries=3)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def task(state, attempts):
    blank = dict.fromkeys(
        ("name", "reason", "owner", "project", "pool", "reservation", "gpus", "submitted_at", "started_at")
    )
    ended_at = "2030-01-07T09:00:00Z" if state == "finished" else None
    return 200, blank | {"id": 1, "state": state, "ended_at": ended_at, "attempts": [{}] * attempts}


def piece(text, attempt, is_complete):
    return 200, {
        "text": text,
        "attempt": attempt,
        "next_offset": len(text),
        "has_more": False,
        "is_complete": is_complete,
    }


def test_a_submission_whose_answer_is_lost_is_repeated_under_the_same_key(server):
    server.replies = [DROP, (502, "Bad gateway"), (429, {"detail": "Slow down"}), task("pending", 0)]
    assert Client(server.url, TOKEN).submit("true", reservation=1).id == 1
    keys = [request.headers["Idempotency-Key"] for request in server.seen]
    assert keys[0]
    assert keys == [keys[0]] * 4


@pytest.mark.parametrize(("repeatable", "sent"), [(False, 1), (True, 4)])
def test_only_what_is_harmless_is_repeated_and_not_for_ever(server, repeatable, sent):
    server.replies = [DROP] * 5
    with pytest.raises(Unreachable, match="No answer"):
        server.http.send("POST", "things", repeatable=repeatable)
    assert len(server.seen) == sent


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((302, ""), "redirects to /elsewhere"),
        ((307, ""), "redirects to /elsewhere"),
        ((200, "<html>Sign in to the guest network"), "does not answer as Compute Tide"),
        ((500, f"Bearer {TOKEN}"), "failed"),
        ((401, {"detail": f"Bad header: Bearer {TOKEN}"}), "Bad header"),
    ],
)
def test_the_token_follows_no_redirect_and_is_in_no_error(server, reply, message):
    server.replies, client = [reply, (200, {})], Client(server.url, TOKEN)
    with pytest.raises(TideError, match=message) as error:
        client.pools()
    assert len(server.seen) == 1
    assert TOKEN not in f"{error.value!r} {vars(error.value)} {client!r} {vars(client._http)}"


def test_following_goes_through_an_outage_and_a_second_attempt(server):
    server.replies = [
        *(piece("", 0, False), piece("one ", 1, False), DROP, piece("two ", 1, True), task("pending", 1)),
        *(piece("", 1, True), task("running", 2), piece("three", 2, True), task("finished", 2)),
    ]
    assert "".join(Client(server.url, TOKEN, retries=0).logs(1, follow=True)) == "one two three"
    assert server.seen[-2].path.endswith("offset=0&attempt=2")


def test_a_token_is_used_only_with_the_server_that_it_is_for(monkeypatch):
    credentials.save(Credentials("https://one.invalid", TOKEN))
    assert credentials.resolve("one.invalid/", None).token == TOKEN
    monkeypatch.setenv("TIDE_URL", "https://two.invalid")
    with pytest.raises(NotSignedIn, match="not signed in to"):
        credentials.resolve(None, None)
    monkeypatch.setenv("TIDE_TOKEN", "other")
    assert credentials.resolve(None, None) == Credentials("https://two.invalid", "other")
    assert credentials.resolve("https://one.invalid", None).token == TOKEN


def test_a_token_file_that_others_can_read_is_refused():
    credentials.save(Credentials("https://one.invalid", TOKEN)).chmod(0o644)
    with pytest.raises(TideError, match="Others can get at"):
        Client()


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("file:///tmp/x", TOKEN),
        (f"https://me:{TOKEN}@one.invalid", TOKEN),
        ("http://[", TOKEN),
        ("one.invalid", f"{TOKEN}\nX: y"),
    ],
)
def test_a_bad_address_or_token_is_refused_without_being_quoted(url, token):
    with pytest.raises(TideError) as error:
        Client(url, token)
    assert TOKEN not in str(error.value)
