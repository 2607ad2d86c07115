"""What each group is due in each pool: its guarantee, then its weight's part, then what it may borrow."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scheduling.engine.queue.borrowing import most_gpus
from scheduling.engine.queue.cycle import Cycle
from scheduling.engine.queue.node_sets import Fleet, NodeSet, gpus_in
from scheduling.engine.queue.refusals import why_never
from scheduling.engine.queue.snapshot import Group, PendingTask
from scheduling.engine.resources import gpus_of

Kinds = dict[tuple[int, tuple[NodeSet, ...], bool], float]  # GPUs, by group, nodes and being preemptible


@dataclass(slots=True)
class Standing:
    """Of one group in one pool, in GPUs."""

    held: float = 0
    waiting: float = 0  # for tasks that could run here, whether or not they could elsewhere too
    due: float = 0
    preemptible: float = 0  # of those that it holds or waits for


class Holding(NamedTuple):
    """GPUs that count against a group now, on the fleet's nodes in one pool."""

    pool: str
    group: int
    gpus: float
    preemptible: bool


def after(cycle: Cycle) -> dict[str, dict[int, Standing]]:
    """The `standings` that a decided cycle leaves. A deferred task wants nothing yet, nor one over budget."""
    fleet, now, groups = cycle.fleet, cycle.now, dict(cycle.snapshot.groups)
    waiting = {task.id: task for task in cycle.due_tasks()[1]}
    held = [each for each in cycle.snapshot.allocations if each.start <= now]
    for start in cycle.decisions.starts:
        if task := waiting.pop(start.task, None):
            held += start.allocations(task, now)
            group, taken = groups[task.group], sum(map(gpus_of, start.assignments))
            groups[task.group] = group._replace(held_gpus=group.held_gpus + taken)
    holdings = (
        Holding(fleet.nodes[fleet.index_of[each.node]].pool, each.group, gpus_of(each), each.preemptible)
        for each in held
        if each.group in groups and each.node in fleet.index_of
    )
    left = (t for t in waiting.values() if t.id not in cycle.started)  # the others went to a cluster's queue
    return standings(fleet, groups, holdings, (t for t in left if cycle.budgets.allow(t, now)))


def standings(
    fleet: Fleet, groups: Mapping[int, Group], holdings: Iterable[Holding], pending: Iterable[PendingTask]
) -> dict[str, dict[int, Standing]]:
    """By pool and group. A task that could run in several pools is due its GPUs in only one of them."""
    pools: dict[str, dict[int, Standing]] = {node.pool: defaultdict(Standing) for node in fleet.nodes}
    for each in holdings:
        standing = pools[each.pool][each.group]
        standing.held += each.gpus
        standing.preemptible += each.gpus * each.preemptible
    waiting: Kinds = defaultdict(float)
    for task in pending:
        if task.gpus and not why_never(task, fleet):
            waiting[task.group, fleet.node_sets(task), task.preemptible] += task.gpus
    suitable = {nodes: _suitable(fleet, nodes) for nodes in {nodes for _, nodes, _ in waiting}}
    unmet, elsewhere = dict(waiting), {key: group.held_gpus for key, group in groups.items()}
    for pool, rows in pools.items():
        kinds = [kind for kind in waiting if suitable[kind[1]].get(pool)]
        wanted = defaultdict(float, {key: row.held for key, row in rows.items()})
        for kind in kinds:
            group, nodes, preemptible = kind
            rows[group].waiting += waiting[kind]
            rows[group].preemptible += unmet[kind] * preemptible
            wanted[group] += min(unmet[kind], suitable[nodes][pool])
        others = {key: max(0, elsewhere[key] - row.held) for key, row in rows.items()}
        for key, due in _divide(fleet.gpus_by_pool[pool], groups, rows, wanted, others).items():
            rows[key].due, elsewhere[key] = due, others[key] + due
        gained = {key: max(0, row.due - row.held) for key, row in rows.items()}
        for kind in kinds:
            met = min(unmet[kind], gained[kind[0]])
            unmet[kind], gained[kind[0]] = unmet[kind] - met, gained[kind[0]] - met
    return {pool: dict(rows) for pool, rows in pools.items()}


def _suitable(fleet: Fleet, node_sets: tuple[NodeSet, ...]) -> dict[str, float]:
    gpus = defaultdict[str, float](float)
    for nodes in node_sets:
        for each in nodes.candidates.values():
            gpus[each.node.pool] += gpus_in(each)
    return dict(gpus)


def _divide(
    gpus: float,
    groups: Mapping[int, Group],
    rows: Mapping[int, Standing],
    wanted: Mapping[int, float],
    elsewhere: Mapping[int, float],
) -> dict[int, float]:
    """Each group rises by weight to one mark, and only what is then left goes towards the next."""
    marks = []
    for key, row in rows.items():
        quota, ceiling = (most_gpus(groups[key], each) - elsewhere[key] for each in (False, True))
        borrowing = min(ceiling, max(quota, 0) + row.preemptible)
        marks.append(
            np.clip([groups[key].guaranteed_gpus - elsewhere[key], quota, borrowing], 0, wanted[key])
        )
    weights, due = np.array([groups[key].weight for key in rows], float), np.zeros(len(rows))
    for most in np.maximum.accumulate(np.array(marks).reshape(-1, 3), axis=1).T if rows else ():
        levels = np.unique([due / weights, most / weights])
        totals = [np.clip(level * weights, due, most).sum() for level in levels]
        due = np.clip(np.interp(gpus, totals, levels) * weights, due, most)
    return dict(zip(rows, due.round(6).tolist(), strict=True))
