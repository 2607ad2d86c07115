"""Warning people and stopping their processes, within limits that the server cannot lift."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import stat
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from supervision import processes
from tide.agent import AgentError, accounts, fields, gpus
from tide.agent.storage import Config

log = logging.getLogger(__name__)

MAX_READING_AGE_S = 120
MAX_GRACE_S = 3600
MAX_REMEMBERED = 1000
MAX_WARNING_LINES = 20


class Orders:
    def __init__(self, config: Config, monitor: gpus.Monitor, owners: Callable[[], dict[int, str]]) -> None:
        self.config, self.monitor, self.owners = config, monitor, owners
        self.unsent: list[dict[str, str]] = []
        self._results: dict[str, dict[str, str]] = {}
        self._kill_at: dict[processes.Process, float] = {}

    @property
    def is_stopping(self) -> bool:
        return bool(self._kill_at)

    def carry_out(self, orders: list[Any], server_now: float) -> bool:
        """An order that comes again gets its first result again. Returns whether any was new."""
        any_new = False
        for order in orders[:MAX_REMEMBERED]:
            name = fields.get(order, "id", str)[:100]
            if name not in self._results:
                outcome, detail = self._attempt(order, server_now)
                log.info("Order %s", fields.printable(f"{name}: {outcome}. {detail}"))
                self._results[name], any_new = {"id": name, "outcome": outcome, "detail": detail}, True
            self.unsent.append(self._results[name])
        self._results = dict(list(self._results.items())[-MAX_REMEMBERED:])
        return any_new

    def kill_overdue(self) -> None:
        for process, kill_at in list(self._kill_at.items()):
            if time.monotonic() >= kill_at or not processes.is_alive(process):
                del self._kill_at[process]
                if not gpus.protection(process, True, {}, self.config):  # it may have become root since
                    processes.signal_each([process], signal.SIGKILL)

    def _attempt(self, order: Any, server_now: float) -> tuple[str, str]:
        try:
            kind = fields.get(order, "kind", str)
            if kind == "warn":
                return "done", warn(fields.get(order, "account", str), fields.get(order, "text", str))
            if kind == "stop":
                return "done", self._stop(order, server_now)
            return "refused", "This agent does not know that kind of order."
        except AgentError as error:
            return "refused", str(error)
        except ProcessLookupError:
            return "gone", "The process had already ended."
        except OSError as error:
            return "failed", f"{error.strerror}."

    def _stop(self, order: Any, server_now: float) -> str:
        if not self.config.stops_processes:
            raise AgentError("The configuration of this machine's agent does not let it stop processes.")
        grace_s = fields.within(order, "grace_s", 0, MAX_GRACE_S, 30)
        process = processes.find(fields.get(order, "pid", int))
        if process is None or process.start != fields.get(order, "start", float):
            raise ProcessLookupError
        reading, decided_s_ago = self.monitor.latest, server_now - fields.get(order, "read_at", float)
        if reading is None or max(decided_s_ago, gpus.uptime_s() - reading.uptime_s) > MAX_READING_AGE_S:
            raise AgentError("The reading of the GPUs is too old to act on.")
        seen = [kind for each, kind in reading.computing.items() if each[:2] == process[:2]]
        if not seen:
            raise AgentError("The process is not on a GPU.")
        if reason := gpus.protection(process, any(seen), self.owners(), self.config):
            raise AgentError(f"The process is protected: {reason}.")
        processes.send_signal(process, signal.SIGTERM)
        self._kill_at.setdefault(process, time.monotonic() + grace_s)
        return f"Sent SIGTERM to process {process.pid}."


def warn(name: str, text: str) -> str:
    """Each line is marked as ours and holds only printable characters, so it cannot command a terminal."""
    uid = accounts.person(name).uid
    lines = [f"[Compute Tide] {fields.printable(line)}" for line in text.splitlines()[:MAX_WARNING_LINES]]
    message = "\r\n".join(["", *lines, ""]).encode()
    terminals = chain(Path("/dev/pts").glob("[0-9]*"), Path("/dev").glob("tty[0-9]*"))
    return f"Terminals reached: {sum(_write(terminal, uid, message) for terminal in terminals)}."


def _write(terminal: Path, uid: int, message: bytes) -> bool:
    """The owner is checked again once the terminal is open, since its number may have been reused."""
    with contextlib.suppress(OSError):
        if terminal.lstat().st_uid == uid:
            descriptor = os.open(terminal, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK | os.O_NOFOLLOW)
            try:
                status = os.fstat(descriptor)
                return (
                    stat.S_ISCHR(status.st_mode)
                    and status.st_uid == uid
                    and os.write(descriptor, message) > 0
                )
            finally:
                os.close(descriptor)
    return False
