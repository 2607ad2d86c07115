"""The agent's folder.

agent.sock              for anyone on the machine
attach                  likewise: the program that opens a prompt in one's own replica
config.json             optional, written by the machine's admin
private/identity.json   the server, the node and its credential
private/runs/KEY/       one supervisor's folder for each replica; on a Slurm cluster, a note of each job
"""

from __future__ import annotations

import fcntl
import json
import os
import stat
import tempfile
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import IO, Any

from tide.agent import AgentError, fields

DEFAULT_FOLDER = "/var/lib/tide-agent"


@dataclass(frozen=True)
class Identity:
    url: str
    allow_http: bool
    name: str
    node: dict[str, Any]
    credential: str = field(repr=False)
    slurm_prefix: str = ""  # of our reservations and jobs, if this is a Slurm cluster's agent


@dataclass(frozen=True)
class Config:
    """The machine's own limits. They can only narrow what the agent does."""

    allow_accounts: list[str] = field(default_factory=list)  # with `allow_groups`; both empty means all
    allow_groups: list[str] = field(default_factory=list)
    deny_accounts: list[str] = field(default_factory=list)
    deny_groups: list[str] = field(default_factory=list)
    exempt_accounts: list[str] = field(default_factory=list)  # their processes are never stopped
    min_uid: int = 0
    stops_processes: bool = True
    address: str = ""  # at which other nodes reach this one
    slurm_poll_s: int = 15  # between looks at a Slurm cluster, when nothing has changed


class Storage:
    def __init__(self) -> None:
        self.folder = Path(os.environ.get("TIDE_AGENT_DIR") or DEFAULT_FOLDER).absolute()
        self.socket, self.private = self.folder / "agent.sock", self.folder / "private"
        self.attach = self.folder / "attach"
        self.runs, self._identity = self.private / "runs", self.private / "identity.json"
        for each, mode in ((self.folder, 0o755), (self.private, 0o700), (self.runs, 0o700)):
            if not each.exists():
                require_trusted(each.parent, is_shared=True)
                each.mkdir(mode)
                each.chmod(mode)
            require_trusted(each)
        self.private.chmod(0o700)

    def lock(self) -> IO[str]:
        """Held until the file is closed."""
        file = (self.private / "lock").open("w")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise AgentError(f"An agent is already running in {self.folder}.") from None
        return file

    def install_attach(self) -> None:
        source = (files("supervision") / "attach.py").read_bytes()
        replace_file(self.attach, b"#!/usr/bin/env python3\n" + source, 0o755)

    def identity(self) -> Identity:
        try:
            return Identity(**json.loads(self._identity.read_bytes()))
        except FileNotFoundError:
            raise AgentError("This machine has not joined. Run `tide-agent join URL`.") from None
        except (ValueError, TypeError):
            raise AgentError(f"{self._identity} is damaged. Run `tide-agent join URL` again.") from None

    def save(self, identity: Identity) -> None:
        replace_file(self._identity, json.dumps(asdict(identity)).encode(), 0o600)

    def config(self) -> Config:
        """A mistake is an error, since ignoring a misspelt limit would lift it."""
        file, defaults = self.folder / "config.json", asdict(Config())
        if not os.path.lexists(file):
            return Config()
        require_trusted(file)
        try:
            given = json.loads(file.read_bytes())
            if not isinstance(given, dict):
                raise AgentError("It must hold a JSON object.")
            values: dict[str, Any] = {}
            for name in given:
                if name not in defaults:
                    raise AgentError(f"`{name}` is not one of {', '.join(defaults)}.")
                kind = type(defaults[name])
                values[name] = fields.strings(given, name) if kind is list else fields.get(given, name, kind)
        except (ValueError, AgentError) as error:
            raise AgentError(f"{file}: {error}") from None
        return Config(**values)


def require_trusted(path: Path, is_shared: bool = False) -> None:
    """Refuse a path that another account could change or swap. `is_shared` admits a folder like /tmp."""
    given, real = path.absolute(), path.resolve()
    for each in (given, *given.parents, real, *real.parents):
        status = each.lstat()
        is_sticky = status.st_mode & stat.S_ISVTX and (is_shared or each not in (given, real))
        is_open = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not stat.S_ISLNK(status.st_mode)
        if status.st_uid not in (0, os.geteuid()) or (is_open and not is_sticky):
            raise AgentError(f"Other accounts can change {each}, so the agent will not use {path}.")
        if stat.S_ISLNK(status.st_mode):  # it may lead to `real` through another account's link
            require_trusted(each.parent / each.readlink(), is_shared or each != given)


def replace_file(file: Path, content: bytes, mode: int) -> None:
    """The file is private until it is whole, and on disk before it takes the old one's place."""
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(content)
        draft.flush()
        os.fchmod(draft.fileno(), mode)
        os.fsync(draft.fileno())
    Path(draft.name).replace(file)
