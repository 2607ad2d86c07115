"""Which Unix accounts the agent acts for. The server has no say in this."""

from __future__ import annotations

import contextlib
import errno
import grp
import os
import pwd
import re
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

from tide.agent import AgentError
from tide.agent.storage import Config

DEFAULT_MIN_UID = 1000
RESERVED_UIDS = range(60_001, 65_536)  # nobody, and systemd's dynamic users; directories use higher ones
MAX_UID = 2**32 - 3  # the next is nfsnobody, and the last means "leave the uid as it is"
NAME = re.compile(r"[^\s:/\0-][^\s:/\0]{0,255}")
NO_LOGIN = ("nologin", "false", "true")
LOOKUP_TIMEOUT_S = 5


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str
    shell: str

    @property
    def popen_options(self) -> dict[str, Any]:
        """Those that run a program as this account. An agent that is not root stays what it is."""
        return {"user": self.uid, "group": self.gid, "extra_groups": self.groups} if os.geteuid() == 0 else {}


def is_system(uid: int) -> bool:
    """Root is one, whatever login.defs says."""
    least = DEFAULT_MIN_UID
    with contextlib.suppress(OSError):
        if found := re.search(rb"^\s*UID_MIN\s+(\d+)", Path("/etc/login.defs").read_bytes(), re.MULTILINE):
            least = int(found[1])
    return not max(least, 1) <= uid <= MAX_UID or uid in RESERVED_UIDS


def name_of(uid: int) -> str:
    """Empty if no account has the uid, as in a container."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return ""


def uids_of(names: list[str]) -> set[int]:
    """Limits compare uids, since one account may answer to several names."""
    found = set()
    for name in names:
        with contextlib.suppress(KeyError):
            found.add(pwd.getpwnam(name).pw_uid)
    return found


def person(name: str) -> Account:
    """The account of this name, unless it is root or the system's."""
    try:
        entry = pwd.getpwnam(name if NAME.fullmatch(name) else "")
    except (KeyError, ValueError):
        raise AgentError(f"This machine has no account named {name[:64]!r}.") from None
    if is_system(entry.pw_uid) or entry.pw_gid == 0:
        raise AgentError(f"{name} is root or a system account, for which the agent never acts.")
    groups = os.getgrouplist(entry.pw_name, entry.pw_gid)
    return Account(
        entry.pw_name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir, entry.pw_shell or "/bin/sh"
    )


def permitted(name: str, config: Config) -> Account:
    """The account of this name, if tasks may run as it."""
    account = person(name)
    if Path(account.shell).name in NO_LOGIN:
        raise AgentError(f"{name} may not log in to this machine.")
    if _has_expired(account.name):
        raise AgentError(f"The account {name} has expired.")
    if os.geteuid() not in (0, account.uid):
        raise AgentError(f"This machine's agent is not root, so it cannot run tasks as {name}.")
    is_allowed = (
        not (config.allow_accounts or config.allow_groups)
        or account.uid in uids_of(config.allow_accounts)
        or _is_in(account, config.allow_groups)
    )
    is_denied = account.uid in uids_of(config.deny_accounts) or _is_in(account, config.deny_groups)
    if is_denied or not is_allowed or account.uid < config.min_uid:
        raise AgentError(f"The configuration of this machine's agent does not let {name} run tasks.")
    return account


def _has_expired(name: str) -> bool:
    """A locked password does not count: accounts that log in by key have one, and sshd admits them."""
    try:
        entry = subprocess.run(
            ["/usr/bin/getent", "shadow", name], capture_output=True, check=False, timeout=LOOKUP_TIMEOUT_S
        ).stdout
    except subprocess.TimeoutExpired:
        raise TimeoutError(errno.ETIMEDOUT, "The directory of accounts did not answer") from None
    day = b"".join(entry.split(b":")[7:8])  # counted from 1970
    return day.isdigit() and time.time() >= int(day) * 86400


def _is_in(account: Account, groups: list[str]) -> bool:
    for name in groups:
        with contextlib.suppress(KeyError):
            if grp.getgrnam(name).gr_gid in account.groups:
                return True
    return False
