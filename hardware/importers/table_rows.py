"""A node that takes several rows of a table: one for each GPU, or for each model."""

from collections import defaultdict
from dataclasses import fields, replace
from typing import Any

from hardware.importers.description import NodeDescription, numbered
from hardware.tables import Table

SHARED = [each.name for each in fields(NodeDescription) if each.name not in ("row", "gpus", "notes")]


def has_a_row_per_gpu(table: Table) -> bool:
    tells_gpus_apart = "gpu_indices" in table or "gpu_uuids" in table
    return "gpus" not in table and (tells_gpus_apart or len(set(table.texts("name"))) < len(table))


def joined(rows: list[NodeDescription], table: Table) -> list[NodeDescription]:
    """Namesakes stay apart if they disagree about the machine, or may be one row typed twice."""
    namesakes = defaultdict(list)
    for row in rows:
        namesakes[row.name].append(row)
    per_gpu = has_a_row_per_gpu(table)
    nodes = []
    for group in namesakes.values():
        gpus = tuple(gpu for row in group for gpu in row.gpus)
        singles = per_gpu and all(len(row.gpus) == 1 for row in group)
        if len(group) > 1 and (singles or _list_different_gpus(group)) and (shared := _agreed(group)):
            note = f"Its GPUs were gathered from {len(group)} rows."
            gpus = gpus if "gpu_indices" in table else numbered(gpus)
            nodes.append(replace(group[0], **shared, gpus=gpus, notes=(*group[0].notes, note)))
        else:
            nodes += group
    return nodes


def _list_different_gpus(rows: list[NodeDescription]) -> bool:
    kinds = [{(gpu.model, gpu.memory_gib, gpu.uuid, gpu.index) for gpu in row.gpus} for row in rows]
    return all(kinds) and len(set().union(*kinds)) == sum(map(len, kinds))


def _agreed(rows: list[NodeDescription]) -> dict[str, Any] | None:
    """What the rows say of the machine, unless they differ. Often only the first says anything."""
    shared = {}
    for name in SHARED:
        said = [value for row in rows if (value := getattr(row, name)) not in (None, "", (), {})]
        if any(value != said[0] for value in said):
            return None
        if said:
            shared[name] = said[0]
    return shared
