"""logs, stop and link."""

from __future__ import annotations

import json
import sys
from argparse import Namespace

from tide.client import Client, Sweep, Task, TideError, local_agent
from tide.client.cli import output, sweeps


def logs(given: Namespace) -> int:
    client = Client()
    task = named(given.task) if given.task else latest(client)
    which = {"follow": given.follow, "rank": given.rank, "attempt": given.attempt, "tail": given.tail}
    if given.search is not None:
        return _search(client, task, given)
    if given.json:
        for text in client.logs(task, **which):
            print(json.dumps({"text": text}), flush=True)
    else:
        for data in client.log_bytes(task, **which):
            output.log(data)
    return 0


def _search(client: Client, task: Task | int | str, given: Namespace) -> int:
    """As with grep, finding nothing is status 1."""
    if given.follow or given.tail is not None:
        given.misuse("--search reads the whole log, so it takes neither --follow nor --tail")
    found = client.search_logs(task, given.search, rank=given.rank, attempt=given.attempt)
    if given.json:
        output.as_json(found.raw)
    else:
        for match in found.matches:
            output.show(f"{match.line}: {match.text}")
        if found.count > len(found.matches):
            output.say(f"These are the first {len(found.matches):,} of {found.count:,} lines.")
    return 0 if found.count else 1


def stop(given: Namespace) -> None:
    client = Client()
    work = sweeps.meant(client, given.task)
    work = client.stop_sweep(work) if isinstance(work, Sweep) else client.stop(work)
    if given.json:
        output.as_json(work.raw)
    elif isinstance(work, Sweep):
        output.show(f"Sweep {work.name} is {'stopped' if work.ended_at else 'stopping'}. {work.summary}")
    else:
        output.show(f"Task {work.id} ({work.name}) is {work.state}.")


def link(given: Namespace) -> None:
    client = Client()
    if not (here := local_agent.node()):
        raise TideError("No agent answers on this machine. Log in to one that runs tasks, and link there.")
    if sys.stdin.isatty() and not given.yes:
        output.say(f"Let {client.me.username} at {client.url} run commands as {here['account']}? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise TideError("Nothing was linked.")
    login = client.link()
    if given.json:
        output.as_json(login.raw)
    else:
        where = f"every machine of {login.shared_in}" if login.shared_in else login.node
        output.show(f"Tasks of {login.user} now run as {login.name} on {where}.")
        output.show(f"To undo this, see {client.url}/account/logins/")


def named(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def latest(client: Client) -> Task:
    for task in client.tasks(mine=False, states=(), owner=client.me.username, limit=1):
        return task
    raise TideError("You have submitted no task yet.")
