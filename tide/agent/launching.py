"""Turns the server's launch into a supervisor's job.

Root never opens, enters or evaluates anything that a launch names. The folder, the set-up lines and the
command go into a script, which the account's own shell runs after privileges have been dropped.
"""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any

from tide.agent import AgentError, accounts, fields
from tide.agent.storage import Config

PATH = "/usr/local/bin:/usr/bin:/bin"
MAX_LOG_BYTES = 10 * 2**20
MIN_LOG_BYTES = 2**17
CANNOT_RUN = 126
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
POSIX_SHELLS = ("sh", "ash", "dash", "bash", "ksh", "zsh")
# The script travels in the environment because any user can read a command line.
RUN_SCRIPT = 'eval "$TIDE_SCRIPT"'


def job(launch: dict[str, Any], grace_s: float, config: Config) -> dict[str, Any]:
    account = accounts.permitted(fields.get(launch, "account", str), config)
    if fields.get(launch, "uid", int, account.uid) != account.uid:
        raise AgentError(f"{account.name} is no longer the account that was linked: its uid has changed.")
    captured, given = _variables(launch, "captured_environment"), _variables(launch, "environment")
    shell = Path(account.shell).name
    # A leading dash makes a login shell. Its profile would undo a captured PATH, so that gets none.
    name = shell if captured else f"-{shell}"
    line = RUN_SCRIPT if shell in POSIX_SHELLS else f"exec /bin/sh -c '{RUN_SCRIPT}'"
    identity = {"HOME": account.home, "USER": account.name, "LOGNAME": account.name, "SHELL": account.shell}
    given = {variable: value for variable, value in given.items() if variable not in identity}
    preparation = _preparation(launch, account.home, given)
    return {
        "program": account.shell,
        "arguments": [name, "-c", line],
        "environment": {
            "PATH": PATH,
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",  # or Python's output would reach the log only at the end
            **captured,
            **given,
            **identity,
            "TIDE_SCRIPT": f"{preparation}\n{fields.get(launch, 'command', str)}",
        },
        "prompt": {"environment": {"TIDE_SCRIPT": f"{preparation}\n{_prompt(account.shell, given)}"}},
        "is_shell": fields.get(launch, "kind", str, "batch") == "shell",
        "account": account.popen_options,
        "directory": "/",
        "umask": fields.get(launch, "umask", int, 0o022) & 0o777,
        "grace_s": grace_s,
        "max_log_bytes": int(
            fields.within(launch, "max_log_bytes", MIN_LOG_BYTES, MAX_LOG_BYTES, MAX_LOG_BYTES)
        ),
    }


def directory(launch: dict[str, Any], home: str) -> str:
    folder = fields.get(launch, "directory", str, "") or "~"
    if folder.partition("/")[0] == "~":
        folder = home + folder[1:]
    if not folder.startswith("/"):
        raise AgentError("The task's folder must be an absolute path.")
    return folder


def _preparation(launch: dict[str, Any], home: str, variables: dict[str, str]) -> str:
    """A profile or the set-up may choose other GPUs, so ours are set again after each."""
    setup = fields.get(launch, "setup", str, "")
    lines = [
        "unset TIDE_SCRIPT",
        f"cd {shlex.quote(directory(launch, home))} || exit {CANNOT_RUN}",
        *_exports(variables),
    ]
    if setup:
        lines += ["set -e", f"eval {shlex.quote(setup)}", "set +e", *_exports(variables, "CUDA_")]
    return "\n".join(lines)


def _prompt(shell: str, variables: dict[str, str]) -> str:
    """~/.bashrc may choose other GPUs too. Other shells offer no place after their start-up file."""
    if Path(shell).name != "bash":
        return f"exec {shlex.quote(shell)} -i"
    start_up = ["exec 9<&-", "[ ! -r ~/.bashrc ] || . ~/.bashrc", *_exports(variables, "CUDA_")]
    return "\n".join([f"exec {shlex.quote(shell)} --rcfile /dev/fd/9 -i 9<<'END'", *start_up, "END"])


def _exports(variables: dict[str, str], prefix: str = "") -> list[str]:
    names = (name for name in variables if VARIABLE.fullmatch(name) and name.startswith(prefix))
    return [f"export {name}={shlex.quote(variables[name])}" for name in names]


def _variables(launch: dict[str, Any], name: str) -> dict[str, str]:
    variables: dict[str, Any] = fields.get(launch, name, dict, {})
    for variable, value in variables.items():
        if not isinstance(value, str) or not variable or "=" in variable or "\0" in variable + value:
            raise AgentError(f"`{name}` holds a variable that no process can have.")
    return variables
