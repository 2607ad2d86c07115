"""A node that takes several rows of a table, and a row that stands for several nodes."""

from collections import defaultdict
from dataclasses import fields, replace
from typing import Any

from hardware.errors import quoted
from hardware.importers.description import NodeDescription, numbered
from hardware.importers.host_ranges import MAX_HOSTS, expand, may_be_a_range
from hardware.phrases import Phrase
from hardware.tables import Table

SHARED = [each.name for each in fields(NodeDescription) if each.name not in ("name", "row", "gpus", "notes")]


def has_a_row_per_gpu(table: Table) -> bool:
    tells_gpus_apart = "gpu_indices" in table or "gpu_uuids" in table
    return "gpus" not in table and (tells_gpus_apart or len(set(table.texts("name"))) < len(table))


def expanded(rows: list[NodeDescription], table: Table) -> list[NodeDescription]:
    """A node for each host of a range. An exported row, which names its source, is always one node."""
    nodes: list[NodeDescription] = []
    notes: list[str] = []

    def place(row: NodeDescription) -> str:
        return Phrase(
            "Row {number} of {file}, {name},", number=row.row, file=table.file, name=quoted(row.name)
        )

    def add(index: int, row: NodeDescription) -> None:
        try:
            names = [row.name] if sources[index] else expand(row.name, MAX_HOSTS - len(nodes))
            addresses = expand(row.address) if len(names) > 1 else [row.address]
        except ValueError as error:
            raise table.error(index, "name", str(error)) from None
        if len(names) == 1:
            if may_be_a_range(row.name) and not sources[index]:
                notes.append(
                    Phrase("{place} was read as one node. Write a range as gpu[01-04].", place=place(row))
                )
            nodes.append(row if names == [row.name] else replace(row, name=names[0]))
            return
        notes.append(
            Phrase(
                "{place} was read as {count:,} nodes, each with all that the row lists.",
                place=place(row),
                count=len(names),
            )
        )
        if len(addresses) != len(names):
            if row.address:
                notes.append(
                    Phrase(
                        "{place} does not have an address for each node, so none has one.", place=place(row)
                    )
                )
            addresses = [""] * len(names)
        gpus = tuple(replace(gpu, uuid="") for gpu in row.gpus)
        nodes.extend(
            replace(row, name=name, address=address, gpus=gpus, source_id="")
            for name, address in zip(names, addresses, strict=True)
        )

    sources = table.texts("source")
    table.each_row(add, rows)
    table.notes += notes
    return nodes


def joined(rows: list[NodeDescription], table: Table) -> list[NodeDescription]:
    """Merge rows of the same name, unless they disagree about the machine or look like duplicates."""
    namesakes = defaultdict(list)
    for row in rows:
        namesakes[row.name.casefold()].append(row)
    per_gpu = has_a_row_per_gpu(table)
    nodes = []
    for group in namesakes.values():
        gpus = tuple(gpu for row in group for gpu in row.gpus)
        singles = per_gpu and all(len(row.gpus) == 1 for row in group)
        if len(group) > 1 and (singles or _list_different_gpus(group)) and (shared := _agreed(group)):
            note = Phrase("Its GPUs were gathered from {count} rows.", count=len(group))
            gpus = gpus if "gpu_indices" in table else numbered(gpus)
            nodes.append(replace(group[0], **shared, gpus=gpus, notes=(*group[0].notes, note)))
        else:
            nodes += group
    return nodes


def _list_different_gpus(rows: list[NodeDescription]) -> bool:
    kinds = [{(gpu.model, gpu.memory_gib, gpu.uuid, gpu.index) for gpu in row.gpus} for row in rows]
    return all(kinds) and len(set().union(*kinds)) == sum(map(len, kinds))


def _agreed(rows: list[NodeDescription]) -> dict[str, Any] | None:
    """The machine's values, if its rows agree on them. Often only the first row has any."""
    shared = {}
    for name in SHARED:
        said = [value for row in rows if (value := getattr(row, name)) not in (None, "", (), {})]
        if any(value != said[0] for value in said):
            return None
        if said:
            shared[name] = said[0]
    return shared
