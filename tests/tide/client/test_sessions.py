"""What tidectl says about shells. Real ones run in tests/agent."""

from subprocess import TimeoutExpired
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from scheduling.models import Attempt
from tests.support import build
from tests.support.queueing import run, submit
from tide.client import Forbidden
from tide.client.cli.sessions import Follower


@pytest.fixture
def lab(owner):
    return build.pool("lab", nodes=[2], backend="local", idle_warn_minutes=10, idle_release_minutes=5)


def test_someone_elses_task_is_refused_without_waiting_for_it(lab, connect, owner, teammate):
    waiting = submit(owner)
    with pytest.raises(Forbidden, match="only they may open it"):
        connect(teammate).wait_for_access(waiting.pk, on_look=lambda _: pytest.fail("It waited."))


def test_the_owner_is_told_that_a_shell_ends_itself_when_idle(lab, connect, owner, client):
    shell, batch = run(submit(owner, kind="shell", command="")), run(submit(owner))
    Attempt.objects.update(backend="local")  # as their launch would
    found = [connect(owner).access(each.pk) for each in (shell, batch)]
    assert [(each.idle_warn_s, each.idle_limit_s) for each in found] == [(600, 900), (0, 0)]
    client.force_login(owner)
    assert "left idle for 15" in client.get(shell.get_absolute_url()).text


def test_each_new_warning_is_said_once_at_the_prompt(capsys, monkeypatch):
    reasons = ["Unused.", "Unused.", "", "Unused."]
    looks = [SimpleNamespace(reason=each, raw={"reason_code": "idle"}) for each in reasons]
    client = Mock(**{"task.side_effect": looks})
    monkeypatch.setattr("tide.client.cli.sessions.Client", lambda **_: client)
    prompt = Mock(**{"wait.side_effect": [TimeoutExpired("ssh", 10)] * len(looks) + [0]})
    Follower(client, looks[0], is_tied=False).follow(prompt)
    assert capsys.readouterr().err.count("tidectl: Unused.") == 2
