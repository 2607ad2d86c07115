"""Makes this machine's replicas what the server desires, and reports what they are.

The supervisors' folders are the only record, so a restarted agent adopts its replicas by reading them.
"""

from __future__ import annotations

import contextlib
import logging
import re
import shutil
import subprocess
import time
from base64 import b64encode
from pathlib import Path
from typing import Any

from supervision import control, processes
from tide.agent import AgentError, fields, launching
from tide.agent.storage import Config

log = logging.getLogger(__name__)

KEY = re.compile(r"[0-9]{1,20}-[0-9]{1,12}\.[0-9]{1,9}")
LOG_BYTES_PER_EXCHANGE = 512 * 1024
LAUNCH_BUDGET_S = 2  # the rest wait for the next exchange, so that a flood of launches delays no stop
MAX_GRACE_S = 86400
MAX_SETTLED = 2000  # folders kept without their output, in case a restored server asks for one again
SETTLED = "settled"  # a file: the server has the replica's ending and its log


class Replicas:
    def __init__(self, folder: Path, config: Config) -> None:
        self.folder, self.config = folder, config
        self.active = {
            each.name
            for each in folder.iterdir()
            if control.is_claimed(each) and not (each / SETTLED).exists()
        }
        self.unstarted: dict[str, dict[str, Any]] = {}  # the statuses of those that no supervisor has claimed
        self.log_offsets: dict[str, int] = {}
        self.reported: dict[str, dict[str, Any]] = {}

    def statuses(self, clock_offset_s: float) -> dict[str, dict[str, Any]]:
        return {**self.unstarted, **{key: self._status(key, clock_offset_s) for key in self.active}}

    def logs(self) -> dict[str, dict[str, Any]]:
        """Each replica may send an equal number of bytes, so that a noisy one holds up no other."""
        chunks = {}
        for key, offset in self.log_offsets.items():
            data, _ = self._output(key, offset, LOG_BYTES_PER_EXCHANGE // len(self.log_offsets))
            if data:
                chunks[key] = {"offset": offset, "data": b64encode(data).decode()}
        return chunks

    def has_news(self) -> bool:
        """Whether a replica has started, ended or failed to start since the last report."""
        for key in self.active | self.unstarted.keys():
            before = self.reported.get(key, {"state": None})
            if key in self.unstarted:
                has_changed = before["state"] != self.unstarted[key]["state"]
            elif before["state"] == "running":  # a detail says that its supervisor is known to have gone
                has_changed = not before["detail"] and not control.is_supervised(self.folder / key)
            else:
                has_changed = before["state"] != "gone"
            if has_changed:
                return True
        return False

    def ended(self) -> set[str]:
        """The keys last reported as gone."""
        return {key for key, status in self.reported.items() if status["state"] == "gone"}

    def acknowledge(self, reported: dict[str, dict[str, Any]], offsets: dict[str, Any]) -> bool:
        """Note what the server now has. Returns whether a log is behind and catching up."""
        before, self.reported = self.log_offsets, reported
        self.log_offsets = {
            key: max(0, fields.get(offsets, key, int)) for key in self.active if key in offsets
        }
        return any(
            before.get(key) != offset < reported.get(key, {}).get("log_bytes", 0)
            for key, offset in self.log_offsets.items()
        )

    def reconcile(self, attempts: list[Any], clock_offset_s: float) -> None:
        """The whole list is read first, so that a malformed one stops nothing."""
        desired = {
            _key(replica): (attempt, replica)
            for attempt in attempts
            for replica in fields.get(attempt, "replicas", list)
        }
        self.unstarted = {}
        launch_until = time.monotonic() + LAUNCH_BUDGET_S
        for key in self.active - desired.keys():
            with contextlib.suppress(OSError):  # the next exchange tries again
                self._release(key)
        for key, (attempt, replica) in desired.items():
            try:
                self._reconcile(key, attempt, replica, clock_offset_s, time.monotonic() < launch_until)
            except AgentError as error:
                log.warning("Refused replica %s: %s", key, fields.printable(str(error)))
                self.unstarted[key] = {"state": "recorded", "detail": str(error), "unrecoverable": True}
            except (OSError, subprocess.SubprocessError) as error:
                cause = getattr(error, "strerror", None) or "its supervisor failed"
                self.unstarted[key] = {
                    "state": "recorded",
                    "detail": f"The agent could not start it: {cause}.",
                }
            if control.is_claimed(self.folder / key):
                self.active.add(key)
                self.unstarted.pop(key, None)
        if self.unstarted:  # a stop leaves a folder even where nothing ran
            self._prune()

    def owners(self) -> dict[int, str]:
        """The key of the replica that each process belongs to, by pid."""
        supervisors = {key: control.supervisor_pid(self.folder / key) for key in self.active}
        everything = processes.everything() if any(supervisors.values()) else []
        return {
            process.pid: key
            for key, pid in supervisors.items()
            if pid
            for process in (
                *processes.descendants(pid, everything),
                *control.prompt_processes(self.folder / key, everything),
            )
        }

    def _reconcile(
        self, key: str, attempt: Any, replica: Any, clock_offset_s: float, may_launch: bool
    ) -> None:
        folder, is_stopping = self.folder / key, fields.get(attempt, "stop", bool, False)
        if is_stopping:
            control.stop(folder)  # before looking for a claim: a supervisor that claims later sees the stop
        deadline = [fields.get(replica, name, float) - clock_offset_s for name in ("signal_at", "deadline")]
        if control.is_claimed(folder):
            control.set_deadline(folder, *deadline)
        elif is_stopping or fields.get(replica, "state", str) != "recorded":
            self.unstarted[key] = {
                "state": "gone",
                "detail": "" if is_stopping else "Its node has no record of it.",
            }
        elif may_launch and (launch := fields.get(replica, "launch", dict, {})):
            job = launching.job(launch, fields.within(attempt, "grace_s", 0, MAX_GRACE_S, 30), self.config)
            control.set_deadline(folder, *deadline)
            control.start(folder, job, {"PATH": launching.PATH, "LC_ALL": "C.UTF-8"})
            self.log_offsets[key] = 0
            log.info("Started replica %s as %s", key, job["environment"]["USER"])

    def _release(self, key: str) -> None:
        """Stop a replica that the server no longer lists, or forget it once the server has all of it."""
        folder, status = self.folder / key, self.reported.get(key)
        if status is None or status["state"] != "gone":
            control.stop(folder)
        elif self.log_offsets.get(key, status["log_bytes"]) >= status["log_bytes"]:
            (folder / "output").unlink(missing_ok=True)
            (folder / SETTLED).touch()
            self.active.discard(key)
            self.log_offsets.pop(key, None)
            self._prune()

    def _prune(self) -> None:
        idle = [each for each in self.folder.iterdir() if each.name not in self.active]
        if len(idle) > MAX_SETTLED:
            for each in sorted(idle, key=lambda each: each.stat().st_mtime)[: -MAX_SETTLED // 2]:
                shutil.rmtree(each)

    def _status(self, key: str, clock_offset_s: float) -> dict[str, Any]:
        status, started_at = control.status(self.folder / key), control.started_at(self.folder / key)
        return {
            "state": "running" if status.is_running else "gone",
            "exit_code": status.exit_code,
            "detail": status.detail,
            "interrupted": status.interrupted,
            "started_at": started_at and started_at + clock_offset_s,
            "ended_at": status.ended_at and status.ended_at + clock_offset_s,
            "log_bytes": self._output(key, 0, 0)[1],
        }

    def _output(self, key: str, offset: int, limit: int) -> tuple[bytes, int]:
        try:
            return control.read_output(self.folder / key, offset, limit)
        except FileNotFoundError:
            return b"", 0


def _key(replica: Any) -> str:
    """A key names a folder, so it may hold nothing that leads out of ours."""
    key = fields.get(replica, "key", str)
    if not KEY.fullmatch(key):
        raise AgentError("A replica's `key` is malformed.")
    return key
