"""How people reach a running replica with their own ssh or kubectl. Commands are lists of arguments."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

LOOPBACK = "127.0.0.1"


class Ports(NamedTuple):
    """The two ends of a tunnel, each on its machine's loopback address."""

    local: int
    remote: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Route:
    shell: Sequence[str]  # opens a prompt; empty if none can be had
    tunnel: Sequence[str] = ()  # forwards the ports that were asked for, until it is killed
    # Where the replica runs on a machine that people log in to.
    host: str = ""  # as that machine knows itself
    address: str = ""  # as others reach it
    account: str = ""
    shell_on_host: Sequence[str] = ()  # for someone who is already there as that account


def by_ssh(host: str, address: str, account: str, prompt: Sequence[str], ports: Ports | None) -> Route:
    """`prompt` is the command that opens one, run on the host as that account."""
    login = f"{account}@{address}"
    forward = ports and f"{LOOPBACK}:{ports.local}:{LOOPBACK}:{ports.remote}"
    return Route(
        shell=["ssh", "-t", "--", login, shlex.join(prompt)] if prompt else [],
        tunnel=["ssh", "-N", "-o", "ExitOnForwardFailure=yes", "-L", forward, "--", login] if forward else [],
        host=host,
        address=address,
        account=account,
        shell_on_host=prompt,
    )
