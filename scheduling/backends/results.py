"""Where a task leaves its files, and the line that fetches them with the reader's own tools."""

import shlex
from dataclasses import dataclass

from hardware.phrases import Phrase
from scheduling.models import Task

SOME_FILE = "FILE"  # stands in a line whose folder is too wide to copy whole


@dataclass(frozen=True, slots=True)
class Location:
    machine: str
    folder: str
    copy: str = ""  # a line of shell; empty if there is nothing to copy
    note: str = ""


def by_rsync(machine: str, account: str, address: str, folder: str, into: str) -> Location:
    """`folder` is a full path, or begins with `~/`."""
    path = folder.removeprefix("~").strip("/") if folder.startswith("~") else folder.rstrip("/")
    # Without -s, older versions of rsync hand the path to the remote shell.
    flags = "-a" if not path or shlex.quote(path) == path else "-as"
    host = f"[{address}]" if address.count(":") > 1 else address
    if path:
        source, note = f"{path}/", ""
    else:
        source, note = SOME_FILE, Phrase("Replace {file} with what you want from there.", file=SOME_FILE)
    words = ["rsync", flags, "--", f"{account}@{host}:{source}", f"{into}/"]
    return Location(machine, folder, shlex.join(words), note)


def destination(task: Task, machine: str = "") -> str:
    """The folder to copy into. A machine is named where there are several."""
    return f"task-{task.pk}-{machine}" if machine else f"task-{task.pk}"
