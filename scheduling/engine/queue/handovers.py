"""Tasks for a cluster with a scheduler of its own. We choose when and where; its queue does the rest."""

from dataclasses import replace

from scheduling.engine.fleet import LimitKey
from scheduling.engine.queue.capacity import when_empty
from scheduling.engine.queue.cycle import Cycle
from scheduling.engine.queue.decisions import Start
from scheduling.engine.queue.snapshot import PendingTask


def divide(cycle: Cycle) -> tuple[list[Start], list[Start]]:
    """A decided cycle's starts on our own nodes, and its handovers, whose assignments only name a pool.

    A task goes where there is room now. If there is none, and it could run only in such clusters, it joins
    the queue of the first that could ever hold it.
    """
    fleet, starts = cycle.fleet, cycle.decisions.starts
    delegated = {node.id for node in fleet.nodes if node.is_delegated}
    if not delegated:
        return starts, []
    handovers = [start for start in starts if start.assignments[0].node in delegated]
    waiting = (task for task in cycle.snapshot.pending if task.id not in cycle.started)
    for task in cycle.policy.in_order(waiting, cycle.now):
        if cycle.may_start and (start := _without_room(cycle, task, delegated)):
            handovers.append(start)
            cycle.started.add(task.id)
    return [start for start in starts if start.assignments[0].node not in delegated], handovers


def _without_room(cycle: Cycle, task: PendingTask, delegated: set[int]) -> Start | None:
    fleet, end = cycle.fleet, cycle.now + task.limit_s
    if task.reservation is not None:
        held = [each for each in cycle.interiors.running(task.reservation) if each.node in delegated]
        if not held or not cycle.people.allow(task):
            return None
        charge(cycle, task, cycle.people.key_on(task, held[0].node))
        return Start(task.id, (held[0].assignment,), end)
    task = _where_allowed(cycle, task)
    node_sets = fleet.node_sets(task)
    if (task.not_before or 0) > cycle.now or not all(
        fleet.nodes[s.indexes[0]].is_delegated for s in node_sets
    ):
        return None
    if cycle.quotas.over_ceiling(task, cycle.now) > 0:
        return None
    if not cycle.is_within_limits(task) or not (found := when_empty(fleet).fit(task)):
        return None
    charge(cycle, task, cycle.people.key_on(task, found[0].node))
    return Start(task.id, found, end)


def _where_allowed(cycle: Cycle, task: PendingTask) -> PendingTask:
    """Without the pools from which its owner's limits, or other groups' guarantees, keep it."""
    task = cycle.people.confined(task)
    if cycle.holdings.leaves_guarantees(task) or not (ours := cycle.holdings.on_own_nodes(task)):
        return task
    pools = tuple(pool for pool in task.requirements.pools if pool not in ours.requirements.pools)
    return replace(task, requirements=task.requirements._replace(pools=pools)) if pools else task


def charge(cycle: Cycle, task: PendingTask, limit: LimitKey | None) -> None:
    """A task in a cluster's queue may start at any moment, so it counts as if it had."""
    end = cycle.now + task.limit_s
    cycle.people.charge(limit, task.gpus, end)
    if task.reservation is None:
        cycle.quotas.charge(task, cycle.now, end)
        cycle.budgets.charge(task, cycle.now, end)
