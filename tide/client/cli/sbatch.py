"""A script's `#SBATCH` lines as options of `tidectl run`. Those that it lacks are passed on to sbatch."""

from __future__ import annotations

import re
import shlex
from argparse import ArgumentTypeError
from collections.abc import Iterator

SHORT = {
    "A": "account", "a": "array", "B": "extra-node-info", "b": "begin", "C": "constraint", "D": "chdir",
    "c": "cpus-per-task", "d": "dependency", "e": "error", "G": "gpus", "H": "hold", "i": "input",
    "J": "job-name", "L": "licenses", "M": "clusters", "m": "distribution", "N": "nodes", "n": "ntasks",
    "O": "overcommit", "o": "output", "p": "partition", "Q": "quiet", "q": "qos", "S": "core-spec",
    "s": "oversubscribe", "t": "time", "v": "verbose", "W": "wait", "w": "nodelist", "x": "exclude",
}  # fmt: skip
OLD_NAMES = {"workdir": "chdir", "tasks-per-node": "ntasks-per-node"}
# These only concern sbatch itself, or what we decide in its place.
DROPPED = ("comment", "get-user-env", "no-requeue", "parsable", "quiet", "requeue", "time-min", "verbose")
GPUS = re.compile(r"(?:(?!\d+$)([^:=,]+)(?::|$))?(\d+)?")
LENGTH = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", re.ASCII)


def translate(words: list[str]) -> list[str]:
    """Raises ArgumentTypeError."""
    given = {name: value for name, value in _options(words) if name not in DROPPED}
    if "dependency" in given:
        raise ArgumentTypeError("Slurm's job ids are not known in advance, so use --after in place of it")
    nodes = _number(given, "nodes", 1)
    found = [f"--replicas={nodes}", *_gpus(given, nodes), *_environment(given.pop("export", None) or "ALL")]
    if name := given.pop("job-name", None):
        found.append("--name=" + re.sub(r"^[-.]|[^\w.-]", "_", name))
    if seconds := _seconds(given.pop("time", None) or "0"):
        found.append(f"--for={seconds}s")
    if reservation := given.pop("reservation", None):
        if not (ours := re.fullmatch(r"tide-\w+-(\d+)", reservation)):
            raise ArgumentTypeError(f"the reservation {reservation} was not booked here")
        found.append(f"--reservation={ours[1]}")
    found += [f"--{name}={given.pop(name)}" for name in ("array", "chdir") if name in given]
    rest = (f"--{name}" if value is None else f"--{name}={value}" for name, value in given.items())
    return [*found, *(f"--sbatch={shlex.quote(each)}" for each in rest)]


def partition(options: str) -> str:
    """The first partition of the last --partition among these options, if any."""
    return next(reversed(re.findall(r"--partition=([^\s,'\"]+)", options)), "")


def _options(words: list[str]) -> Iterator[tuple[str, str | None]]:
    left = words[::-1]
    while left:
        word = left.pop()
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
        elif word.startswith("-") and word[1:2] in SHORT:
            name, equals, value = SHORT[word[1]], word[2:], word[2:]
        else:
            raise ArgumentTypeError(f"{word!r} is not an option that sbatch can be given here")
        if not equals and left and not left[-1].startswith("-"):
            equals, value = " ", left.pop()
        yield OLD_NAMES.get(name, name), value if equals else None


def _number(given: dict[str, str | None], name: str, default: int) -> int:
    """An option's number. Of a range such as 2-4, the least."""
    if name not in given:
        return default
    if not (found := re.fullmatch(r"([1-9]\d{0,5})(-\d+)?", given[name] or "", re.ASCII)):
        raise ArgumentTypeError(f"--{name} needs a number")
    return int(found[1])


def _gpus(given: dict[str, str | None], nodes: int) -> list[str]:
    """The options for each node's GPUs. As with sbatch, a script that asks for none gets none."""
    resources = (given.pop("gres", None) or "").split(",")
    in_gres = [each[4:] for each in resources if each.partition(":")[0] == "gpu"]
    if others := [each for each in resources if each and each.partition(":")[0] != "gpu"]:
        given["gres"] = ",".join(others)
    tasks = _number(given, "ntasks", _number(given, "ntasks-per-node", 1) * nodes)
    times = {"gpus-per-node": nodes, "gpus": 1, "gpus-per-task": tasks}
    asked = [(each, nodes) for each in in_gres]
    asked += [(given.pop(name) or "", factor) for name, factor in times.items() if name in given]
    if not asked:
        return ["--gpus=0"]
    if len(in_gres) > 1 or not (found := GPUS.fullmatch(asked[0][0])):
        raise ArgumentTypeError("ask for GPUs of one type, as in --gres=gpu:a100:2")
    total = int(found[2] or 1) * asked[0][1]
    if total % nodes:
        raise ArgumentTypeError(f"{total} GPUs cannot be spread evenly over {nodes} nodes")
    return [f"--gpus={total // nodes}", *([f"--model={found[1]}"] if found[1] else [])]


def _seconds(text: str) -> int:
    """0 for no limit. A lone number is minutes, and after days it is hours."""
    if text.upper() in ("UNLIMITED", "INFINITE"):
        return 0
    if not (found := LENGTH.fullmatch(text)):
        raise ArgumentTypeError(f"{text!r} is not a time limit, such as 90, 1:30:00 or 2-12")
    days, first, second, third = (int(each or 0) for each in found.groups())
    if found[1] is None and found[4] is None:
        return 60 * first + second
    return ((24 * days + first) * 60 + second) * 60 + third


def _environment(text: str) -> list[str]:
    parts = text.split(",")
    clean = ["--clean-env"] if parts[0].upper() in ("NONE", "NIL") else []
    return [*clean, *(f"--env={each}" for each in parts if "=" in each)]
