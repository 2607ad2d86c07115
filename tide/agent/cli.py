"""tide-agent."""

from __future__ import annotations

import getpass
import logging
import os
import socket
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tide.agent import VERSION, AgentError, fields, gpus, inventory, service
from tide.agent.server import SECRET, Server
from tide.agent.slurm import commands as slurm
from tide.agent.slurm.driver import SlurmAgent
from tide.agent.storage import Identity, Storage, require_trusted
from tide.agent.workstation import WorkstationAgent

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    given, unknown = _parser().parse_known_args(arguments)
    os.umask(0o077)
    try:
        if unknown:  # not quoted, as argparse would: one may be a token
            raise AgentError("There are arguments that it does not take. A token is never one: see --help.")
        if sys.platform != "linux":
            raise AgentError("The agent runs only on Linux.")
        given.run(given)
    except (AgentError, OSError) as error:
        print(f"tide-agent: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="tide-agent",
        description="Runs Compute Tide's tasks on this machine. Its state is in TIDE_AGENT_DIR.",
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, dest="command")
    joining = commands.add_parser(
        "join",
        help="join a site, and install the service",
        description="The join token comes from TIDE_JOIN_TOKEN, a prompt or standard input.",
    )
    joining.add_argument("url", help="the site, such as https://tide.example.org")
    joining.add_argument(
        "--name", default=socket.gethostname(), help="the node's name (default: %(default)s)"
    )
    joining.add_argument("--slurm", action="store_true", help="speak for this machine's Slurm cluster")
    joining.add_argument("--no-service", action="store_true", help="install nothing; start it with `run`")
    joining.add_argument("--allow-http", action="store_true", help="accept plain HTTP beyond this machine")
    joining.set_defaults(run=join)
    commands.add_parser("run", help="work in the foreground").set_defaults(run=run)
    commands.add_parser("install", help="install or upgrade the service; tasks go on").set_defaults(
        run=install
    )
    return parser


def join(given: Namespace) -> None:
    server = Server(given.url, _token(), given.allow_http)
    storage = Storage()
    config, unit = storage.config(), "" if given.no_service else _unit(storage, given.slurm)
    request: dict[str, Any] = {"inventory": inventory.describe(given.name, config.address)}
    if given.slurm:
        slurm.look()  # so that a machine which cannot reach Slurm spends no token
        request["slurm"] = True
    else:
        monitor = gpus.Monitor(lambda: None)
        monitor.read()
        if monitor.latest:
            request["reading"] = gpus.describe(monitor.latest, {}, config, 0)
        if monitor.fault:
            print(monitor.fault["detail"], file=sys.stderr)
    reply = server.post("join", request)
    credential, node = fields.get(reply, "credential", str), fields.get(reply, "node", dict)
    if not SECRET.fullmatch(credential):
        raise AgentError("The server sent a credential that cannot be used.")
    prefix = fields.get(reply, "prefix", str) if given.slurm else ""
    if given.slurm and not slurm.PREFIX.fullmatch(prefix):
        raise AgentError("The server sent a prefix that could be that of other people's reservations.")
    storage.save(Identity(server.url, given.allow_http, given.name, node, credential, prefix))
    joined = f"the cluster {node.get('cluster')}" if given.slurm else f"the pool {node.get('pool')}"
    print(fields.printable(f"Joined {joined} as {node.get('name')}."))
    if unit:
        service.install(unit)
    print("The service tide-agent is running." if unit else "Start the agent with `tide-agent run`.")


def run(_: Namespace) -> None:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    if os.geteuid() == 0:  # every launch runs this file afresh, as root
        require_trusted(next(each for each in Path(__file__).parents if each.exists()))
    storage = Storage()
    with storage.lock():
        (SlurmAgent if storage.identity().slurm_prefix else WorkstationAgent)(storage).run()


def install(_: Namespace) -> None:
    storage = Storage()
    service.install(_unit(storage, bool(storage.identity().slurm_prefix)))
    print("The service tide-agent is running.")


def _unit(storage: Storage, is_slurm: bool) -> str:
    return service.unit(storage.folder, **(slurm.locations() if is_slurm else {}))


def _token() -> str:
    """Never an argument, which every user of the machine could read."""
    token = os.environ.pop("TIDE_JOIN_TOKEN", "")
    return (
        token or (getpass.getpass("Join token: ") if sys.stdin.isatty() else sys.stdin.readline())
    ).strip()
