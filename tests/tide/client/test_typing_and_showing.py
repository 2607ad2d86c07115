import subprocess
import sys
from argparse import ArgumentTypeError
from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.build import at
from tests.support.installation import ROOT
from tide.client.cli import output, times
from tide.client.cli.run import exit_status


@given(st.integers(1, times.MAX_DURATION_S))
def test_a_length_reads_back_as_it_is_printed(seconds):
    assert times.duration(times.as_typed(timedelta(seconds=seconds))).total_seconds() == seconds


@pytest.mark.parametrize("text", ["8", "", "0h", "-1h", "8 months", "1h30", "99999999w"])
def test_a_doubtful_length_is_refused(text):
    with pytest.raises(ArgumentTypeError):
        times.duration(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("14:00", "2030-01-07 14:00:00"),
        ("7:00", "2030-01-08 07:00:00"),
        ("Tomorrow 9:00", "2030-01-08 09:00:00"),
        ("fri 9:30", "2030-01-11 09:30:00"),
        ("mon 7:00", "2030-01-14 07:00:00"),
        ("2030-02-01 9:00", "2030-02-01 09:00:00"),
        ("2030-02-01T09:00+08:00", "2030-02-01 09:00:00+08:00"),
        ("+1.5h", "2030-01-07 09:30:00+00:00"),
    ],
)
def test_times_as_typed_on_monday_at_eight(text, expected):
    assert str(times.moment(text, at(8))) == expected


@pytest.mark.parametrize("text", ["01/02/2030", "25:00", "someday 9:00", "+soon", "2030-02-30 9:00"])
def test_a_doubtful_time_is_refused(text):
    with pytest.raises(ArgumentTypeError):
        times.moment(text, at(8))


def test_columns_line_up_in_any_script(capsys):
    output.table(("Pool", "GPUs", "Empty"), [("训练池", 8, ""), ("cafe\u0301", 128, None)])
    assert capsys.readouterr().out == "POOL    GPUS\n训练池     8\ncafe\u0301     128\n"


@pytest.mark.parametrize(
    ("is_terminal", "shown"), [(False, "\x1b[31ma\r\x1b[2J"), (True, "\x1b[31ma\r\ufffd[2J")]
)
def test_a_log_keeps_its_colours_on_a_terminal_and_everything_in_a_pipe(
    capsys, monkeypatch, is_terminal, shown
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    output.log(b"\x1b[31ma\r\x1b[2J")
    assert capsys.readouterr().out == shown


@pytest.mark.parametrize(
    ("state", "code", "status"),
    [
        ("finished", 0, 0),
        ("failed", 7, 7),
        ("failed", -9, 137),
        ("failed", None, 1),
        ("stopped", 0, 1),
        ("failed", 256, 1),
    ],
)
def test_only_a_finished_task_exits_with_zero(state, code, status):
    assert exit_status(SimpleNamespace(state=state, exit_code=code)) == status


def test_it_runs_with_the_standard_library_alone():
    done = subprocess.run(
        [sys.executable, "-S", "-m", "tide.client", "--help"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.stdout.startswith("usage: tidectl"), done.stderr
