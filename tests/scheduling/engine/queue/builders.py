"""Small worlds for the queue's engine. Times are in hours, and now is 0 unless a test says otherwise."""

from collections import defaultdict
from itertools import count

from hardware.taints import Taint, Toleration
from scheduling.engine.fleet import Allocation, Gpu, Kind, Node
from scheduling.engine.queue import (
    DEFAULT_POLICY,
    Cycle,
    Estimation,
    Fleet,
    Group,
    PendingTask,
    Priority,
    Requirements,
    Role,
    Snapshot,
    explain,
)
from scheduling.engine.resources import devices_of

HOUR = 3600
hold_ids = count(1)


def node(key, gpus=8, *, model="A100", gib=80, pool="main", site="home", taints=(), **fields):
    boards = tuple(Gpu(index, model, "NVIDIA", gib) for index in range(gpus))
    return Node(key, f"n{key}", pool, site, boards, taints=tuple(map(Taint.parse, taints)), **fields)


def task(
    key,
    gpus=1,
    *,
    replicas=1,
    cpus=0,
    roles=(),
    hours=1,
    group=1,
    age=0,
    priority="normal",
    needs=(),
    **fields,
):
    needs = {"pools": ("main",), **dict(needs)}
    needs["tolerations"] = tuple(map(Toleration.parse, needs.get("tolerations", ())))
    roles = roles or (Role(replicas, gpus, cpus),)
    return PendingTask(
        key, group, -age * HOUR, hours * HOUR, roles, Requirements(**needs), Priority(priority), **fields
    )


def hold(on, gpus, start, end, *, kind=Kind.TASK, holder=900, cpus=0, **fields):
    return Allocation(
        next(hold_ids), kind, holder, on, devices_of(gpus), cpus, 0, start * HOUR, end * HOUR, **fields
    )


def reserved(on, gpus, start, end, *, holder=1, **fields):
    return hold(on, gpus, start, end, kind=Kind.RESERVATION, holder=holder, **fields)


class Outcome:
    def __init__(self, nodes, tasks, holds=(), groups=(), policy=DEFAULT_POLICY, **fields):
        fleet = nodes if isinstance(nodes, Fleet) else Fleet(nodes)
        cycle = Cycle(Snapshot(0, fleet, holds, tasks, defaultdict(Group, groups), **fields), policy)
        self.decisions = cycle.decide()
        self.starts = {start.task: start for start in self.decisions.starts}
        self.started = list(self.starts)
        self.waits = explain(cycle)
        self.reasons = {key: wait.reason for key, wait in self.waits.items()}
        self.hours, self.likely = (self._hours(Estimation(cycle, likely=each)) for each in (False, True))

    def _hours(self, estimation):
        starts = estimation.finish()
        return {key: starts[key] / HOUR if key in starts else None for key in self.waits}

    def nodes(self, key):
        return [part.node for part in self.starts[key].assignments]
