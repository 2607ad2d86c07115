"""`ledger.add` for thousands of tasks at once, where one that does not fit must not undo the rest."""

from collections import defaultdict
from collections.abc import Mapping

from hardware.models import Node
from scheduling.engine import ledger_rules
from scheduling.engine.fleet import Hold, Kind
from scheduling.models import Allocation
from scheduling.services import bulk, fleet, ledger

COLUMNS = ("task", "parent", "node", "pool", "gpu_mask", "gpus", "cpus", "memory_gib", "end")


def grant(wanted: Mapping[int, list[Hold]]) -> dict[int, list[int]]:
    """Give each task all of its holds, which start now, or none. Returns the new allocations by task.

    Each node's rows are reread and checked with the new ones, whatever the planner believed. A node on which
    they would break a rule takes none of them.
    """
    now = ledger.now()
    by_node = defaultdict(list)
    for holds in wanted.values():
        for hold in holds:
            by_node[hold.node].append(hold)
    if not by_node:
        return {}
    nodes = Node.objects.filter(id__in=list(by_node))
    capacities, pools = fleet.capacities(nodes), dict(nodes.values_list("id", "pool"))
    last = fleet.moment(max(hold.end for holds in wanted.values() for hold in holds))
    for hold in fleet.holds(Allocation.objects.filter(node__in=list(by_node)).overlapping(now, last)):
        by_node[hold.node].append(hold)
    sound = {
        node
        for node, holds in by_node.items()
        if node in capacities and not any(ledger_rules.faults(holds, capacities, now.timestamp()))
    }
    granted = [
        hold
        for holds in wanted.values()
        if all(hold.node in sound and hold.start < hold.end for hold in holds)
        for hold in holds
    ]
    rows = [
        (
            h.holder,
            h.parent,
            h.node,
            pools[h.node],
            h.gpus,
            h.gpus.bit_count(),
            h.cpus,
            h.memory_gib,
            fleet.moment(h.end),
        )
        for h in granted
    ]
    allocations = defaultdict(list)
    for hold, key in zip(
        granted, bulk.insert(Allocation, COLUMNS, rows, kind=Kind.TASK.value, start=now), strict=True
    ):
        allocations[hold.holder].append(key)
    return dict(allocations)
