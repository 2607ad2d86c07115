"""Runs one replica's command, detached, so that it outlives the worker and still keeps to its limit.

It reads its job as JSON on standard input. If the job names an account, the command runs as that account
and the supervisor stays root, out of the command's reach. It talks through a folder:

    claim      ours, locked while we live; whoever links it first is the only one to run the command
    origin     ours: our pid, the boot and the command's uid; its time is the replica's start
    process    ours: the command's pid and start time
    prompts    ours: the same of each process at a prompt that was opened beside the command
    output     ours: what the command printed
    alive      ours, touched now and then, so that its time tells when a crash or a power cut came
    exit       ours, written when the command's last process has gone; its time is the replica's end
    exit.draft the worker's: room for `exit`, in case the disk fills
    deadline   the worker's: when to send SIGTERM, and when SIGKILL
    stop       the worker's: send SIGTERM now
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from math import inf
from pathlib import Path
from typing import IO, Any

from supervision import attach, processes
from supervision.prompts import Prompts

POLL_S = 0.1
ALIVE_EVERY_S = 10
EXIT_BYTES = 1024
TAIL_BYTES = 64 * 1024
MAX_LAST_READS = 64  # more than a pipe holds
KEYCTL = {"x86_64": 250, "aarch64": 219, "ppc64le": 271}  # the system call's number
KEYCTL_JOIN_SESSION_KEYRING = 1
LEFT_BEHIND = "Its command ended before its background processes, which were stopped. `wait` waits for them."

terminated = threading.Event()  # this process has had SIGTERM, as when the host shuts down


def write(file: Path, content: object) -> None:
    """Readers see the old content or the new, never a part."""
    descriptor, draft = tempfile.mkstemp(dir=file.parent)
    try:
        with os.fdopen(descriptor, "w") as stream:
            json.dump(content, stream)
        Path(draft).replace(file)
    finally:
        Path(draft).unlink(missing_ok=True)


def reserve_exit(folder: Path) -> None:
    """Take the space for the exit code before the command runs, since the command may fill the disk."""
    with (folder / "exit.draft").open("ab") as file:
        if not file.tell():
            file.write(b" " * EXIT_BYTES)


def record_exit(folder: Path, ending: dict[str, Any]) -> None:
    """A copy-on-write file system needs new space even for this, so keep the claim until it is written."""
    ended, draft = time.time(), folder / "exit.draft"
    while True:
        try:
            with draft.open("r+b") as file:
                file.write(json.dumps(ending).encode())
            os.utime(draft, (ended, ended))
            draft.replace(folder / "exit")
        except FileNotFoundError:  # the folder was removed, and nobody will ask
            return
        except OSError:
            time.sleep(1)
        else:
            return


def read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):  # a power cut can leave it empty
        return None


def _sync_directories(folder: Path) -> None:
    """After a power cut the claim must still be there, or the command would run again."""
    for each in (folder, folder.parent):
        descriptor = os.open(each, os.O_RDONLY)
        with contextlib.suppress(OSError):  # not every file system can
            os.fsync(descriptor)
        os.close(descriptor)


def _leave_keyring() -> None:
    """A session keyring outlasts a change of user, so tasks would share the keys in the agent's."""
    if number := KEYCTL.get(os.uname().machine):
        ctypes.CDLL(None).syscall(*map(ctypes.c_long, (number, KEYCTL_JOIN_SESSION_KEYRING, 0)))


class Output:
    """Keeps the start of the output as it comes and, past the cap, its end too: that is where errors are."""

    def __init__(self, file: Path, max_bytes: int) -> None:
        self.file = file.open("ab", buffering=0)
        self.bytes_left = max_bytes - TAIL_BYTES
        self.tail, self.past_cap = b"", 0
        self.error = ""

    def add(self, data: bytes) -> None:
        head, rest = data[: self.bytes_left], data[self.bytes_left :]
        self.bytes_left -= len(head)
        self._write(head)
        if rest and not self.past_cap:
            self._write(b"\n[The log is full. Its last lines will follow when the replica ends.]\n")
        self.past_cap += len(rest)
        self.tail = (self.tail + rest)[-TAIL_BYTES:]

    def close(self) -> None:
        if self.past_cap:
            self._write(f"[{self.past_cap - len(self.tail):,} bytes were left out.]\n".encode() + self.tail)

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self.file.write(data) :]
        except OSError as error:  # a full disk must not leave the command unwatched
            self.error = f"Part of its output was lost: {error.strerror}."


