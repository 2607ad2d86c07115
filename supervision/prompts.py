"""The prompts that people open inside a replica with `attach`, as its supervisor sees them.

A prompt descends from someone's sshd and not from the supervisor, so its processes are tracked by pid.
They count as the replica's, and are stopped when the prompt closes or the replica ends.
"""

from __future__ import annotations

import contextlib
import json
import signal
import socket
import sys
import time
from collections.abc import Callable
from math import inf
from typing import Any

from supervision import attach, processes
from supervision.processes import Process

MAX_PROMPTS = 32
SCAN_EVERY_S = 1
SEND_TIMEOUT_S = 1  # a caller that does not read must not put off the time limit
UNCLAIMED_S = 15 * 60  # a shell at which no prompt is opened ends after this long


class Prompt:
    def __init__(self, connection: socket.socket, opener: Process) -> None:
        self.connection, self.opener = connection, opener
        self.members: list[Process] = []  # remembered, since they outlive an opener that is killed
        self.kill_at = inf

    def has_hung_up(self) -> bool:
        try:
            return not self.connection.recv(4096)
        except OSError as error:
            return not isinstance(error, BlockingIOError)

    def scan(self, everything: list[Process]) -> None:
        family = processes.family(
            [(each.pid, each.start) for each in (self.opener, *self.members)], everything
        )
        self.members = [each for each in family if each.pid != self.opener.pid and not each.is_zombie]

    def end(self, kill_at: float) -> None:
        if self.kill_at == inf:
            self.scan(processes.everything())
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGCONT):  # a shell obeys only SIGHUP
                processes.signal_each(self.members, number)
        self.kill_at = min(self.kill_at, kill_at)


class Prompts:
    """`publish` is given the pid and start time of their processes whenever those change."""

    def __init__(self, key: str, job: dict[str, Any], uid: int, publish: Callable[[object], None]) -> None:
        self.job, self.uid, self.publish = job, uid, publish
        self.open: list[Prompt] = []
        self.published: list[tuple[int, float]] = []
        self.scanned_at, self.wanted_until = -inf, time.monotonic() + UNCLAIMED_S
        self.listener: socket.socket | None = None
        if "prompt" in job and sys.platform == "linux":
            with contextlib.suppress(OSError):  # the command runs all the same
                listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
                listener.bind(attach.address(key))
                listener.listen(MAX_PROMPTS)
                self.listener = listener

    @property
    def is_abandoned(self) -> bool:
        """Whether this is a shell whose last prompt has closed, or to which nobody came."""
        return bool(self.job.get("is_shell")) and not self.open and time.monotonic() >= self.wanted_until

    def poll(self) -> None:
        self._accept()
        for prompt in self.open:
            if prompt.kill_at == inf and prompt.has_hung_up():
                prompt.end(time.time() + self.job["grace_s"])
        is_ending = any(prompt.kill_at < inf for prompt in self.open)
        if is_ending or (self.open and time.monotonic() - self.scanned_at >= SCAN_EVERY_S):
            self._scan()

    def end(self, kill_at: float) -> None:
        """End those that are open, and take no more."""
        if self.listener:
            self.listener.close()
            self.listener = None
        for prompt in self.open:
            prompt.end(kill_at)

    def _accept(self) -> None:
        if not self.listener:
            return
        with contextlib.suppress(OSError), self.listener.accept()[0] as connection:
            pid, uid = attach.peer(connection)
            if uid == self.uid and len(self.open) < MAX_PROMPTS and (opener := processes.find(pid)):
                connection.settimeout(SEND_TIMEOUT_S)
                connection.sendall(json.dumps(self._job_of_prompt()).encode() + b"\n")
                connection.setblocking(False)
                self.open.append(Prompt(connection.dup(), opener))
                self.wanted_until = -inf

    def _job_of_prompt(self) -> dict[str, Any]:
        """The replica's own, with the changes that `prompt` names."""
        job, changes = self.job, self.job["prompt"]
        same = {name: job.get(name) for name in ("program", "arguments", "directory", "umask")}
        return {**same, **changes, "environment": {**job["environment"], **changes.get("environment", {})}}

    def _scan(self) -> None:
        self.scanned_at, everything = time.monotonic(), processes.everything()
        for prompt in list(self.open):
            prompt.scan(everything)
            if time.time() >= prompt.kill_at:
                processes.signal_each(prompt.members, signal.SIGKILL)
            if prompt.kill_at < inf and not prompt.members:
                prompt.connection.close()
                self.open.remove(prompt)
        present = [(p.pid, p.start) for prompt in self.open for p in (prompt.opener, *prompt.members)]
        if present != self.published:
            with contextlib.suppress(OSError):
                self.publish(present)
                self.published = present
