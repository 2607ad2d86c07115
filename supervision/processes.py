"""Processes as Linux's /proc shows them. A pid may be reused, so a process is its pid and start time."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

PIDFD_SEND_SIGNAL = 424  # the system call's number; some builds of Python have no wrapper for it
DESKTOP = re.compile(
    r"(gnome|gsd|kwin|plasma|mutter|xdg|snapd|xrdp|dcv|nxnode|xorg|xwayland|xvnc|sunshine|rustdesk|anydesk"
    r"|teamviewer|todesk|parsec|nautilus|firefox|chrome|chromium|msedge|explorer|dwm)(shell|agent|[_.-][\w.-]*)?",
    re.IGNORECASE,
)


class Process(NamedTuple):
    pid: int
    start: float  # seconds from boot, so that setting the clock does not change it
    parent: int
    group: int
    is_zombie: bool


def find(pid: int) -> Process | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        start = int(fields[19]) / os.sysconf("SC_CLK_TCK")
    except (OSError, IndexError):
        return None
    return Process(pid, start, int(fields[1]), int(fields[2]), fields[0] == b"Z")


def is_alive(process: Process) -> bool:
    now = find(process.pid)
    return now is not None and now.start == process.start


def uids(process: Process) -> list[int]:
    """Real, effective and saved. Empty if the process has ended."""
    with contextlib.suppress(OSError):
        line = re.search(rb"\nUid:(.*)", Path(f"/proc/{process.pid}/status").read_bytes())
        if line and is_alive(process):
            return [int(each) for each in line[1].split()[:3]]
    return []


def everything() -> list[Process]:
    """Empty where there is no /proc, as on macOS."""
    found = (find(int(each.name)) for each in Path("/proc").glob("[0-9]*"))
    return [each for each in found if each]


def descendants(pid: int, among: Iterable[Process]) -> list[Process]:
    children = defaultdict(list)
    for each in among:
        children[each.parent].append(each)
    found = children.pop(pid, [])
    for each in found:
        found += children.pop(each.pid, [])
    return found


def family(known: Iterable[Sequence[float]], among: list[Process]) -> list[Process]:
    """The `known` processes that still exist, and their descendants. Each is a pid and a start time."""
    wanted, found = {tuple(each) for each in known}, {}
    for process in among:
        if (process.pid, process.start) in wanted and process.pid not in found:
            found.update({each.pid: each for each in (process, *descendants(process.pid, among))})
    return list(found.values())


def send_signal(process: Process, number: int) -> None:
    """Never reaches a later process with the same pid. Raises ProcessLookupError if this one has ended."""
    try:
        pidfd = os.open(f"/proc/{process.pid}", os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        raise ProcessLookupError from None
    try:
        if not is_alive(process):  # checked after opening, so the descriptor is known to be this process's
            raise ProcessLookupError
        arguments = map(ctypes.c_long, (PIDFD_SEND_SIGNAL, pidfd, number, 0, 0))
        if ctypes.CDLL(None, use_errno=True).syscall(*arguments):
            code = ctypes.get_errno()
            if code != errno.ENOSYS:
                raise OSError(code, os.strerror(code))
            os.kill(process.pid, number)  # before Linux 5.1, the check above is the best to be had
    finally:
        os.close(pidfd)


def signal_each(among: Iterable[Process], number: int) -> None:
    """Those that have ended, or that we may not signal, are skipped."""
    for process in among:
        with contextlib.suppress(OSError):
            send_signal(process, number)


def boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