class Run:
    def __init__(self, folder: Path, job: dict[str, Any]) -> None:
        self.folder, self.grace_s = folder, job["grace_s"]
        self.output = Output(folder / "output", job["max_log_bytes"])
        account = job.get("account", {})
        self.uid = account.get("user", os.getuid())
        self.kill_at, self.interrupted, self.left_behind = inf, False, False
        self.alive_at = -inf
        self.prompts = Prompts(folder.name, job, self.uid, lambda present: write(folder / "prompts", present))
        self.was_abandoned = False
        reading, writing = os.pipe()
        os.set_blocking(reading, False)  # the command can open the pipe too, and empty it before we read
        if account:
            os.fchown(writing, self.uid, -1)  # or the command could not open /dev/stdout
            _leave_keyring()
        signal.signal(signal.SIGALRM, self._kill_if_due)
        signal.setitimer(signal.ITIMER_REAL, 1, 1)
        # Popen enters `cwd` before it changes user, so a job with an account changes folder by itself.
        self.process = subprocess.Popen(
            job["arguments"],
            executable=job.get("program"),
            env=job["environment"],
            cwd="/" if account else job["directory"],
            umask=job["umask"],
            stdin=subprocess.DEVNULL,
            stdout=writing,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **account,
        )
        signal.setitimer(signal.ITIMER_REAL, 0)
        os.close(writing)
        self.pipes = [reading]

    def _kill_if_due(self, *_: object) -> None:
        """Popen waits for the exec, which the account can put off for ever, as with SIGSTOP."""
        if terminated.is_set() or is_due_to_stop(self.folder):
            self.interrupted = True
            processes.signal_each(processes.descendants(os.getpid(), processes.everything()), signal.SIGKILL)

    def watch(self) -> dict[str, Any]:
        with contextlib.suppress(OSError):
            write(self.folder / "origin", {"pid": os.getpid(), "boot": processes.boot_id(), "uid": self.uid})
            if leader := processes.find(self.process.pid):
                write(self.folder / "process", [leader.pid, leader.start])
        while self._reap():
            self._copy_output(POLL_S)
            self._touch_alive()
            self.prompts.poll()
            if self.kill_at == inf:
                self._consider_ending()
            elif time.time() >= self.kill_at:
                self._signal(signal.SIGKILL)
        self._signal(signal.SIGKILL)  # for systems where orphans are not handed to us
        self.prompts.end(min(self.kill_at, time.time() + self.grace_s))
        while self.prompts.open:
            time.sleep(POLL_S)
            self.prompts.poll()
        for _ in range(MAX_LAST_READS):  # a process that is not ours may hold the pipe, and write for ever
            if not self._copy_output(0):
                break
        self.output.close()
        code = 0 if self.was_abandoned else self.process.returncode
        # A shutdown signals the command too, and it may exit with 0 before `_consider_ending` has its turn.
        interrupted = self.interrupted or (terminated.is_set() and not self.left_behind)
        detail = f"{LEFT_BEHIND if self.left_behind else ''} {self.output.error}".strip()
        return {"code": code if code >= 0 else 128 - code, "interrupted": interrupted, "detail": detail}

    def _touch_alive(self) -> None:
        if time.monotonic() - self.alive_at >= ALIVE_EVERY_S:
            self.alive_at = time.monotonic()
            with contextlib.suppress(OSError):
                (self.folder / "alive").touch()

    def _consider_ending(self) -> None:
        has_exited = self.process.returncode is not None  # and left something running behind it
        if has_exited or terminated.is_set() or is_due_to_stop(self.folder):
            self.left_behind = has_exited and not terminated.is_set()
            self.interrupted = not self.left_behind
            self.kill_at = time.time() + self.grace_s
            signal_at, end = read(self.folder / "deadline") or (0, 0)
            if end - signal_at < self.grace_s - 0.1:  # a short time limit leaves less than the grace period
                self.kill_at = min(self.kill_at, end)
            self._signal(signal.SIGTERM)
            self.prompts.end(self.kill_at)
        elif self.prompts.is_abandoned:
            self.was_abandoned, self.kill_at = True, time.time()
            self.prompts.end(self.kill_at)

    def _reap(self) -> bool:
        """Whether any process is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.process.pid:
                    self.process.returncode = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def _copy_output(self, wait_s: float) -> bool:
        if not select.select(self.pipes, [], [], wait_s)[0]:
            return False
        try:
            data = os.read(self.pipes[0], 1 << 16)
        except BlockingIOError:
            return False
        self.output.add(data)
        if not data:
            self.pipes.clear()
        return bool(data)

    def _signal(self, number: int) -> None:
        """The process group, and any that left it, as torchrun's workers do."""
        # Once the leader is reaped, its number may come to name somebody else's group.
        by_group = self.process.returncode is None or sys.platform != "linux"
        if by_group:  # first, or the leader could see its children die and exit with 0
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, number)
        children = processes.descendants(os.getpid(), processes.everything())
        others = [each for each in children if not (by_group and each.group == self.process.pid)]
        processes.signal_each(others, number)


def is_due_to_stop(folder: Path) -> bool:
    deadline = read(folder / "deadline")
    return deadline is None or time.time() >= deadline[0] or (folder / "stop").exists()


def claim(folder: Path, draft: IO[bytes]) -> bool:
    fcntl.flock(draft, fcntl.LOCK_EX)
    try:
        os.link(draft.name, folder / "claim")
    except FileExistsError:
        return False
    _sync_directories(folder)
    return True


def supervise(folder: Path, job: dict[str, Any]) -> dict[str, Any]:
    if is_due_to_stop(folder):
        return {"code": None, "interrupted": True}
    if sys.platform == "linux":
        attach.adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    try:
        run = Run(folder, job)
    except (OSError, ValueError) as error:
        signal.setitimer(signal.ITIMER_REAL, 0)
        return {"code": 126, "interrupted": False, "detail": f"The command could not be run: {error}"}
    return run.watch()


def main() -> None:
    folder, job = Path(sys.argv[1]), json.load(sys.stdin)
    if os.fork():
        return
    with tempfile.NamedTemporaryFile(dir=folder) as draft:
        if claim(folder, draft):
            # The worker waits for these to close, so the claim is there by the time that it looks.
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(nowhere, stream)
            record_exit(folder, supervise(folder, job))
