"""Creating, changing and deleting our reservations."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from tide.agent import AgentError, accounts, fields
from tide.agent.slurm.commands import Refused, slurm

TIME = r"now|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
NAMES = r"\w[\w.@$-]*(,\w[\w.@$-]*)*"
FLAGS = r"(MAINT,)?IGNORE_JOBS"
FIELDS = {"StartTime": TIME, "EndTime": TIME, "Nodes": NAMES, "Users": NAMES, "Flags": FLAGS, "Flags+": FLAGS}


def unknown(names: list[str]) -> list[str]:
    """Slurm would refuse a whole reservation for one of these."""
    return [name for name in names if not (re.fullmatch(r"\w[\w.@$-]*", name) and accounts.uids_of([name]))]


def change(order: Any, prefix: str) -> None:
    """Raises Refused or Unreachable."""
    verb, name = fields.get(order, "verb", str), fields.get(order, "name", str)
    if not re.fullmatch(rf"{re.escape(prefix)}\w+", name):
        raise Refused("The agent changes only the reservations that bear its cluster's prefix.")
    given: dict[str, Any] = fields.get(order, "fields", dict, {})
    if "Users" in given:
        users = fields.get(given, "Users", str).split(",")
        given["Users"] = ",".join(sorted(set(users) - set(unknown(users)))) or "root"
    for key in given:
        if key not in FIELDS or not re.fullmatch(FIELDS[key], fields.get(given, key, str)):
            raise Refused(f"The agent does not pass on that value of {fields.printable(key, 20)}.")
    words = [f"ReservationName={name}", *(f"{key}={value}" for key, value in given.items())]
    if verb == "create":
        slurm("scontrol", "create", "reservation", *words)
    elif verb == "update":
        slurm("scontrol", "update", *words)
    elif verb == "delete":
        _delete(words[0])
    else:
        raise AgentError("This agent does not know that change to a reservation.")


def _delete(named: str) -> None:
    """Slurm deletes none that a job runs in or waits for. Such a one is ended, and Slurm then removes it."""
    with contextlib.suppress(Refused):
        slurm("scontrol", "delete", named)
        return
    with contextlib.suppress(Refused):  # this is refused unless it has begun
        slurm("scontrol", "update", named, "EndTime=now")
        return
    moment = ("StartTime=now", "EndTime=now+2seconds", "Flags+=OVERLAP,IGNORE_JOBS")
    slurm("scontrol", "update", named, *moment, "Users=root")  # or its jobs would start, only to be killed
