import shlex
from typing import NamedTuple

import pytest

from tide.accounts.models import Token
from tide.client import Client
from tide.client.cli import main


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _own_configuration(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("TIDE_URL", raising=False)
    monkeypatch.delenv("TIDE_TOKEN", raising=False)


@pytest.fixture
def connect(live_server):
    return lambda user: Client(live_server.url, Token.issue(user, "tests"))


@pytest.fixture
def tidectl(live_server, monkeypatch, capsys):
    """Runs a command line as a user, against a live server."""

    def run(user, line):
        monkeypatch.setenv("TIDE_URL", live_server.url)
        monkeypatch.setenv("TIDE_TOKEN", Token.issue(user, "tests"))
        return Done(main(shlex.split(line.strip().removeprefix("tidectl"))), *capsys.readouterr())

    return run
