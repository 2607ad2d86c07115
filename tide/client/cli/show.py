"""show: all about one task, sweep or reservation."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from datetime import timedelta
from textwrap import indent
from typing import Any

from tide.client import Client, Invalid, NotFound, Reservation, Sweep, Task
from tide.client.cli import output, sweeps, times
from tide.client.cli.tasks import latest, task_or_sweep
from tide.client.records import parse_time
from tide.client.tasks import TaskOptions

Facts = Iterator[tuple[str, object]]
# The options that have a line of their own, or that are not for printing.
NOT_LISTED = ("name", "directory", "deadline", "captured_environment", "gpu_slice_gib")


def show(given: Namespace) -> None:
    client = Client()
    work = _meant(client, given)
    if given.receipt:
        if isinstance(work, Sweep):
            raise Invalid(f"{work.name} is a sweep. Each of its runs has a receipt, such as {work.name}:1.")
        sys.stdout.buffer.write(client.receipt_csv(work).encode())
    elif given.json:
        output.as_json(work)
    elif isinstance(work, Sweep):
        sweeps.show(client, work)
    else:
        _print(_of_task(client, work) if isinstance(work, Task) else _of_reservation(work))
        output.say(f"Times are in {client.me.time_zone}.")


def _meant(client: Client, given: Namespace) -> Task | Sweep | Reservation:
    if given.reservation:
        return client.reservation(given.reservation)
    if not given.task:
        return client.task(latest(client))
    try:
        return task_or_sweep(client, given.task)
    except NotFound as error:
        if given.task.isdecimal():
            raise NotFound(f"{error} For a reservation: tidectl show --reservation {given.task}") from None
        raise


def _print(facts: Iterable[tuple[str, object]]) -> None:
    known = [(label, str(value)) for label, value in facts if value]
    width = max(len(label) for label, _ in known)
    for label, text in known:
        for number, line in enumerate(text.split("\n")):
            output.show(f"{'' if number else label:{width}}  {line}")


def _of_task(client: Client, task: Task) -> Facts:
    raw = task.raw
    yield "Task", f"{task.id} ({task.name})"
    yield "Line", raw["item"]
    yield "State", task.state + ("" if task.exit_code is None else f", with exit code {task.exit_code}")
    yield "Why", task.reason
    yield "Expected start", output.when(task.likely_start)
    if task.estimated_start != task.likely_start:
        yield "Start by limits", output.when(task.estimated_start)
    if task.likely_start and (past := client.accuracy()).tasks:
        waits = output.counted(past.tasks, "wait")
        yield "Accuracy", f"{past.likely:.0%} of the last {waits} came within a factor of two of the expected"
    if plan := raw["plan"]:
        runs = [f"{_when(each['start'])} to {_when(each['end'])}" for each in plan["windows"]]
        if (runs or (task.state == "pending" and not raw["is_paused"])) and plan["reason"] != task.reason:
            yield "Carbon plan", plan["reason"]
        yield "Planned runs", "\n".join(runs)
    for step in raw["follows"]:
        yield "After", f"{step['name']}{' (done)' if step['is_met'] else ''}"
    yield "Owner", f"{task.owner}, in the project {task.project} of the group {raw['group']}"
    yield ("Reservation", task.reservation) if task.reservation else ("Pools", ", ".join(raw["pools"]))
    for role in raw["roles"]:
        needs = (
            f"{output.counted(role['replicas'], 'replica')} with {_amounts(role, raw.get('gpu_slice_gib'))}"
        )
        yield f"Role {role['name']}", f"{needs}\n{_readable(role['command'])}".strip()
    yield "Time limit", _length(raw["limit_s"])
    yield "Used of it", raw["used_s"] and _length(raw["used_s"])
    yield "Options", ", ".join(_options(raw))
    yield "Submitted", output.when(task.submitted_at)
    yield "Deadline", _when(raw["deadline"]) + (" (missed)" if raw["missed_deadline"] else "")
    for attempt in raw["attempts"]:
        yield f"Attempt {attempt['number']}", "\n".join(_attempt(attempt))
    yield "Ends by", output.when(task.held_until)
    yield "Ended", output.when(task.ended_at)
    yield "Runs as", ", ".join(raw["accounts"])
    if not task.results:
        yield "Folder", raw["directory"]
    for place in task.results:
        lines = [f"{place.folder} on {place.machine}", place.note, place.copy]
        yield "Results", "\n".join(filter(None, lines))
    yield from _use(raw)


def _of_reservation(reservation: Reservation) -> Facts:
    raw = reservation.raw
    yield "Reservation", reservation.id
    yield "State", reservation.state + (", awaiting an approver" if reservation.state == "pending" else "")
    yield "Why", reservation.remark
    yield "Owner", f"{reservation.owner}, in the project {reservation.project} of the group {raw['group']}"
    yield "Purpose", reservation.purpose
    yield "Pool", reservation.pool
    yield "Period", output.period(reservation.start, reservation.end)
    yield "Asks for", f"{_amounts(raw)} on {output.counted(reservation.node_count, 'node')}"
    yield "Model", reservation.given_model or reservation.gpu_model
    yield "Series", raw["series"]
    if change := reservation.amendment:
        yield "Change asked", f"{_amounts(change.raw)}, {output.period(change.start, change.end)}"
    for machine in reservation.machines:
        yield "Machine", f"{machine.address}{_on_gpus(machine.gpu_indices)}"
    yield "Charged", raw["gpu_hours"] and f"{raw['gpu_hours']:,.2f} GPU-hours"
    yield from _use(raw)


def _readable(command: str) -> str:
    """A script was sent as one quoted word of `SHELL -c SCRIPT NAME ARGUMENTS`. Show it as it was written."""
    try:
        words = shlex.split(command)
        at = words.index("-c")
        script, _name = words[at + 1 : at + 3]
    except ValueError:
        return command
    if "\n" not in script or shlex.join(words) != command:
        return command
    return f"{shlex.join([*words[:at], *words[at + 2 :]])}\n{indent(script.rstrip(), '  ')}"


def _options(raw: dict[str, Any]) -> Iterator[str]:
    """The options that are set, under the client's names for them, so a new option needs nothing here."""
    for name in TaskOptions.__annotations__:
        if name in NOT_LISTED or not (value := raw.get(name)):
            continue
        if isinstance(value, dict):
            value = [f"{key}={text}" for key, text in value.items()]
        elif name.endswith("_s"):
            name, value = name[:-2], _length(value)
        if isinstance(value, list):
            value = " ".join(map(str, value))
        yield name.replace("_", " ") + ("" if value is True else f" {value}")


