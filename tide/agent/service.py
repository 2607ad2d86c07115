"""Installing the agent as a systemd service."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

from tide.agent import AgentError, packing
from tide.agent.storage import replace_file, require_trusted

PROGRAM = Path("/usr/local/sbin/tide-agent")
UNIT_FILE = Path("/etc/systemd/system/tide-agent.service")
SYSTEMD = Path("/run/systemd/system")
PLAIN_PATH = re.compile(r"[\w/.+@-]+")  # needs no quoting in a unit
UNIT = """[Unit]
Description=Compute Tide agent
Wants=network-online.target
After=network-online.target nss-user-lookup.target remote-fs.target

[Service]
ExecStart={python} -I -S {program} run
{environment}
Restart=always
RestartSec=2
# Tasks are in this unit. They must outlive the agent, and one that runs out of memory must not stop it.
KillMode=process
OOMPolicy=continue
# Tasks inherit these, as they would any sandboxing, which is why there is none.
TasksMax=infinity
LimitNOFILE=65536:524288
LimitMEMLOCK=infinity

[Install]
WantedBy=multi-user.target
"""


def unit(folder: Path, **more: Path) -> str:
    """Refuses what the service could not safely run, so call it before a join token is spent.

    `more` are further variables of its environment.
    """
    if os.geteuid() != 0 or not SYSTEMD.is_dir():
        raise AgentError("Installing the service needs root and systemd. Use sudo, or add --no-service.")
    paths = {"TIDE_AGENT_DIR": folder, **more}
    if authority := os.environ.get("SSL_CERT_FILE"):
        paths["SSL_CERT_FILE"] = Path(authority).resolve()
    python = Path(sys.executable)
    python = python if sys.prefix == sys.base_prefix else python.resolve()  # a link survives upgrades
    for path in (python, Path(os.__file__), PROGRAM.parent, *paths.values()):
        require_trusted(path)  # or whoever owns, say, a conda installation would own root
        if not PLAIN_PATH.fullmatch(str(path)):
            raise AgentError(f"The service cannot use {path}, which has spaces or unusual characters.")
    environment = "\n".join(f"Environment={name}={path}" for name, path in paths.items())
    return UNIT.format(python=python, program=PROGRAM, environment=environment)


def install(text: str) -> None:
    replace_file(PROGRAM, packing.agent(), 0o755)
    replace_file(UNIT_FILE, text.encode(), 0o644)
    for arguments in (["daemon-reload"], ["enable", UNIT_FILE.name], ["restart", UNIT_FILE.name]):
        if subprocess.run(["systemctl", *arguments], check=False).returncode:
            raise AgentError(
                f"`systemctl {' '.join(arguments)}` failed. Mend that, and run `tide-agent install`."
            )
