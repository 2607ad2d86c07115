"""Our jobs: submitting each once, following its files, and stopping it.

Each has a note in the agent's folder, written before sbatch is run, so a restarted agent carries on.
While an account's worker is busy, its jobs are not reported, submitted or forgotten.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import logging
import re
import sys
import time
from base64 import b64decode
from collections import defaultdict
from concurrent.futures import wait
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from tide.agent import AgentError, accounts, fields, launching
from tide.agent.slurm import commands, submitting
from tide.agent.slurm.commands import Look, Refused, Unreachable
from tide.agent.slurm.workers import Workers
from tide.agent.storage import Config, replace_file

log = logging.getLogger(__name__)

KEY = re.compile(r"[0-9]{1,18}-[0-9]{1,12}")
ID, USER, STATE, COMMENT = (
    commands.COLUMNS.index(each) for each in ("JobID", "UserName", "State", "Comment")
)
ENDED = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"}
    | {"REVOKED", "TIMEOUT"}
)
OVER_A_LIMIT = re.compile(r"MaxSubmit|SubmitJobsLimit")  # which passes as the owner's other jobs end
SETTLE_S = 30  # a controller that did not answer sbatch may still accept the job within this time
LOG_BYTES_PER_LOOK = 2 * 2**20
MAX_REPLICAS = 4096
MAX_RECORD_LENGTH = 10_000
FILES_TIMEOUT_S = 10  # for all accounts together


@dataclass
class Note:
    account: str
    replicas: int
    tried_at: float = 0  # when sbatch was last begun, or last seen to be running
    job_id: str = ""
    refusal: str = ""
    signalled: bool = False


class Jobs:
    def __init__(self, folder: Path, prefix: str, config: Config) -> None:
        self.folder, self.prefix, self.config = folder, prefix, config
        notes = (each for each in folder.iterdir() if KEY.fullmatch(each.name) and each.is_file())
        self.notes = {each.name: Note(**json.loads(each.read_bytes())) for each in notes}
        self.offsets: dict[str, list[int | None]] = {}  # by key and rank; None where no more is wanted
        self.live: dict[str, list[list[str]]] = {}  # the rows of the latest look, by key
        self.absent: set[str] = set()  # the keys of which that look found no trace
        self.looked_at = 0.0
        self.workers = Workers()
        self.busy: set[str] = set()  # the accounts whose jobs that look may have missed

    def look(self) -> Look:
        """Each job's comment is replaced: by its key if the job is ours, and else by nothing."""
        self.busy = self.workers.busy()
        look = commands.look()
        by_id = {(note.job_id, note.account): key for key, note in self.notes.items()}
        self.live, self.absent, self.looked_at = defaultdict(list), set(), look.at
        for row in look.jobs:
            named = row[COMMENT][len(self.prefix) :] if row[COMMENT].startswith(self.prefix) else ""
            is_owners = named not in self.notes or self.notes[named].account == row[USER]
            named = named if KEY.fullmatch(named) and is_owners else ""
            row[COMMENT] = by_id.get((row[ID], row[USER]), named)
            if row[COMMENT] and row[STATE] not in ENDED:
                self.live[row[COMMENT]].append(row)
        return look

    def report(self, rows: list[list[str]]) -> tuple[dict[str, Any], dict[str, Any]]:
        """What is known of each job besides its row, and new pieces of logs. Call it after the look."""
        states = {row[COMMENT]: row[STATE] for row in rows}
        wanted: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, note in self.notes.items():
            if states.get(key) != "PENDING" and note.account not in self.busy:
                wanted[note.account][key] = self.offsets.get(key) or [None] * note.replicas
        asked = [
            self.workers.start(account, _ask, account, offsets, [], LOG_BYTES_PER_LOOK // len(wanted))
            for account, offsets in wanted.items()
        ]
        known, pieces = {}, {}
        for answer in wait(asked, FILES_TIMEOUT_S).done:
            for key, found in answer.result().items():
                note, logs = self.notes[key], found["logs"]
                sizes = [each.pop("size") for each in logs]
                pieces.update({f"{key}.{rank}": each for rank, each in enumerate(logs) if each["data"]})
                record = fields.printable(found["record"], MAX_RECORD_LENGTH)
                known[key] = {"record": record, "log_bytes": sizes, **asdict(note)}
                if not found["record"] and key not in states:
                    self.absent.add(key)
        self.busy |= self.workers.busy()
        return known, pieces

    def follow(self, wanted: dict[str, Any]) -> None:
        """Keep a note of each of these jobs. Any other of ours is cancelled, and then forgotten."""
        if not all(map(KEY.fullmatch, wanted)):
            raise AgentError("A job's key is malformed.")
        for key, job in wanted.items():
            offsets = fields.get(job, "log_offsets", list)[:MAX_REPLICAS]
            self.offsets[key] = [max(each, 0) if type(each) is int else None for each in offsets]
            if key not in self.notes:
                self._save(key, Note(fields.get(job, "account", str), len(offsets)))
        self._stop(wanted)
        forgotten = defaultdict(list)
        for key in self.notes.keys() - wanted.keys() - self.live.keys():
            if self.notes[key].account not in self.busy and not self._may_be_arriving(key):
                forgotten[self.notes[key].account].append(key)
        for account, keys in forgotten.items():
            self.workers.start(account, _ask, account, {}, keys, 0)
            for key in keys:
                (self.folder / key).unlink()
                self._lock_file(key).unlink(missing_ok=True)
                del self.notes[key]
                self.offsets.pop(key, None)

    def submit(self, orders: dict[str, Any]) -> None:
        """Begin to submit those that were certainly not submitted before. A later look sees the outcome."""
        by_account: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, order in orders.items():
            if key in self.notes and self._is_unsubmitted(key):
                by_account[self.notes[key].account][key] = order
        for account, own in by_account.items():
            self.workers.start(account, self._submit_in_turn, own)

    def _is_unsubmitted(self, key: str) -> bool:
        note = self.notes[key]
        if note.account in self.busy or note.job_id or note.refusal or key in self.live:
            return False
        return not note.tried_at or (key in self.absent and not self._may_be_arriving(key))

    def _submit_in_turn(self, orders: dict[str, Any]) -> None:
        try:
            for key, order in orders.items():
                self._submit(key, order)
        except (Unreachable, OSError) as error:  # the server will ask for the rest again
            log.warning("A job could not be submitted: %s", error)

    def _submit(self, key: str, order: Any) -> None:
        note = self.notes[key]
        note.tried_at = time.time()
        self._save(key, note)
        try:
            with self._lock_file(key).open("wb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                note.job_id = submitting.submit(order, key, self.prefix + key, self.config, lock)
            log.info("Submitted job %s as %s", note.job_id, note.account)
        except Unreachable:
            note.tried_at = time.time()
            raise
        except AgentError as error:
            note.refusal = "" if OVER_A_LIMIT.search(str(error)) else str(error)
        finally:
            self._save(key, note)

    def _may_be_arriving(self, key: str) -> bool:
        """Whether an sbatch whose answer we missed may yet lead to a job that the latest look lacks."""
        note = self.notes[key]
        if note.job_id or note.refusal or not note.tried_at:
            return False
        with self._lock_file(key).open("wb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                note.tried_at = time.time()
        return self.looked_at < note.tried_at + SETTLE_S

    def _stop(self, wanted: dict[str, Any]) -> None:
        unwanted = []
        for key, rows in self.live.items():
            job = wanted.get(key)
            stop, job_id = (fields.get(job, name, str, "") for name in ("stop", "job_id"))
            for row in rows:
                if job is None or stop == "cancel" or job_id not in ("", row[ID]):
                    unwanted += [row[ID]] if row[STATE] != "COMPLETING" else []
                elif stop == "signal" and row[STATE] == "RUNNING" and not self.notes[key].signalled:
                    self._signal(key, row[ID], fields.get(job, "uses_srun", bool, False))
        if unwanted:
            with contextlib.suppress(Refused):  # one has ended meanwhile
                commands.slurm("scancel", "--quiet", *unwanted)

    def _signal(self, key: str, job_id: str, uses_srun: bool) -> None:
        """srun would answer SIGTERM by killing its tasks, so then the signal goes to those alone."""
        self.notes[key].signalled = True
        self._save(key, self.notes[key])
        scope = [] if uses_srun else ["--full"]
        with contextlib.suppress(Refused):  # without --state, scancel waits minutes for a job to start
            commands.slurm("scancel", "--signal=TERM", "--state=RUNNING", *scope, job_id)

    def _lock_file(self, key: str) -> Path:
        return self.folder / f"{key}.lock"

    def _save(self, key: str, note: Note) -> None:
        self.notes[key] = note
        replace_file(self.folder / key, json.dumps(asdict(note)).encode(), 0o600)


def _ask(name: str, read: dict[str, Any], remove: list[str], room: int) -> dict[str, Any]:
    """Run `files.py` as the account. Nothing is known of an account whose folder does not answer."""
    try:
        account = accounts.person(name)
    except AgentError:
        return {key: {"record": "", "logs": []} for key in read}
    limits = {"room": room, "max_log_bytes": launching.MAX_LOG_BYTES}
    request = {"folder": submitting.folder_of(account.home), "read": read, "remove": remove, **limits}
    try:
        printed = commands.run(
            [sys.executable, "-I", "-S", "-c", (files(__package__) / "files.py").read_text()],
            input=json.dumps(request).encode(),
            env={},
            **account.popen_options,
        )
        return _checked(json.loads(printed), read, room)
    except (AgentError, OSError, ValueError, RecursionError) as error:
        log.warning("The files of %s's jobs cannot be read: %s", fields.printable(name), error)
        return {}


def _checked(answer: Any, read: dict[str, Any], room: int) -> dict[str, Any]:
    """The owner could have made the program print anything, and the server would refuse the whole look."""
    checked = {}
    for key, offsets in read.items():
        found, logs = fields.get(answer, key, dict), []
        for each, offset in zip(fields.get(found, "logs", list), offsets):
            data = "" if offset is None else fields.get(each, "data", str)
            room -= len(b64decode(data, validate=True))
            logs.append({"size": fields.get(each, "size", int), "offset": offset, "data": data})
        checked[key] = {"record": fields.get(found, "record", str), "logs": logs}
    if room < 0:
        raise AgentError("It sent more than was asked for.")
    return checked
