"""`#TIDE` lines, and the options of `run` that stand for the form's fields."""

import json
import random
import shlex
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from scheduling.models import Task
from scheduling.services import reservations
from tests.support import booking, build
from tide.accounts.models import Token
from tide.client.cli import main

SCRIPT = """#!/bin/bash
# Trains it.
#TIDE --name train --gpus 2   # don't take more
#TIDE --for 2h --grace 5m --pool lab

##TIDE --gpus 8
#TIDE --env "WHY=a #1 b" --env SEED=1 --replicas 2
echo "$0: $1 {} it's"
"""


@pytest.fixture
def run(live_server, owner, monkeypatch, tmp_path, capsys):
    """Submits with `job.sh` holding the text, and returns the task as the API shows it."""
    build.pool("lab", nodes=[8], backend="local")
    monkeypatch.setenv("TIDE_URL", live_server.url)
    monkeypatch.setenv("TIDE_TOKEN", Token.issue(owner, "tests"))
    monkeypatch.chdir(tmp_path)

    def run(line, text=SCRIPT):
        Path("job.sh").write_bytes(text.encode())
        assert main(["--json", "run", *shlex.split(line)]) == 0
        said = capsys.readouterr()
        return json.loads(said.out) | {"said": said.err}

    return run


def printed(command, **variables):
    return subprocess.check_output(
        ["bash", "-c", command], text=True, env={"PATH": "/usr/bin:/bin", **variables}
    )


@pytest.mark.parametrize("text", [SCRIPT, "\ufeff" + SCRIPT.replace("\n", "\r\n")])
def test_a_script_brings_its_options_and_runs_as_it_was_submitted(run, text):
    task = run("job.sh 'two words'", text)
    Path("job.sh").unlink()
    assert (task["name"], task["gpus"], task["limit_s"], task["grace_s"]) == ("train", 4, 7200, 300)
    assert task["environment"] == {"WHY": "a #1 b", "SEED": "1"}
    assert printed(task["roles"][0]["command"]) == "job.sh: two words {} it's\n"


def test_show_prints_a_script_as_it_was_written(run, capsys):
    run("job.sh 'two words'")
    assert main(["show", "train"]) == 0
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    at = lines.index("/bin/bash job.sh 'two words'") + 1
    assert lines[at:][: SCRIPT.count("\n")] == SCRIPT.splitlines()


def test_the_command_line_overrides_the_script_even_with_a_default(run):
    build.pool("other", nodes=[8], backend="local")
    task = run("--replicas 1 --pool other --env SEED=2 -- job.sh --gpus 5")
    assert (task["gpus"], task["pools"]) == (2, ["other"])
    assert task["environment"] == {"WHY": "a #1 b", "SEED": "2"}


def test_an_sbatch_script_may_be_submitted_again_while_it_waits(run):
    first, second = (run("job.sh", "#SBATCH -J train\ntrue") for _ in range(2))
    assert (first["name"], second["name"][:6]) == ("train", "train-")
    assert Task.objects.get(pk=second["id"]).sbatch_options == "--job-name=train"
    assert main(["run", "--name", "train", "job.sh"]) != 0


def test_a_scripts_partition_comes_before_a_running_reservation_elsewhere(run, owner, admin):
    build.pool("other", nodes=[8], backend="local")
    now = timezone.now()
    made = booking.book(owner, admin, 1, now, now + timedelta(hours=9), pool="lab")
    reservations.act(admin, made.pk, reservations.Action.START)
    assert run("job.sh", "#SBATCH -p lab\ntrue")["reservation"] == made.pk
    assert run("job.sh", "#SBATCH -p other\ntrue")["pools"] == ["other"]


def test_an_option_displaces_the_scripts_rival_of_it(run):
    assert run("--pool lab job.sh", "#TIDE --reservation 99\ntrue")["reservation"] is None


def test_a_sweep_fills_in_a_scripts_arguments_and_leaves_its_text(run):
    Path("items").write_text("$(id)\n")
    run("--each items job.sh {}")
    command = Task.objects.get().roles.get().command
    assert printed(command, TIDE_ITEM="$(id)") == "job.sh: $(id) {} it's\n"


def test_a_directive_below_a_command_is_ignored_aloud(run):
    task = run("job.sh", "#!/bin/sh\ntrue\n#TIDE --gpus 4\n")
    assert (task["gpus"], "job.sh, line 3" in task["said"]) == (1, True)


def test_another_interpreters_script_is_run_from_its_file(run, tmp_path):
    task = run("job.sh", "#!/usr/bin/env python3\n#TIDE --gpus 3\n")
    assert (task["gpus"], task["roles"][0]["command"]) == (3, f"/usr/bin/env python3 {tmp_path}/job.sh")


def test_what_the_shell_could_run_before_is_still_left_to_it(run):
    Path("job.sh").touch(0o755)
    Path("true").write_text("#TIDE --gpus 3")
    for word in ("./job.sh", "true", "x" * 300):
        assert run(word, "#!/bin/sh\ntrue\n")["roles"][0]["command"] == word


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("--gpus many", "'many' is not"),
        ("--gpus", "expected one argument"),
        ("--colour", "--colour"),
        ("python train.py", "'python' is not an option"),
        ("--name 'open", "No closing quotation"),
        ("--reservation 1", "not allowed with argument --pool"),
        ("--role server", "write it as"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, capsys, line, complaint):
    (script := tmp_path / "job.sh").write_text(f"#!/bin/sh\n#TIDE --pool lab\n#TIDE {line}\n#TIDE --cpus 2\n")
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(script)])
    assert complaint in capsys.readouterr().err.partition("job.sh, line 3: ")[2]


def test_any_value_survives_quoting_and_a_comment(run):
    rng = random.Random(16)
    values = {f"V{n}": "".join(rng.choices("a #'\"\\$=é-", k=rng.randint(0, 9))) for n in range(60)}
    lines = [f"#TIDE --env {shlex.quote(f'{name}={value}')} # it's \"" for name, value in values.items()]
    assert run("job.sh", "\n".join(lines))["environment"] == values


def test_roles_and_the_rarer_options_arrive(run):
    task = run("--role 'server --gpus 0 --replicas 2 -- serve -- x' --grace 0 --energy 1.5 --gpus 3 -- train")
    roles = [(each["name"], each["replicas"], each["gpus"], each["command"]) for each in task["roles"]]
    assert roles == [("main", 1, 3, "train"), ("server", 2, 0, "serve -- x")]
    assert (task["grace_s"], task["energy_kwh"]) == (0, 1.5)
    assert [each["name"] for each in run("--role 'only -- true'")["roles"]] == ["only"]
