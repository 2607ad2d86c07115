"""What tidectl says about shells. Real ones run in tests/agent."""

import os
import time
from types import SimpleNamespace

import pytest

from scheduling.models import Attempt
from tests.support import build
from tests.support.queueing import run, submit
from tide.client import Forbidden
from tide.client.cli.sessions import IdleWarning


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


def test_an_idle_terminal_is_warned_once_until_something_is_typed(capsys):
    keyboard, terminal = os.openpty()
    warning = IdleWarning(SimpleNamespace(idle_warn_s=600, idle_limit_s=900), terminal)
    warning.opened_at = 0

    def warnings(idle_s):
        os.utime(terminal, (time.time() - idle_s,) * 2)
        warning.check()
        warning.check()
        return capsys.readouterr().err.count("Nothing was typed for 10 min")

    try:
        assert [warnings(idle_s) for idle_s in (60, 700, 5, 650)] == [0, 1, 0, 1]
    finally:
        os.close(keyboard)
        os.close(terminal)
