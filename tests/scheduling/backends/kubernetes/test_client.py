"""The official client against a stand-in that answers as an overloaded API server does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from scheduling.backends.base import Unreachable
from scheduling.backends.kubernetes import client
from scheduling.models import Cluster
from tests.support import kubernetes


def page(*names, token=None):
    return 200, {}, {"metadata": {"continue": token}, "items": [{"name": name} for name in names]}


def trouble(status, **headers):
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, {"message": "not now"}


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.replies:
            self.server.closing.wait()
            return
        status, headers, body = self.server.replies.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, settings, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as made:
        made.replies, made.paths, made.pauses, made.closing = [], [], [], threading.Event()
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{made.server_port}"}}],
            "users": [{"name": "u", "user": {"token": "hunter2"}}],
            "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}],
        }
        settings.TIDE_KUBECONFIG = tmp_path / "kubeconfig"
        settings.TIDE_KUBECONFIG.write_text(yaml.safe_dump(config))
        monkeypatch.setattr(client, "sleep", made.pauses.append)
        yield made
        made.closing.set()
        made.shutdown()


def nodes(context="test"):
    return [node["name"] for node in client.connect(Cluster(context=context)).nodes()]


def test_it_pages_and_waits_as_long_as_it_is_asked_to(server):
    server.replies = [page("a", token="more"), trouble(429, Retry_After="3"), trouble(503), page("b")]
    assert nodes() == ["a", "b"]
    assert "continue=more" in server.paths[-1]
    assert server.pauses[0] == 3
    assert 0.5 <= server.pauses[1] <= 1


@pytest.mark.parametrize(
    ("replies", "error"),
    [
        ([trouble(500)] * 4, "answers 500: not now"),
        ([trouble(429, Retry_After="600")], "answers 429"),
        ([(200, {}, b"<h1>Sign in</h1>")], "not an API server"),
        ([trouble(401)], "does not accept our credentials"),
        ([page("a", token="expired"), trouble(410)], "not now"),
    ],
)
def test_it_gives_up_rather_than_return_half_a_list(server, replies, error):
    server.replies = [*replies, page("never asked for")]
    with pytest.raises(Unreachable, match=error):
        nodes()
    assert len(server.replies) == 1


def test_a_server_that_never_answers_times_out(server, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUTS_S", (5, 0.05))
    with pytest.raises(Unreachable, match="does not answer"):
        nodes()


def test_trouble_with_the_kubeconfig_is_named_without_quoting_it(server, settings):
    with pytest.raises(Unreachable, match="no usable context called 'typo'"):
        nodes("typo")
    settings.TIDE_KUBECONFIG = settings.TIDE_KUBECONFIG.with_name("broken")
    with pytest.raises(Unreachable, match="There is no kubeconfig"):
        nodes()
    settings.TIDE_KUBECONFIG.write_text("token: [hunter2")
    with pytest.raises(Unreachable, match="cannot be read") as raised:
        nodes()
    assert "hunter2" not in str(raised.value)


def test_a_token_with_a_line_break_is_not_quoted(server, settings):
    settings.TIDE_KUBECONFIG.write_text(
        settings.TIDE_KUBECONFIG.read_text().replace("hunter2", '"hunter2\\n"')
    )
    with pytest.raises(Unreachable, match="line break") as raised:
        nodes()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("status", "message", "may_pass"),
    [
        (409, 'Operation cannot be fulfilled on resourcequotas "few"', True),
        (500, 'Internal error occurred: failed calling webhook "guard"', True),
        (403, "violates PodSecurity", False),
    ],
)
def test_a_refused_pod_is_neither_taken_for_made_nor_for_an_outage(server, status, message, may_pass):
    server.replies = [(status, {}, {"message": message})]
    with pytest.raises(client.Refused) as raised:
        client.connect(Cluster(context="test")).create(kubernetes.pod("p"))
    assert raised.value.may_pass == may_pass
