"""The folder and environment of this process, for a task that runs as one's own account."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Callable
from pathlib import Path

from tide.client import local_agent
from tide.client.errors import TideError

SHELLS_OWN = ("PWD", "OLDPWD", "SHLVL", "_")
SHARE_CAPS = ("XLA_PYTHON_CLIENT_MEM_FRACTION", "CUPY_GPU_MEMORY_LIMIT")
TORCH_OPTIONS = "PYTORCH_ALLOC_CONF"
MAX_JSON_BYTES = 900_000  # with more, the server would refuse the request without saying which part is large


def host() -> str:
    """This machine, as its agent has named it to the site if it has one."""
    node = (local_agent.node() or {}).get("node") or {}
    return str(node.get("name") or socket.gethostname())


def folder(path: str = ".") -> str:
    """From / or ~. Links are kept, since other machines may mount their targets elsewhere."""
    if path.partition("/")[0] not in ("", "~"):
        path = os.path.normpath(_current_folder() / path)
    try:
        return os.fsencode(path).decode()
    except UnicodeError:
        raise TideError(f"The folder {path!a} is not named in UTF-8. Choose another with --chdir.") from None


def _current_folder() -> Path:
    try:
        real, typed = Path.cwd(), Path(os.environ.get("PWD", ""))
    except FileNotFoundError:
        raise TideError("This folder has been deleted. Go to another, or choose one with --chdir.") from None
    return typed if typed.is_absolute() and os.path.realpath(typed) == str(real) else real


def variables(token: str, warn: Callable[[str], None]) -> dict[str, str]:
    """Without Compute Tide's own, and without any other that holds the API token."""
    found = {}
    for name, value in _without_share(dict(os.environ)).items():
        if name and name not in SHELLS_OWN and not name.startswith("TIDE_") and token not in value:
            try:
                found[os.fsencode(name).decode()] = os.fsencode(value).decode()
            except UnicodeError:
                warn(f"The variable {name!a} is not UTF-8, so the task will not have it.")
    if len(json.dumps(found)) > MAX_JSON_BYTES:
        largest = max(found, key=lambda name: len(found[name]))
        raise TideError(f"The environment is too large. Unset {largest} and others, or use --clean-env.")
    return found


def _without_share(found: dict[str, str]) -> dict[str, str]:
    """The memory caps of a shell that has part of a GPU must not follow a task to other GPUs."""
    if "TIDE_GPU_SHARE" not in found:
        return found
    options = found.pop(TORCH_OPTIONS, "").split(",")
    if others := ",".join(each for each in options if "per_process_memory_fraction" not in each):
        found[TORCH_OPTIONS] = others
    return {name: value for name, value in found.items() if name not in SHARE_CAPS}


def umask() -> int | None:
    """From /proc, since `os.umask` reads it only by changing it for every thread."""
    with Path("/proc/self/status").open("rb") as status:
        return next((int(line.split()[1], 8) for line in status if line.startswith(b"Umask:")), None)