def _attempt(attempt: dict[str, Any]) -> Iterator[str]:
    start, end = _when(attempt["started_at"]), _when(attempt["ended_at"])
    yield f"{f'{start} to {end}' if end else f'since {start}'}  {attempt['reason']}".strip()
    for replica in attempt["replicas"]:
        fate = replica["state"] if replica["exit_code"] is None else f"exit code {replica['exit_code']}"
        where = f"rank {replica['rank']} on {replica['node']}{_on_gpus(replica['gpus'])}"
        yield f"{where}: {fate}  {replica['detail']}".strip()


def _use(raw: dict[str, Any]) -> Facts:
    if measured := raw["measured"]:
        used, seen = measured["used_gpu_hours"], measured["seen_gpu_hours"]
        yield "In use", seen and f"{used:,.2f} of the {seen:,.2f} GPU-hours that were observed"
        if measured["mean_utilisation_percent"] is not None:
            yield "Utilisation", f"{measured['mean_utilisation_percent']:.0f}% on average"
        yield "Peak memory", measured["peak_memory_mib"] and f"{measured['peak_memory_mib'] / 1024:.1f} GiB"
    if receipt := raw["receipt"]:
        yield "Held", f"{receipt['gpu_hours']:,.2f} GPU-hours"
        yield "Energy", f"{receipt['energy_kwh']:,.3f} kWh ({receipt['energy_source']})"
        yield "Emitted", "not known yet" if receipt["grams"] is None else f"{receipt['grams']:,.1f} g CO2e"
        yield "Saved", receipt["saved_grams"] and f"{receipt['saved_grams']:,.1f} g CO2e"
    for warning in raw["warnings"]:
        yield "Warning", warning


def _amounts(raw: dict[str, Any], slice_gib: float | None = None) -> str:
    gpus = raw.get("gpus_exact", raw["gpus"])
    cpus = raw["cpus"] and output.counted(raw["cpus"], "CPU")
    memory = raw["memory_gib"] and f"{raw['memory_gib']:,} GiB"
    amount = f"{round(gpus, 3):g} GPU{'' if 0 < gpus <= 1 else 's'}"
    if gpus and slice_gib:
        amount = f"{slice_gib:g} GiB of a GPU"
    return ", ".join(filter(None, [amount, cpus, memory]))


def _on_gpus(indices: list[int]) -> str:
    return f", GPU {','.join(map(str, indices))}" if indices else ""


def _when(text: str | None) -> str:
    return output.when(parse_time(text)) if text else ""


def _length(seconds: int) -> str:
    return times.as_typed(timedelta(seconds=seconds))
