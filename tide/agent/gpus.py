"""Readings of the GPUs. They are taken in a thread of their own, since nvidia-smi can hang for good."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from supervision import processes
from tide.agent import AgentError, accounts, fields
from tide.agent.storage import Config, require_trusted

TIMEOUT_S = 20
MAX_BYTES = 4 * 2**20
CLOCKS = re.compile(r"<supported_clocks>.*?</supported_clocks>", re.DOTALL)  # most of the output
NAME = re.compile(r"(?<=<process_name>).*?(?=</process_name>)", re.DOTALL)
NOT_PLAIN = re.compile(r"[^ -~]|[<>&]")
INSTALLED = ("/usr/", "/opt/", "/snap/")  # anywhere else, a user can give a program a desktop's name
PROCESS = re.compile(r"<process_info>.*?<pid>([0-9]{1,9})</pid>\s*(?:<type>([^<]*)</type>)?", re.DOTALL)


class Reading(NamedTuple):
    at: float
    uptime_s: float  # the same moment, by a clock that cannot be set
    xml: str
    computing: dict[processes.Process, bool]  # every process on a GPU, and whether it does more than draw


class Fault(Exception):
    def __init__(self, code: str, detail: str) -> None:
        self.report = {"code": code, "detail": fields.printable(detail)}


def uptime_s() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Monitor:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.latest: Reading | None = None
        self.fault: dict[str, str] | None = None
        self.interval_s = 30.0
        self._on_change, self._hurry = on_change, threading.Event()
        self._process: subprocess.Popen[bytes] | None = None

    def set_interval(self, interval_s: float) -> None:
        is_shorter, self.interval_s = interval_s < self.interval_s, interval_s
        if is_shorter:
            self.hurry()

    def hurry(self) -> None:
        self._hurry.set()

    def run(self) -> None:
        while True:
            self.read()
            self._on_change()
            self._hurry.wait(self.interval_s)
            self._hurry.clear()

    def read(self) -> None:
        at, began = time.time(), uptime_s()
        try:
            # A process chooses its name, and a stray byte there would spoil the reading of every GPU.
            xml = CLOCKS.sub("", NAME.sub(lambda name: NOT_PLAIN.sub("?", name[0]), self._query()))
        except Fault as fault:
            self.fault = fault.report
            return
        computing: dict[processes.Process, bool] = {}
        for pid, kind in PROCESS.findall(xml):
            process = processes.find(int(pid))
            if process and process.start <= began:  # a younger one may have taken over the pid
                computing[process] = computing.get(process, False) or kind != "G"
        self.latest, self.fault = Reading(at, began, xml, computing), None

    def _query(self) -> str:
        status, output = self._run("-q", "-x")
        if "</nvidia_smi_log>" not in output:  # with one GPU faulty it fails, and still describes the rest
            raise Fault("nvidia_smi_failed", f"nvidia-smi ended with status {status}: {output.strip()}")
        return output + self._run("-L")[1] if "<mig_device>" in output else output  # it names the profiles

    def _run(self, *arguments: str) -> tuple[int, str]:
        hung = Fault("nvidia_smi_hung", f"nvidia-smi did not answer within {TIMEOUT_S} s.")
        if self._process and self._process.poll() is None:  # stuck in the driver, where SIGKILL cannot reach
            raise hung
        program = shutil.which("nvidia-smi")
        if program is None:
            raise Fault("nvidia_smi_missing", "nvidia-smi is not installed, so no GPUs were looked for.")
        try:
            require_trusted(Path(program))
            with tempfile.TemporaryFile() as file:
                self._process = subprocess.Popen(
                    [Path(program).resolve(), *arguments], stdin=subprocess.DEVNULL, stdout=file, stderr=file
                )
                try:
                    code = self._process.wait(TIMEOUT_S)
                except subprocess.TimeoutExpired:
                    self._process.kill()
                    raise hung from None
                file.seek(0)
                output = file.read(MAX_BYTES).decode(errors="replace")
        except (OSError, AgentError) as error:
            raise Fault("nvidia_smi_failed", f"nvidia-smi could not be run: {error}") from None
        return code, output


def describe(
    reading: Reading, owners: dict[int, str], config: Config, clock_offset_s: float
) -> dict[str, Any]:
    found = [
        {
            "pid": process.pid,
            "start": process.start,
            "uid": uids[0],
            "account": accounts.name_of(uids[0]),
            "replica": owners.get(process.pid, ""),
            "protected": protection(process, is_computing, owners, config),
        }
        for process, is_computing in reading.computing.items()
        if (uids := processes.uids(process))
    ]
    return {"at": reading.at + clock_offset_s, "xml": reading.xml, "processes": found}


def protection(process: processes.Process, is_computing: bool, owners: dict[int, str], config: Config) -> str:
    """Why no order may stop this process, or "" if one may."""
    uids = processes.uids(process)
    if not uids or any(map(accounts.is_system, uids)):
        return "system"
    if process.pid in owners:
        return "task"
    if accounts.uids_of(config.exempt_accounts).intersection(uids):
        return "exempt"
    return "desktop" if not is_computing or _is_desktop(process) else ""


def _is_desktop(process: processes.Process) -> bool:
    """The program's file is not examined, since it may be on a user's mount that never answers."""
    try:
        path = str(Path(f"/proc/{process.pid}/exe").readlink()).removesuffix(" (deleted)")
    except OSError:
        return False
    return path.startswith(INSTALLED) and bool(processes.DESKTOP.fullmatch(Path(path).name))
