import subprocess

import pytest

from scheduling.models import CapturedEnvironment, Task
from scheduling.services import tick
from scheduling.services.sync import logins
from tests.support import build
from tests.support.accounts import workstations
from tests.support.queueing import exit_with, submit, turn
from tide.client import Invalid, TideError
from tide.client.cli import sweeps

ITEM = """a  "b" $(touch x) 'é' *"""


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        (["printf", "%s|", "--lr={}", "", "{}{}"], f"--lr={ITEM}||{ITEM}{ITEM}|"),
        (["printf", "%s|", "out-${TIDE_INDEX}.pt", "$TIDE_INDEX", "$HOME"], "out-7.pt|7|$HOME|"),
        (["printf '%s|' {}"], f"{ITEM}|"),
        (["printf '%s|' \"in/{}.csv\" 'out/{}.pt'"], f"in/{ITEM}.csv|out/{ITEM}.pt|"),
        ([r"""printf '%s|' "it's \"{}" \'{}"""], f"it's \"{ITEM}|'{ITEM}|"),
        (["sh", "-c", 'printf "{}%s" "$TIDE_ITEM"'], f"{{}}{ITEM}"),
    ],
)
def test_a_line_reaches_the_command_as_text(words, printed, tmp_path):
    line, variables = sweeps.command(words, has_items=True), {"TIDE_INDEX": "7", "TIDE_ITEM": ITEM}
    assert subprocess.check_output(["/bin/sh", "-c", line], env=variables, cwd=tmp_path).decode() == printed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_is_read_however_it_was_saved(encoding, ending, tmp_path):
    (file := tmp_path / "lines").write_bytes(ending.join(["é 1", "# 2", "3", ""]).encode(encoding))
    assert sweeps.lines(str(file), are_commands=False) == ["é 1", "# 2", "3"]
    assert sweeps.lines(str(file), are_commands=True) == ["é 1", "", "3"]


def test_a_file_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "binary").write_bytes(b"\x80\x81")
    for name, problem in (("binary", "not text in UTF-8"), ("missing", "Cannot read")):
        with pytest.raises(TideError, match=problem):
            sweeps.lines(str(tmp_path / name), are_commands=False)


def test_the_client_submits_follows_stops_and_retries(connect, owner):
    build.pool("lab", nodes=[2], backend="local")
    tide, where = connect(owner), {"pools": "lab", "project": "vision"}
    grid = tide.submit_sweep("true", each=["a", "b", "c"], name="grid", max_running=2, **where)
    pick = tide.submit("true", after=grid, **where)
    assert (pick.reason, pick.raw["follows"][0]["sweep"]) == ("It waits for grid to succeed.", grid.id)
    turn()
    exit_with(1, "grid:1", "grid:2")
    assert tide.stop_sweep("grid").summary == "3 runs: 2 failed, 1 stopped."
    assert tide.wait_sweep(grid).state == "failed"
    turn()
    retried = tide.retry("grid", failed_only=True)
    assert (retried.count, retried.followers) == (2, [pick.name])
    assert [(run.raw["item"], run.state) for run in tide.runs(grid)][1:] == [
        ("b", "pending"),
        ("c", "stopped"),
    ]
    assert (tide.tasks(in_sweep=False), [each.id for each in tide.sweeps()]) == ([pick], [grid.id])
    with pytest.raises(Invalid, match="as in grid:1"):
        tide.task("grid")


def test_tidectl_runs_each_line_lists_one_row_and_stops_it(tidectl, owner, tmp_path):
    build.pool("lab", nodes=[2], backend="local")
    (tmp_path / "jobs").write_text("echo one\n# later\necho two\n")
    assert "Sweep jobs (2 runs)" in tidectl(owner, f"run --name jobs --each {tmp_path}/jobs").out
    assert list(Task.objects.values_list("item", flat=True)) == ["echo two", "echo one"]
    assert tidectl(owner, "list").out.count("jobs") == 1
    assert tidectl(owner, "stop jobs").out == "Sweep jobs is stopped. 2 runs: 2 stopped.\n"


def test_list_and_show_say_when_a_sweeps_next_run_should_start(tidectl, owner, stranger, client, clock):
    build.pool("lab", nodes=[2], backend="local")
    submit(owner, gpus=2)
    first = submit(owner, "grid", array="1-3", command="echo secret")
    tick.tick()
    assert "2030-01-07 09" in tidectl(owner, "list").out.partition("NEXT START")[2]
    shown, outside = (tidectl(each, "show grid").out for each in (owner, stranger))
    assert ("start at 2030-01-07 09" in shown, "Each run: echo secret" in shown) == (True, True)
    assert ("3 waiting" in outside, "secret" in outside) == (True, False)
    client.force_login(owner)
    assert "next run is likely to start" in client.get(first.sweep.get_absolute_url()).text


def test_tidectl_retry_replaces_an_environment_that_was_erased(tidectl, admin, owner, monkeypatch):
    workstations(2)
    logins.assign(admin, "olive", owner, runs_tasks=True)
    tidectl(owner, "run --name train -- true")
    turn()
    exit_with(1, "train")
    monkeypatch.setenv("MENDED", "yes")
    done = tidectl(owner, "retry train")
    assert (done.out, "that of this shell" in done.err) == ("Retrying train.\n", True)
    assert CapturedEnvironment.objects.get().variables["MENDED"] == "yes"
