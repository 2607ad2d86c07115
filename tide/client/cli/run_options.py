"""The options of `tidectl run`. One whose `dest` is a key of `TaskOptions` is sent as it is."""

from __future__ import annotations

import shlex
from argparse import REMAINDER, ArgumentParser, ArgumentTypeError, BooleanOptionalAction

from tide.client import Role
from tide.client.cli import sweeps
from tide.client.cli.parser import InnerParser
from tide.client.cli.times import TIMES, checked, duration, seconds
from tide.client.cli.values import add_gpu_kind, add_slice, amount, gpus, positive, variable, whole

SCRIPTS = "A script may begin with lines such as `#TIDE --gpus 2`, which the command line overrides."


def add_to(run: ArgumentParser) -> None:
    run.usage = "tidectl run [options] (-- COMMAND | SCRIPT) [ARGUMENT ...]"
    run.epilog = f"{SCRIPTS} {TIMES}"
    run.add_argument("--wait", action="store_true", help="follow its output, and exit as it does")
    add_common(run)
    add_batch(run)
    sweeps.add_options(run)
    add_surroundings(run)
    run.add_argument(
        "words", nargs=REMAINDER, metavar="COMMAND", help="a single word is taken as a line of shell"
    )


def add_common(command: ArgumentParser) -> None:
    """The options of every kind of task: its name, where it runs and what it needs."""
    add = command.add_argument
    where = command.add_mutually_exclusive_group()
    where.add_argument("--reservation", type=positive, metavar="N")
    where.add_argument("--pool", action="append", default=[], help="queue here; repeatable")
    add_amounts(command)
    add_slice(command)
    add("--for", dest="duration", type=duration, metavar="LENGTH", help="its time limit")
    for name in ("--name", "--project", "--image"):
        add(name)
    add("--env", action="append", type=variable, default=[], metavar="NAME=VALUE", help="repeatable")
    add("--priority", choices=("low", "normal", "high", "urgent"))
    add("--grace", dest="grace_s", type=seconds, metavar="LENGTH", help="from SIGTERM to SIGKILL")
    add("--wait-at-most", dest="wait_limit_s", type=seconds, metavar="LENGTH", help="then give up, unstarted")

    add = command.add_argument_group("which machines suit it").add_argument
    add_gpu_kind(add)
    add("--vendor", dest="gpu_vendor", metavar="VENDOR", help="of GPU, such as nvidia")
    add("--label", action="append", type=variable, default=[], metavar="KEY=VALUE", help="repeatable")
    add("--tolerate", dest="tolerations", action="append", metavar="TAINT", help="repeatable")


def add_amounts(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--gpus",
        type=gpus,
        metavar="N",
        help="per replica, or a part: 0.25 (default: the reservation's, or 1)",
    )
    add("--cpus", type=whole, default=0, metavar="N")
    add("--memory", type=whole, default=0, metavar="GIB")


def add_batch(command: ArgumentParser) -> None:
    """The options that shells and notebooks do not have."""
    add = command.add_argument
    add("--replicas", type=positive, default=1, metavar="N")
    add(
        "--role",
        action="append",
        type=_role,
        metavar="'NAME -- COMMAND'",
        help="a further command, with any --replicas, --gpus, --cpus and --memory after NAME; repeatable",
    )
    add("--retries", type=whole, metavar="N")
    add("--preemptible", action="store_true", help="may borrow idle GPUs, and be interrupted")
    add("--defer", dest="deferrable", action=BooleanOptionalAction, help="may wait for cleaner electricity")
    add("--deadline", type=checked, metavar="TIME")
    add("--resumable", action="store_true", help="it saves on SIGTERM and carries on, so it can be paused")
    add(
        "--restart", dest="restart_s", type=seconds, metavar="LENGTH", help="lost to each pause (default: 5m)"
    )
    add(
        "--least-run", dest="least_run_s", type=seconds, metavar="LENGTH", help="between pauses (default: 1h)"
    )
    add("--energy", dest="energy_kwh", type=amount, metavar="KWH", help="its expected use of electricity")


def add_surroundings(command: ArgumentParser) -> None:
    own = command.add_argument_group("in pools that run tasks as your Unix account")
    own.add_argument("--chdir", metavar="FOLDER", help="run there (default: this folder)")
    own.add_argument("--clean-env", action="store_true", help="start from a login shell instead of this one")
    own.add_argument("--setup", metavar="LINE", help="for the shell to run first, such as 'module load cuda'")
    help_text = "for Slurm pools, as in --sbatch=--account=vision; repeatable"
    own.add_argument("--sbatch", action="append", default=[], metavar="OPTION", help=help_text)
    machine = own.add_mutually_exclusive_group().add_argument
    machine("--node", help="only on this machine (default: this one, unless folders are shared)")
    machine("--any-node", action="store_true", help="on any machine, since all have the folder")


def _role(text: str) -> Role:
    head, _, command = text.partition(" -- ")
    if not command.strip():
        raise ArgumentTypeError("write it as 'server --gpus 0 -- python serve.py'")
    parser = InnerParser()
    parser.add_argument("name")
    parser.add_argument("--replicas", type=positive, default=1)
    add_amounts(parser)
    given = parser.parse_args(shlex.split(head))
    each = 1 if given.gpus is None else given.gpus
    return Role(given.name, command, given.replicas, each, given.cpus, given.memory)
