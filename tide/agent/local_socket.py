"""The socket through which tidectl talks to the agent. The kernel says who is calling."""

from __future__ import annotations

import contextlib
import json
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from supervision.attach import peer
from tide.agent import AgentError

TIMEOUT_S = 2
MAX_REQUEST_BYTES = 4096
MAX_CALLS_PER_ACCOUNT = 8  # at once, so that no account can shut out another
MAX_CALLS = 128

Handler = Callable[[int, Any], dict[str, Any]]


class Listener:
    def __init__(self, path: Path, handler: Handler) -> None:
        self._handler, self._lock = handler, threading.Lock()
        self._calls: Counter[int] = Counter()
        self._socket = socket.socket(socket.AF_UNIX)
        path.unlink(missing_ok=True)
        self._socket.bind(str(path))
        path.chmod(0o666)
        self._socket.listen(MAX_CALLS)

    def run(self) -> None:
        while True:
            try:
                self._accept()
            except (OSError, RuntimeError):  # out of descriptors or threads, for now
                time.sleep(1)

    def _accept(self) -> None:
        connection, _ = self._socket.accept()
        _, uid = peer(connection)
        with self._lock:
            if self._calls[uid] >= MAX_CALLS_PER_ACCOUNT or sum(self._calls.values()) >= MAX_CALLS:
                connection.close()
                return
            threading.Thread(target=self._serve, args=(connection, uid), daemon=True).start()
            self._calls[uid] += 1

    def _serve(self, connection: socket.socket, uid: int) -> None:
        try:
            with contextlib.suppress(OSError), connection, connection.makefile("rb") as stream:
                connection.settimeout(TIMEOUT_S)
                reply = self._reply(uid, stream.readline(MAX_REQUEST_BYTES))
                connection.sendall(json.dumps(reply).encode() + b"\n")
        finally:
            with self._lock:
                self._calls -= Counter([uid])

    def _reply(self, uid: int, line: bytes) -> dict[str, Any]:
        try:
            return self._handler(uid, json.loads(line))
        except (ValueError, RecursionError):
            return {"error": "A request is one short line of JSON."}
        except AgentError as error:
            return {"error": str(error)}
