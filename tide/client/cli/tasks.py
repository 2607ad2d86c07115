"""logs, stop, pause, resume and retry."""

from __future__ import annotations

import json
from argparse import Namespace

from tide.client import Client, Conflict, Sweep, Task, TideError
from tide.client.cli import output


def logs(given: Namespace) -> int:
    client = Client()
    task = id_or_name(given.task) if given.task else latest(client)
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
    output.result(given, found, *(f"{match.line}: {match.text}" for match in found.matches))
    if found.count > len(found.matches):
        output.say(f"These are the first {len(found.matches):,} of {found.count:,} lines.")
    return 0 if found.count else 1


def stop(given: Namespace) -> None:
    client = Client()
    if isinstance(work := task_or_sweep(client, given.task), Sweep):
        sweep = client.stop_sweep(work)
        state = "stopped" if sweep.ended_at else "stopping"
        output.result(given, sweep, f"Sweep {sweep.name} is {state}. {sweep.summary}")
    else:
        task = client.stop(work)
        output.result(given, task, f"{title(task)} is {task.state}.")


def pause(given: Namespace) -> None:
    task = Client().pause(id_or_name(given.task))
    state = "is paused" if task.state == "pending" else "is saving, and then pauses"
    output.result(given, task, f"{title(task)} {state}. Carry on with: tidectl resume {task.id}")


def resume(given: Namespace) -> None:
    client = Client()
    task = client.resume(id_or_name(given.task))
    if given.now:
        task = client.run_now(task)
    said = "is back in the queue." if task.state in ("pending", "stopping") else f"is {task.state}."
    if task.raw["deferrable"]:
        said += " It keeps to the cleaner hours; with --now it would run without a pause."
    output.result(given, task, f"{title(task)} {said}")


def retry(given: Namespace) -> None:
    client = Client()
    work = task_or_sweep(client, given.task)
    try:
        retried = client.retry(work, failed_only=given.failed)
    except Conflict as refusal:
        if refusal.problem.get("reason") != "environment_erased" or work.owner != client.me.username:
            raise
        here = client.surroundings(warn=output.say)
        retried = client.retry(
            work,
            failed_only=given.failed,
            captured_environment=here.get("captured_environment"),
            umask=here.get("umask"),
        )
        output.say("Its environment was erased when it ended, so it now has that of this shell.")
    output.warn(*retried.warnings)
    what = f"{output.counted(retried.count, 'run')} of {work.name}" if isinstance(work, Sweep) else work.name
    back = f" Waiting again: {', '.join(retried.followers)}." if retried.followers else ""
    output.result(given, retried, f"Retrying {what}.{back}")


def title(task: Task) -> str:
    return f"Task {task.id} ({task.name})"


def id_or_name(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def task_or_sweep(client: Client, text: str) -> Task | Sweep:
    """A number always means a task."""
    return client.task(int(text)) if text.isdecimal() else client.named(text)


def latest(client: Client) -> Task:
    for task in client.tasks(mine=False, states=(), owner=client.me.username, limit=1):
        return task
    raise TideError("You have submitted no task yet.")
