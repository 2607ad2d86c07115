import os
import pty
import select
import shutil
import subprocess
import sys

import pytest

from scheduling.models import Project
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.queueing import submit
from tide.accounts.models import Token
from tide.client.cli.arguments import parser
from tide.client.cli.completion import candidates


def offered(line):
    return candidates(parser(), f"tidectl {line}")


@pytest.fixture
def signed_in(live_server, owner, monkeypatch):
    build.pool("lab", nodes=[8], backend="local")
    submit(owner, "train")
    monkeypatch.setenv("TIDE_URL", live_server.url)
    monkeypatch.setenv("TIDE_TOKEN", Token.issue(owner, "tests"))


def test_every_command_and_every_flag_in_its_help_is_offered():
    top = parser()
    assert offered("") == sorted(top.commands)
    for name, command in top.commands.items():
        listed = [
            line.split()[0].rstrip(",") for line in command.format_help().splitlines() if line[:3] == "  -"
        ]
        assert set(listed) <= set(offered(f"{name} -"))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--json sto", ["stop"]),
        ("run --wait --gra", ["--grace"]),
        ("run --priority h", ["high"]),
        ("run --priority=l", ["low"]),
        ("completion ", ["bash", "zsh"]),
        ("completion bash --l", []),
        ("run --gpus 2 ", []),
        ("run -- python --gr", []),
        ("run job.sh --gr", []),
        ("run --name 'open", []),
        ("logs ", []),  # not signed in
    ],
)
def test_what_may_come_next(line, expected):
    assert offered(line) == expected


def test_names_come_from_the_server(signed_in, owner, admin, clock):
    booked = book(owner, admin, 1, at(9), at(10), pool="lab")
    assert offered("logs -f --rank 1 t") == offered("show ") == offered("run --after t") == ["train"]
    assert offered("book --pool l") == ["lab"]
    assert offered("release ") == offered("show -r ") == [str(booked.pk)]


@pytest.mark.parametrize(("shell", "flags"), [("bash", ["--norc", "-i"]), ("zsh", ["-f", "-i"])])
def test_tab_in_a_real_shell_completes_names_as_text(signed_in, tmp_path, shell, flags):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    Project.objects.update(name="vis $(ion)")
    (program := tmp_path / "tidectl").write_text(
        '#!/bin/sh\n[ "$1" = completion ] || exec printf "<%s>" "$@" done\n'
        f'exec {sys.executable} -m tide.client "$@"\n'
    )
    program.chmod(0o755)
    ours, theirs = pty.openpty()
    environment = os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "TERM": "xterm",
    }
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(["setsid", "-c", shell, *flags], env=environment, **streams) as process:
        try:
            type_until(ours, f'eval "$(tidectl completion {shell})"; tidectl\n', b"<done>")
            seen = type_until(ours, "tidectl run --pool=l\t--project v\t\n", b"<done>")
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert b"<run><--pool=lab><--project><vis $(ion)>" in seen


def type_until(terminal, keys, mark):
    os.write(terminal, keys.encode())
    seen = b""
    while mark not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return seen
