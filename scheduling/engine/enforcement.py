"""What happens to work that uses a GPU without a booking, on someone else's, or beyond their share.

Warnings belong to an account on a node, not to a process, so a loop of short processes has one grace period.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from scheduling.engine.queue import Cycle, QueuePolicy, Snapshot
from scheduling.engine.resources import Devices, common, indices_of, without

MAX_READING_AGE_S = 60


class Rules(NamedTuple):
    warns: bool = False
    stops: bool = False
    only_when_wanted: bool = False


class Use(NamedTuple):
    """One process on one GPU, or a task that exceeds its share there."""

    account: str
    pid: int
    gpu: int
    is_booked: bool = False
    is_exempt: bool = False  # by the pool, or by its machine: root's, a desktop's
    is_wanted: bool = False  # by a reservation that runs or is about to, or by a task
    stop_asked: bool = False  # by an approver, whatever the rules
    skips_grace: bool = False  # the approver asked for that too


class Step(Enum):
    WARN = auto()
    WARN_OF_STOP = auto()  # with the time at which it will be stopped
    STOP = auto()


def decide(
    uses: Sequence[Use],
    rules: Rules,
    warned: Container[str],
    stop_at: Mapping[str, float],
    read_at: float,
    now: float,
) -> dict[Use, Step]:
    """The step that each of one node's uses has reached. Those that are left alone are left out.

    `warned` has the accounts that any warning has reached, and `stop_at` the time that one gave them.
    """
    partly_booked = {use.pid for use in uses if use.is_booked}  # stopping it would stop booked work
    steps = {}
    for use in uses:
        if use.is_booked or use.is_exempt:
            continue
        by_rule = rules.stops and (use.is_wanted or not rules.only_when_wanted)
        if (by_rule or use.stop_asked) and use.pid not in partly_booked:
            is_due = use.account in warned and (use.skips_grace or stop_at.get(use.account, inf) <= now)
            steps[use] = Step.STOP if is_due and now - read_at <= MAX_READING_AGE_S else Step.WARN_OF_STOP
        elif rules.warns:
            steps[use] = Step.WARN
    return steps


def wanted_by_tasks(
    snapshot: Snapshot, policy: QueuePolicy, stoppable: Mapping[int, Devices]
) -> set[tuple[int, int]]:
    """Of these devices, by node, those without which a task waits and with which it would start now."""
    stoppable = {node: devices for node, devices in stoppable.items() if node in snapshot.fleet.index_of}
    starting = {start.task for start in Cycle(snapshot, policy).decide().starts}
    staying = [
        replace(each, devices=without(each.devices, stoppable[each.node])) if each.node in stoppable else each
        for each in snapshot.blocked
    ]
    cleared = Cycle(replace(snapshot, blocked=staying), policy, avoid=stoppable).decide()
    return {
        (each.node, index)
        for start in cleared.starts
        if start.task not in starting
        for each in start.assignments
        if each.node in stoppable
        for index in indices_of(common(each.devices, stoppable[each.node]))
    }
