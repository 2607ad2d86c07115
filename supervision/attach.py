"""Opens a prompt inside a running replica, on the terminal that this is run from: `attach KEY`.

People run it through their own ssh, as the replica's account. The replica's supervisor says what to run,
and stops whatever the prompt leaves behind. This file stands alone, since the agent copies it out.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from typing import Any

UCRED = struct.Struct("iII")  # pid, uid, gid
PR_SET_CHILD_SUBREAPER = 36
FROM_TERMINAL = (
    "TERM",
    "COLORTERM",
    "DISPLAY",
    "XAUTHORITY",
    "SSH_AUTH_SOCK",
    "SSH_CONNECTION",
    "SSH_TTY",
)
REFUSED = "No prompt was opened: that task does not run here as this account, or is ending."


def address(key: str) -> str:
    """An abstract socket, which needs no folder that the account can enter, and goes with its process."""
    return f"\0compute-tide/{key}"


def peer(connection: socket.socket) -> tuple[int, int]:
    """The pid and uid at the other end, as the kernel knows them."""
    pid, uid, _ = UCRED.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, UCRED.size))
    return pid, uid


def adopt_orphans() -> None:
    """So that what `nohup` or `setsid` starts remains a descendant of this process."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _receive_job(connection: socket.socket, key: str) -> dict[str, Any]:
    connection.connect(address(key))
    if peer(connection)[1] not in (0, os.getuid()):  # anyone can take an abstract address
        raise PermissionError
    with connection.makefile("rb") as stream:
        return dict(json.loads(stream.readline()))


def _run(job: dict[str, Any]) -> int:
    adopt_orphans()
    environment = {name: value for name, value in job["environment"].items() if name not in FROM_TERMINAL}
    environment |= {name: os.environ[name] for name in FROM_TERMINAL if name in os.environ}
    shell = subprocess.Popen(
        job["arguments"], executable=job["program"], env=environment, cwd=job["directory"], umask=job["umask"]
    )
    while (ended := os.wait())[0] != shell.pid:
        pass
    code = shell.returncode = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def main() -> int | str:
    if len(sys.argv) != 2:
        return "Usage: attach KEY. A task's page gives the whole line."
    with socket.socket(socket.AF_UNIX) as connection:

        def leave(*_: object) -> None:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_WR)

        try:
            job = _receive_job(connection, sys.argv[1])
        except (OSError, ValueError):
            return REFUSED
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, leave)
        for number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, lambda *_: None)  # the shell would inherit SIG_IGN
        code = _run(job)
        leave()
        with contextlib.suppress(OSError):
            connection.recv(1)  # the supervisor closes it once our descendants have gone
        return code


if __name__ == "__main__":
    sys.exit(main())
