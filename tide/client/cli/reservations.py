"""book, extend, release, approve, reject and env."""

from __future__ import annotations

import re
import shlex
import socket
from argparse import Namespace
from datetime import datetime
from typing import Any

from tide.client import Client, Machine, Pool, Reservation, TideError
from tide.client.bookings import Details
from tide.client.cli import output, times, values
from tide.client.hardware import HOUR

VARIABLE = re.compile(r"(CUDA|NVIDIA|HIP|ROCR|ASCEND|TIDE)_[A-Z0-9_]+")


def book(given: Namespace) -> None:
    client = Client()
    start = _moment(client, given.at)
    made = client.book(
        given.gpus,
        None if given.until else given.duration or HOUR,
        start=start,
        end=_moment(client, given.until, start),
        pool=given.pool,
        gpu_model=given.gpu_model,
        nodes=given.node,
        must_fit=not given.keep,
        **values.options_of(Details, given),
    )
    _report(client, made, given)


def extend(given: Namespace) -> None:
    client = Client()
    given.reservation = given.reservation or the_only(current(client)).id  # a refusal's commands name it
    by = None if given.until else given.duration or HOUR
    until = given.until and _moment(client, given.until, client.reservation(given.reservation).start)
    _report(client, client.extend(given.reservation, by, until=until, reason=given.reason), given)


def release(given: Namespace) -> None:
    client = Client()
    reservation = given.reservation or the_only(current(client))
    if not (given.series or given.from_this_date):
        return _report(client, client.release(reservation, given.reason), given)
    dates = client.cancel_series(reservation, given.reason, from_this_date=given.from_this_date)
    period = f", from {output.period(dates[0].start, dates[-1].end)}" if dates else ""
    return output.result(given, dates, f"Cancelled {output.counted(len(dates), 'date')}{period}.")


def approve(given: Namespace) -> None:
    client = Client()
    asked = client.reservation(given.reservation)
    terms = _other_terms(client, asked, given)
    if asked.amendment and not terms:
        decided = client.approve_change(asked, given.reason)
    else:
        decided = client.approve(asked, given.reason, terms=terms)
    _report(client, decided, given)


def reject(given: Namespace) -> None:
    client = Client()
    if not (given.change or given.whole) and client.reservation(given.reservation).amendment:
        raise TideError(
            "A change to it awaits approval. Add --change to reject that, or --whole for all of it."
        )
    decide = client.reject_change if given.change else client.reject
    _report(client, decide(given.reservation, given.reason), given)


def env(given: Namespace) -> None:
    client = Client()
    candidates = [
        client.reservation(each) for each in ([given.reservation] if given.reservation else current(client))
    ]
    host = given.node or socket.gethostname()
    reservation = the_only([each for each in candidates if _machine(each, host)] or candidates)
    if not _has_begun(reservation, client.now()):
        raise TideError(f"Reservation {reservation.id} is {reservation.state}, not running.")
    if not (machines := reservation.machines):
        raise TideError(
            f"Only members of {reservation.project} see the machines of reservation {reservation.id}."
        )
    if not (machine := _machine(reservation, host)):
        if given.node or len(machines) > 1:
            names = ", ".join(each.node for each in machines)
            raise TideError(f"Reservation {reservation.id} is on {names}. Choose with --node.")
        machine = machines[0]
        output.say(f"These GPUs are on {machine.address}, and this machine is {host}.")
    ours = {
        "TIDE_RESERVATION": str(reservation.id),
        "TIDE_NODE": machine.node,
        "TIDE_ADDRESS": machine.address,
    }
    # The lines are evaluated, so whatever a server sends, they set no PATH and run nothing.
    variables = {
        name: value for name, value in (machine.environment | ours).items() if VARIABLE.fullmatch(name)
    }
    if given.json:
        return output.as_json(variables)
    for name, value in variables.items():
        output.show(f"export {name}={shlex.quote(output.plain(value))}")
    return None


