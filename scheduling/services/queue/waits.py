"""Recording why each pending task waits, when it may start, and whether it has a backfill reservation."""

import time
from functools import cache
from itertools import islice
from math import inf

from django.db.models import F

from scheduling.backends import registry
from scheduling.core import bulk, ledger, snapshots
from scheduling.core.bulk import Seconds
from scheduling.engine.fleet import Kind
from scheduling.engine.messages import sentences
from scheduling.engine.queue import Cycle, Reason, Snapshot, Wait, explain
from scheduling.models import Task

ESTIMATE_SLACK_S = 30  # an estimate that has moved by less is not worth a write
LIKELY_SLACK = 0.05  # nor is a likely start that has moved by this part of the wait: predictions drift
WAITS_PER_LOCK = 2000
LONG_QUEUE = 1000
PAUSE_FOR_EACH_TASK_S = 0.003
# A shorter queue, such as a sweep's, can be as costly to play forward.
SHORT_QUEUE, COSTLY_S, PAUSE_PER_COST = 100, 0.5, 10
FOR_LACK_OF_NODES = (Reason.NO_NODES, Reason.REQUIREMENTS, Reason.TOO_LARGE, Reason.BUSY, Reason.PROMISED)
MAX_NAMED_NODES = 3


class ExplainThrottle:
    """Explaining a long queue takes most of a tick and decides nothing, so it is done less often."""

    def __init__(self) -> None:
        self.last_at = -inf
        self.last_cost_s = 0.0  # of processor time

    def is_due(self, snapshot: Snapshot) -> bool:
        waiting = len(snapshot.pending)
        pause_s = waiting * PAUSE_FOR_EACH_TASK_S if waiting > LONG_QUEUE else 0
        if waiting > SHORT_QUEUE and self.last_cost_s > COSTLY_S:
            pause_s = max(pause_s, PAUSE_PER_COST * self.last_cost_s)
        if 0 <= snapshot.now - self.last_at < pause_s:
            return False
        self.last_at = snapshot.now
        return True


throttle = ExplainThrottle()


def record_waits(cycle: Cycle, snapshot: Snapshot, backfill: set[int], deferred: dict[int, str]) -> None:
    """`deferred` has the carbon planner's sentence for each task that it holds back.

    Such a task's estimate is its planned start, which the planner moves if other work needs the room.
    """
    if not throttle.is_due(snapshot):
        _save_backfill(snapshot, backfill)
        return
    began = time.thread_time()
    waits = explain(cycle)
    throttle.last_cost_s = time.thread_time() - began
    waits |= {
        task.id: Wait(Reason.DEFERRED, deferred[task.id], task.not_before, task.not_before)
        for task in snapshot.pending
        if task.id in deferred and task.id in waits and waits[task.id].reason is Reason.DEFERRED
    }
    setups = registry.setups()
    waits |= _with_halted_nodes(snapshot, waits, setups) | _halted(snapshot, setups)
    _save_waits(waits, backfill, snapshot.now)


def _halted(snapshot: Snapshot, setups: registry.Setups) -> dict[int, Wait]:
    """The engine sees no nodes in a cluster that can launch nothing. This says why."""
    reasons = registry.halted_pools(setups)
    return {
        task.id: Wait(Reason.NO_NODES, reasons[task.requirements.pools[0]])
        for task in (snapshot.pending if reasons else ())
        if reasons.keys() >= set(task.requirements.pools)
    }


def _with_halted_nodes(
    snapshot: Snapshot, waits: dict[int, Wait], setups: registry.Setups
) -> dict[int, Wait]:
    """Nor does the engine see a node whose agent is silent. A task that lacks nodes is told of those."""
    if not (halted := registry.halted_nodes(setups)):
        return {}
    running = {key for key, each in snapshot.reservations.items() if each.running}
    reserved = {(each.holder, each.node) for each in snapshot.allocations if each.kind is Kind.RESERVATION}

    @cache
    def explained(wait: Wait, pools: tuple[str, ...], only: str, reservation: int | None) -> Wait:
        nodes = (node for pool in pools for node in halted.get(pool, ()) if only in ("", node.name))
        usable = (node for node in nodes if reservation is None or (reservation, node.id) in reserved)
        reasons = [node.reason for node in islice(usable, MAX_NAMED_NODES)]
        if reasons and reservation in running and wait.reason is Reason.RESERVATION_NOT_STARTED:
            return Wait(Reason.NO_NODES, sentences(*reasons))
        if wait.reason in FOR_LACK_OF_NODES:
            return wait._replace(sentence=sentences(wait.sentence, *reasons))
        return wait

    return {
        task.id: explained(waits[task.id], task.requirements.pools, task.requirements.node, task.reservation)
        for task in snapshot.pending
        if task.id in waits
    }


def _save_backfill(snapshot: Snapshot, backfill: set[int]) -> None:
    """The one part of `_save_waits` on which the next tick's decisions depend."""
    before = {task.id for task in snapshot.pending if task.backfill_since is not None}
    if before != backfill:
        with ledger.locked():
            pending = Task.objects.queued()
            pending.filter(id__in=before - backfill).update(backfill_since=None)
            pending.filter(id__in=backfill - before).update(backfill_since=snapshots.moment(snapshot.now))


def _save_waits(waits: dict[int, Wait], backfill: set[int], now: float) -> None:
    """Write only what has changed, which on a quiet queue is nothing."""
    times = ("estimated_start", "likely_start", "backfill_since")
    pending = Task.objects.queued().order_by()
    changed = []
    rows = pending.values_list("id", "reason_code", "reason", *map(Seconds, times))
    for key, code, sentence, estimate, likely, since in rows:
        if not (wait := waits.get(key)):
            continue
        backfill_since = (since or now) if key in backfill else None
        if (
            (code, sentence, since) != (wait.reason, wait.sentence, backfill_since)
            or _has_moved(estimate, wait.estimate)
            or _has_moved(likely, wait.likely, LIKELY_SLACK * ((likely or now) - now))
        ):
            new = (each and snapshots.moment(each) for each in (wait.estimate, wait.likely, backfill_since))
            changed.append((wait.reason.value, wait.sentence, *new, key))
    for first in range(0, len(changed), WAITS_PER_LOCK):
        with ledger.locked():
            still = set(pending.values_list("id", flat=True))
            batch = [row for row in changed[first : first + WAITS_PER_LOCK] if row[-1] in still]
            bulk.update(Task, ("reason_code", "reason", *times), batch)
            untold = pending.filter(first_likely_start=None, started_at=None, likely_start__isnull=False)
            untold.update(first_likely_start=F("likely_start"), first_estimated_start=F("estimated_start"))


def _has_moved(stored: float | None, estimate: float | None, slack_s: float = 0) -> bool:
    if stored is None or estimate is None:
        return (stored is None) != (estimate is None)
    return abs(stored - estimate) > max(slack_s, ESTIMATE_SLACK_S)
