"""An offer as the command that takes it."""

from __future__ import annotations

import shlex
from argparse import Namespace
from datetime import datetime, timedelta

from tide.client.cli.output import plain
from tide.client.cli.times import as_typed
from tide.client.cli.values import gpus_as_typed
from tide.client.records import Offer, Terms


def pasteable(offer: Offer, given: Namespace) -> str:
    terms = offer.terms
    if given.command == "extend":
        words = ["extend", str(given.reservation), "--until", _time(terms.end)]
    elif given.command == "approve":
        words = ["approve", str(given.reservation), *_options(_shape(terms))]
    else:
        carried = {f"--{name}": getattr(given, name, None) for name in ("project", "purpose", "owner")}
        spread = {"--node-count": terms.node_count if terms.node_count > 1 else None}
        words = ["book", *_options(_shape(terms) | spread | carried)]
        if terms.named_nodes:  # an offer keeps them all, or none
            words += [word for name in given.node for word in _options({"--node": name})]
        words += [word for each in terms.tolerations for word in _options({"--tolerate": each})]
    # No trailing comment: an interactive zsh would take it for arguments.
    return shlex.join(["tidectl", *map(plain, words)])


def _shape(terms: Terms) -> dict[str, object]:
    length = terms.end - terms.start
    if not terms.start.second and terms.end.second >= 58:  # round off the seconds that the request took
        length += timedelta(seconds=60 - terms.end.second)
    return {
        "--gpus": gpus_as_typed(terms.gpus_exact),
        "--for": as_typed(length),
        "--at": _time(terms.start),
        "--pool": terms.pool,
        "--model": terms.gpu_model,
        "--node-count": terms.node_count,
        "--cpus": terms.cpus,
        "--memory": terms.memory_gib,
        "--gpu-memory": terms.gpu_memory_gib,
    }


def _options(values: dict[str, object]) -> list[str]:
    """A value that begins with a dash is joined to its flag, or it would be read as another."""
    pairs = ((flag, str(value)) for flag, value in values.items() if value)
    return [word for flag, text in pairs for word in ([f"{flag}={text}"] if text[0] == "-" else [flag, text])]


def _time(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds" if moment.second else "minutes")
