"""join."""

from __future__ import annotations

from argparse import Namespace

from tide.client import Client
from tide.client.cli import output


def join(given: Namespace) -> None:
    project = Client().join(given.link)
    if given.json:
        output.as_json(project.raw)
    else:
        output.show(f"You are in {project.name}. `tidectl list` shows its reservations.")
