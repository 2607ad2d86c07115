"""A look's nodes, set against those on record."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hardware.errors import BadFile
from hardware.importers.description import NodeDescription
from hardware.importers.slurm import nodes, syntax
from scheduling.backends.slurm.look import Look
from scheduling.backends.state import DesiredNode, Inventory, ObservedNode

GRACE_S = 120


def home_partitions(look: Look) -> list[str]:
    """Those that are some node's home. The others only offer the same nodes on other terms."""
    homes = {nodes.home_partition(record, look.default_partition) for record in look.nodes.values()}
    return [name for name in look.partitions if name in homes]


def take(look: Look, known: Sequence[DesiredNode], pools: Mapping[str, str]) -> Inventory:
    """`pools` are by partition. A node that is in no partition runs no job, and so counts as missing."""
    ids = {each.source_id: each.id for each in known}
    partition_of = {pool: name for name, pool in pools.items()}
    in_pool = {each.id: each.pool for each in known if not each.retired}
    seen: dict[int, ObservedNode | None] = dict.fromkeys(in_pool)
    new: dict[str, list[NodeDescription]] = defaultdict(list)
    moved, notes = {}, []
    for name, record in look.nodes.items():
        if not (pool := pools.get(nodes.home_partition(record, look.default_partition))):
            continue
        try:
            description = replace(nodes.describe(record), pool="", notes=())
        except BadFile as error:
            description = None
            notes.append(f"{name[:100]} cannot be read: {error.problem}")
        if (node := ids.get(name)) in in_pool:
            seen[node] = ObservedNode(description, nodes.is_usable(record))
            if partition_of[in_pool[node]] not in syntax.items(record["partitions"]):
                moved[node] = pool
        elif description and node is None:
            new[pool].append(description)
    return Inventory(seen, new, GRACE_S, notes, moved)
