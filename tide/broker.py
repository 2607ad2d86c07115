"""The embedded broker: a folder per queue, and a file per message.

Kombu's own filesystem transport lets a reader take a file that is still being written, and keeps every
message while no worker runs. Here a message appears whole or not at all, and replaces a waiting one that
asks for the same thing.
"""

import contextlib
import hashlib
import logging
import os
import uuid
from pathlib import Path
from queue import Empty
from typing import Any
from urllib.parse import quote

from kombu.transport import virtual
from kombu.utils import json

log = logging.getLogger(__name__)


class Channel(virtual.Channel):
    do_restore = False  # what is due is in the database, so an unhandled message need not come back

    def _folder(self, queue: str) -> Path:
        client: Any = self.connection.client
        return Path(client.transport_options["folder"], quote(queue, safe=""))

    def _waiting(self, queue: str) -> list[Path]:
        """Oldest first."""
        found = []
        for file in self._folder(queue).glob("*.json"):
            with contextlib.suppress(FileNotFoundError):
                found.append((file.stat().st_mtime_ns, file))
        return [file for _, file in sorted(found)]

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        folder = self._folder(queue)
        folder.mkdir(parents=True, exist_ok=True)
        request = hashlib.sha256(f"{message['headers'].get('task')} {message['body']}".encode())
        draft = folder / f"{uuid.uuid4().hex}.draft"
        try:
            draft.write_text(json.dumps(message))
            draft.replace(folder / f"{request.hexdigest()}.json")
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> dict[str, Any]:
        for file in self._waiting(queue):
            taken = file.with_name(f"{os.getpid()}.taken")
            try:
                file.replace(taken)
                return json.loads(taken.read_bytes())
            except FileNotFoundError:  # another worker took it first
                continue
            except ValueError:  # a power cut can leave an empty file
                log.warning("Dropped an unreadable message from the queue %s", queue)
            finally:
                taken.unlink(missing_ok=True)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._waiting(queue))

    def _purge(self, queue: str) -> int:
        files = self._waiting(queue)
        for file in files:
            file.unlink(missing_ok=True)
        return len(files)


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "folder"
    polling_interval = 0.1
