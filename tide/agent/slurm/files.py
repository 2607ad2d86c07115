"""The files that jobs keep in their owner's ~/.tide/jobs. Root never opens them: this runs as the owner.

KEY.record    written by the job: its id, nodes and start, and then its exit code and end
KEY.RANK      a replica's output, or a link to where its sbatch options sent that

As a program, it reads a request on standard input. It is run from its text, so it imports nothing of ours.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import stat
import sys
from base64 import b64encode
from pathlib import Path
from typing import Any

MAX_RECORD_BYTES = 2**16


def read(file: Path, offset: int, limit: int) -> tuple[bytes, int]:
    """Also returns the file's size. What is missing, or is no plain file, is empty."""
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError as error:
        if error.errno in (errno.EIO, errno.ESTALE):  # the file system may answer next time
            raise
        return b"", 0
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return b"", 0
        return os.pread(descriptor, limit, offset), status.st_size
    finally:
        os.close(descriptor)


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """`read` has the offset of each rank's log, by key. `room` is shared among the logs that have grown."""
    folder, found, room = Path(request["folder"]), {}, request["room"]
    for key, offsets in request["read"].items():
        record, _ = read(folder / f"{key}.record", 0, MAX_RECORD_BYTES)
        logs = []
        for rank, offset in enumerate(offsets):
            data, size = read(folder / f"{key}.{rank}", offset or 0, 0 if offset is None else room // 2)
            room -= len(data)
            logs.append({"size": size, "offset": offset, "data": b64encode(data).decode()})
        found[key] = {"record": record.decode(errors="replace"), "logs": logs}
    for key in request["remove"]:
        for file in folder.glob(f"{key}.*"):
            with contextlib.suppress(OSError):
                if file.lstat().st_size <= request["max_log_bytes"]:  # or the server lacks its end
                    file.unlink()
    return found


if __name__ == "__main__":
    json.dump(answer(json.load(sys.stdin)), sys.stdout)
