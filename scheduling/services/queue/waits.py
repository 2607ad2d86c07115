"""Recording why each pending task waits, and whether it has a backfill reservation."""

from collections.abc import Mapping
from functools import cache
from itertools import islice

from scheduling.backends import registry
from scheduling.core import bulk, ledger, snapshots
from scheduling.engine.fleet import Kind
from scheduling.engine.messages import sentences
from scheduling.engine.queue import Cycle, Reason, Snapshot, Wait, explain
from scheduling.models import Task

COLUMNS = ("reason_code", "reason")
FOR_LACK_OF_NODES = (Reason.NO_NODES, Reason.REQUIREMENTS, Reason.TOO_LARGE, Reason.BUSY, Reason.PROMISED)
MAX_NAMED_NODES = 3


def of_cycle(cycle: Cycle, deferred: Mapping[int, str]) -> dict[int, Wait]:
    """`deferred` has the carbon planner's sentence for each task that it holds back."""
    waits, setups = explain(cycle), registry.setups()
    for key in deferred.keys() & waits.keys():
        if waits[key].reason is Reason.DEFERRED:
            waits[key] = Wait(Reason.DEFERRED, deferred[key])
    return waits | _with_halted_nodes(cycle.snapshot, waits, setups) | _halted(cycle.snapshot, setups)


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


def save_backfill(snapshot: Snapshot, backfill: set[int]) -> None:
    """The next tick's decisions depend on this."""
    before = {task.id for task in snapshot.pending if task.backfill_since is not None}
    if before != backfill:
        with ledger.locked():
            pending = Task.objects.queued()
            pending.filter(id__in=before - backfill).update(backfill_since=None)
            pending.filter(id__in=backfill - before).update(backfill_since=snapshots.moment(snapshot.now))


def save(waits: Mapping[int, Wait]) -> None:
    """Write only what has changed, which on a quiet queue is nothing."""
    pending = Task.objects.queued().order_by()
    changed = [
        (wait.reason.value, wait.sentence, key)
        for key, code, sentence in pending.values_list("id", *COLUMNS)
        if (wait := waits.get(key)) and (code, sentence) != wait
    ]
    if changed:
        with ledger.locked():
            still = set(pending.values_list("id", flat=True))
            bulk.update(Task, COLUMNS, [row for row in changed if row[-1] in still])
