"""Running Slurm's commands, and looking at the whole cluster with four of them."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tide.agent import AgentError, fields

TIMEOUT_S = 60
PREFIX = re.compile(r"tide-\w+-")
# Of squeue. The server reads them in this order, with a job's key in place of its comment.
COLUMNS = (
    *("JobID", "UserName", "State", "StartTime", "EndTime", "NodeList", "NumTasks", "Reservation"),
    *("tres-alloc", "tres-per-node", "tres-per-job", "tres-per-task", "exit_code", "Reason", "Comment"),
)
# Slurm's own error texts, which end its last line. A refusal may quote a user's words, or an admin's.
UNREACHABLE = re.compile(
    r"(^|: )(Unable to contact slurm controller|Socket timed out|Zero Bytes were transmitted|"
    r"Resource temporarily unavailable|Connection reset by peer|Protocol authentication error|"
    r"(Slurm backup controller|Controller is) in standby mode|"
    r"Unexpected message received|"  # from `scontrol create`, when there is no controller
    r"(Communication \w+|Message send|Message receive) failure)[^:\n]*\Z"
)


class Unreachable(AgentError):
    """The controller did not answer, so the command may or may not have taken effect."""


class Refused(AgentError):
    """The command took no effect. The message is what it printed."""


class Look(NamedTuple):
    at: float  # before the first command
    nodes: str
    partitions: str
    reservations: str
    jobs: list[list[str]]


def path(program: str) -> str:
    if found := shutil.which(program, path=os.environ.get("TIDE_SLURM_BIN")):
        return found
    raise AgentError(f"Slurm's {program} is not on the agent's PATH. Name its folder in TIDE_SLURM_BIN.")


def settings() -> dict[str, str]:
    return {"SLURM_CONF": conf} if (conf := os.environ.get("SLURM_CONF")) else {}


def locations() -> dict[str, Path]:
    """The variables with which a service would find the same Slurm."""
    found = {"TIDE_SLURM_BIN": Path(path("scontrol")).parent}
    return {**found, **{name: Path(value).absolute() for name, value in settings().items()}}


def slurm(program: str, *arguments: str) -> str:
    """Times are given in UTC and come back as Unix seconds, whatever the cluster's zone."""
    environment = {**settings(), "TZ": "UTC", "SLURM_TIME_FORMAT": "%s", "LC_ALL": "C"}
    return run([path(program), *arguments], env=environment).decode(errors="replace")


def run(line: Sequence[str], **options: Any) -> bytes:
    options = {"input": b"", "timeout": TIMEOUT_S, "cwd": "/", **options}
    try:
        done = subprocess.run(line, capture_output=True, check=False, **options)
    except subprocess.TimeoutExpired:
        raise Unreachable(f"{Path(line[0]).name} did not finish in time.") from None
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()[-1000:]
        raise (Unreachable if UNREACHABLE.search(said) else Refused)(fields.printable(said, 1000))
    return bytes(done.stdout)


def look() -> Look:
    at = time.time()
    shown = [slurm("scontrol", "--all", "--oneliner", "show", each) for each in ("nodes", "partitions")]
    return Look(at, shown[0], shown[1], slurm("scontrol", "--oneliner", "show", "reservations"), _jobs())


def _jobs() -> list[list[str]]:
    """A comment is its user's text, line breaks and all, so fields end with a word that nobody can guess."""
    end = f"|{secrets.token_hex(8)}"
    layout = ",".join(f"{column}:0{end}" for column in COLUMNS)
    text = slurm("squeue", "--all", "--noheader", "--states=all", f"--Format={layout}")
    cells = [" ".join(cell.split()) for cell in text.split(end)[:-1]]
    if len(cells) % len(COLUMNS) or (text.strip() and not cells):
        raise AgentError("The output of squeue cannot be read. The agent needs Slurm 20.11 or later.")
    return [cells[first : first + len(COLUMNS)] for first in range(0, len(cells), len(COLUMNS))]
