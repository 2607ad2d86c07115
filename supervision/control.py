"""Starting, stopping and observing a supervisor, through its folder."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from supervision import processes, supervisor

MARK = "TIDE_RUN"  # in the environment of every process of a replica
START_TIMEOUT_S = 30
# The package may be in a zip file, so the supervisor cannot be named by a path of its own.
BOOTSTRAP = "import sys; sys.path.append(sys.argv.pop(1)); from supervision.supervisor import main; main()"


class Status(NamedTuple):
    is_running: bool
    exit_code: int | None = None
    detail: str = ""
    interrupted: bool | None = None
    ended_at: float | None = None


def start(folder: Path, job: Mapping[str, Any], environment: Mapping[str, str]) -> None:
    """Safe to repeat: the job runs at most once. Set the deadline first.

    `environment` is the supervisor's own. Raises OSError or SubprocessError.
    """
    supervisor.reserve_exit(folder)
    subprocess.run(
        [sys.executable, "-I", "-S", "-c", BOOTSTRAP, Path(__file__).absolute().parent.parent, folder],
        input=json.dumps({**job, "environment": {**job["environment"], MARK: str(folder)}}).encode(),
        env=environment,
        cwd="/",
        capture_output=True,
        start_new_session=True,
        check=True,
        timeout=START_TIMEOUT_S,
    )


def set_deadline(folder: Path, signal_at: float, kill_at: float) -> None:
    """The supervisor acts on these even if nothing else is running then."""
    folder.mkdir(parents=True, exist_ok=True)
    if supervisor.read(folder / "deadline") != [signal_at, kill_at]:
        supervisor.write(folder / "deadline", [signal_at, kill_at])


def stop(folder: Path) -> None:
    """A supervisor that has yet to start will not run its command."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "stop").touch()


def is_claimed(folder: Path) -> bool:
    return (folder / "claim").exists()


def is_supervised(folder: Path) -> bool:
    try:
        with (folder / "claim").open() as claim:
            fcntl.flock(claim, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def status(folder: Path) -> Status:
    """Of a folder that is claimed."""
    if is_supervised(folder):
        return Status(True)
    if ending := supervisor.read(folder / "exit"):
        detail, ended_at = ending.get("detail", ""), _modified(folder / "exit")
        return Status(False, ending["code"], detail, ending["interrupted"], ended_at)
    if _kill_strays(folder):
        with contextlib.suppress(OSError):
            (folder / "alive").touch()
        return Status(True, detail="Its supervisor has gone, so it is being killed.")
    detail = "Its supervisor was killed, or the host restarted."
    return Status(False, detail=detail, ended_at=_modified(folder / "alive"))


def started_at(folder: Path) -> float | None:
    return _modified(folder / "origin")


def supervisor_pid(folder: Path) -> int | None:
    origin = supervisor.read(folder / "origin")
    return origin["pid"] if origin and is_supervised(folder) else None


def prompt_processes(folder: Path, among: list[processes.Process]) -> list[processes.Process]:
    """The replica's processes that descend from someone's terminal, and not from its supervisor."""
    return processes.family(supervisor.read(folder / "prompts") or [], among)


def read_output(folder: Path, offset: int, limit: int) -> tuple[bytes, int]:
    """Those bytes, and the size of the whole. Raises FileNotFoundError if there is no output."""
    with (folder / "output").open("rb") as file:
        file.seek(offset)
        return file.read(limit), os.fstat(file.fileno()).st_size


def _modified(file: Path) -> float | None:
    return file.stat().st_mtime if file.exists() else None


def _kill_strays(folder: Path) -> bool:
    """Kill what a dead supervisor left on the GPUs, and only processes of the account that the job ran as."""
    origin = supervisor.read(folder / "origin") or {"uid": os.getuid(), "boot": processes.boot_id()}
    if origin["boot"] != processes.boot_id():
        return False
    leader, everything = supervisor.read(folder / "process") or [], processes.everything()
    strays = {*processes.family([leader], everything), *prompt_processes(folder, everything)}
    own = [each for each in everything if not each.is_zombie and processes.uids(each)[:1] == [origin["uid"]]]
    found = [each for each in own if each in strays or _is_marked(each, folder)]
    processes.signal_each(found, signal.SIGKILL)
    return bool(found)


def _is_marked(process: processes.Process, folder: Path) -> bool:
    try:
        variables = Path(f"/proc/{process.pid}/environ").read_bytes().split(b"\0")
    except OSError:
        return False
    return os.fsencode(f"{MARK}={folder}") in variables
