"""Prompts in a local pool's replicas and in a shell's pod, with real processes."""

import os
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from scheduling.backends.kubernetes import shell
from scheduling.backends.sessions import IdleRule
from scheduling.services.sync import timeouts
from scheduling.services.sync.usage.idle_sessions import follow_logs
from scheduling.services.tasks import sessions
from tests.support import build
from tests.support.attempts import outcome, start, sync_all, task
from tests.support.servers import program, wait_for

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}


@pytest.fixture
def work(owner, settings, tmp_path, monkeypatch):
    """A running shell on GPU 3 of a local pool."""
    settings.TIDE_DATA_DIR = tmp_path
    monkeypatch.setenv("HOME", str(tmp_path))
    pool = build.pool("main", nodes=[8], backend="local", idle_warn_minutes=10, idle_release_minutes=5)
    made = start(task(owner, pool, "", kind="shell", grace_s=1), first_gpu=3)
    until(made, "running")
    yield made
    shutil.rmtree(tmp_path / "runs", ignore_errors=True)  # which stops its supervisor


def until(work, state):
    def has_come():
        timeouts.stop_expiring_attempts()
        sync_all()
        return outcome(work)[0] == state

    wait_for(has_come, f"the shell to be {state}")


def prompt_in(work):
    return subprocess.Popen(sessions.access(work.owner, work).route.shell_on_host, **PIPES)


def ask(prompt, line):
    print(line, file=prompt.stdin, flush=True)
    return prompt.stdout.readline().strip()


def test_a_shell_lasts_until_its_last_prompt_closes(work):
    first, second = prompt_in(work), prompt_in(work)
    assert [ask(each, "echo $CUDA_VISIBLE_DEVICES $TMOUT") for each in (first, second)] == ["3 900"] * 2
    first.communicate("exit\n", timeout=60)
    assert ask(second, "sleep 0.3; echo still here") == "still here"
    second.communicate("exit\n", timeout=60)
    until(work, "finished")


@pytest.fixture(params=["bash", "zsh"])
def quick_warning(monkeypatch, request, tmp_path):
    """An agent runs the watcher, and the prompts, in the account's own shell."""
    path = program(request.param)
    (tmp_path / ".zshrc").touch()  # or zsh offers to write one
    monkeypatch.setattr("scheduling.backends.local.backend.shutil", SimpleNamespace(which=lambda _: path))
    monkeypatch.setattr("scheduling.backends.sessions.WATCH_EVERY_S", 1)
    monkeypatch.setattr("scheduling.backends.sessions.idle_rule", lambda *_: IdleRule(2, 900))


def test_the_owner_is_told_of_a_waiting_prompt_but_not_of_a_silent_script(quick_warning, work):
    def reason():
        follow_logs()
        return outcome(work)[1]

    keyboard, terminal = os.openpty()
    login = [sys.executable, "-c", "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"]
    with subprocess.Popen([*login, *sessions.access(work.owner, work).route.shell_on_host], stdin=terminal):
        try:
            wait_for(lambda: reason() == "idle", "the warning")
            os.write(keyboard, b"bash -c 'sleep 600; true'\n")
            wait_for(lambda: reason() == "", "the warning to be withdrawn")
            time.sleep(3)
            assert reason() == ""
            os.write(keyboard, b"\x03")
            wait_for(lambda: reason() == "idle", "another warning")
        finally:
            os.close(keyboard)
            os.close(terminal)
    assert work.owner.notices.filter(event__kind="task.idle").count() == 2


def test_what_ignores_signals_is_killed_before_the_gpus_are_given_back(work):
    with prompt_in(work) as prompt:
        stubborn = psutil.Process(
            int(ask(prompt, """setsid sh -c 'trap "" TERM HUP; echo $$; exec sleep 600' &"""))
        )
        prompt.terminate()
        until(work, "finished")
        assert not stubborn.is_running() or stubborn.status() == psutil.STATUS_ZOMBIE


def test_a_pod_holds_until_its_last_prompt_closes(tmp_path):
    def run(script):
        return subprocess.Popen(["sh", "-c", script.replace(shell.PROMPTS, f"{tmp_path}/prompts")], **PIPES)

    with run(shell.HOLD.replace("sleep 1", "sleep 0.05")) as pod, run(shell.PROMPT) as first:
        with run(shell.PROMPT) as second:
            assert [ask(each, "echo here") for each in (first, second)] == ["here"] * 2
        assert (ask(first, "sleep 0.3; echo here"), pod.poll()) == ("here", None)
        first.communicate("exit\n", timeout=60)
        assert pod.wait(60) == 0
