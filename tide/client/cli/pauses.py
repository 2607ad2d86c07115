"""pause and resume."""

from __future__ import annotations

from argparse import Namespace

from tide.client import Client, Task
from tide.client.cli import output
from tide.client.cli.tasks import named


def pause(given: Namespace) -> None:
    task = Client().pause(named(given.task))
    state = "is paused" if task.state == "pending" else "is saving, and then pauses"
    _report(task, given, f"{state}. Carry on with: tidectl resume {task.id}")


def resume(given: Namespace) -> None:
    client = Client()
    task = client.resume(named(given.task))
    if given.now:
        task = client.run_now(task)
    said = "is back in the queue." if task.state in ("pending", "stopping") else f"is {task.state}."
    if task.raw["deferrable"]:
        said += " It keeps to the cleaner hours; with --now it would run without a pause."
    _report(task, given, said)


def _report(task: Task, given: Namespace, said: str) -> None:
    if given.json:
        output.as_json(task.raw)
    else:
        output.show(f"Task {task.id} ({task.name}) {said}")