def current(client: Client) -> list[Reservation]:
    """The caller's own reservations that have begun, and their classes'. Never a teammate's."""
    now, holding = client.now(), client.reservations(states=("approved", "running"))
    own = (each for each in holding if each.owner == client.me.username or each.raw.get("your_share"))
    return [each for each in own if _has_begun(each, now)]


def the_only(reservations: list[Reservation]) -> Reservation:
    if not reservations:
        raise TideError("You have no running reservation. `tidectl list` shows the numbers of the others.")
    if len(reservations) > 1:
        numbers = ", ".join(str(each.id) for each in reservations)
        raise TideError(f"You have several running reservations. Say which: {numbers}.")
    return reservations[0]


def _has_begun(reservation: Reservation, now: datetime) -> bool:
    """The scheduler marks it as running a moment later, and `now` can be a second or two behind."""
    return reservation.is_holding and (reservation.start - now).total_seconds() <= 2


def _machine(reservation: Reservation, host: str) -> Machine | None:
    """Match a machine by name or address, or else by host name without the domain."""
    host = host.lower()
    names = [(name.lower(), each) for each in reservation.machines for name in (each.node, each.address)]
    exact = (each for name, each in names if name == host)
    loose = (each for name, each in names if name.startswith(f"{host}.") or host.startswith(f"{name}."))
    return next(exact, None) or next(loose, None)


def _moment(client: Client, text: str | None, start: datetime | None = None) -> datetime | None:
    return client.instant(times.moment(text, client.now(), start)) if text else None


def _other_terms(client: Client, asked: Reservation, given: Namespace) -> dict[str, Any]:
    start = _moment(client, given.at)
    end = _moment(client, given.until, start or asked.start)
    if not end and (start or given.duration):
        end = (start or asked.start) + (given.duration or asked.end - asked.start)
    model = given.gpu_model and _full_name(given.gpu_model, client.pool(given.pool or asked.pool))
    terms = {"start": start, "end": end, "pool": given.pool, "gpus": given.gpus, "gpu_model": model}
    terms |= values.options_of(Details, given)
    return {name: value for name, value in terms.items() if value is not None}


def _full_name(model: str, pool: Pool) -> str:
    """The one model whose name contains this text. Otherwise the text, so that the refusal lists them."""
    named = [each for each in pool.gpu_models if model.casefold() in each.casefold()]
    return named[0] if len(named) == 1 else model


def _amount(it: Reservation) -> str:
    model = it.given_model or it.gpu_model
    gpu = f"{model} GPU".strip()
    if "(MIG " in model:
        return f"one slice of {model}"
    if 0 < it.gpus_exact < 1:
        return f"{round(it.gpus_exact, 3)} of one {gpu}"
    return output.counted(it.gpus_exact, gpu) if it.gpus else output.counted(it.node_count, "node")


def _report(client: Client, it: Reservation, given: Namespace) -> None:
    if given.json:
        return output.as_json(it)
    state = {"pending": "awaiting approval", "conflict": "in conflict"}.get(it.state, it.state)
    period = f"{output.period(it.start, it.end)} ({client.me.time_zone})"
    output.show(f"Reservation {it.id} is {state}: {_amount(it)} in {it.pool} for {it.project}, {period}.")
    for machine in it.machines:
        indices = ",".join(map(str, machine.gpu_indices))
        output.show(f"  {machine.address}: GPU {indices}" if indices else f"  {machine.address}")
    if it.machines and it.raw["access"]["is_provisional"] and not _has_begun(it, client.now()):
        output.show("  The machines and GPUs may change until it starts.")
    if it.remark:
        output.show(it.remark)
    output.warn(*it.raw.get("warnings", ()))
    if it.raw.get("withdrawn"):
        output.say("The change that was waiting for approval is withdrawn.")
    if it.amendment:
        output.show(f"The change, to end at {output.when(it.amendment.end)}, awaits approval.")
    return None
