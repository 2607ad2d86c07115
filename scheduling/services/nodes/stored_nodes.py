"""Nodes in the shape in which they are stored, for comparing an inventory with what we have."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Model, QuerySet

from hardware import mig
from hardware.importers import edge, kubernetes
from hardware.importers.description import UNKNOWN_MODEL, NodeDescription, known
from hardware.models import Gpu, Node
from hardware.phrases import Phrase, joined
from scheduling.engine.messages import Message
from scheduling.services.nodes import gpu_identity
from scheduling.services.nodes.changes import (
    Access,
    Change,
    GpuSpec,
    access_of,
    boards_of,
    count_boards,
    stored_access,
)

DESCRIBED = (
    *("reservable", "address", "cpus", "memory_gib", "labels", "taints", "type", "is_device"),
    *("architecture", "specification", "source", "source_id", "source_version"),
)
MAX_PROJECT_NAME = 100


@dataclass
class StoredNode:
    """A node's columns, by attribute name, with its GPUs and its device access."""

    fields: dict[str, Any]
    gpus: list[GpuSpec] | None = field(default_factory=list)
    access: Access | None = None
    lists_slices: bool = True


def stored(nodes: QuerySet[Node]) -> list[StoredNode]:
    gpus: dict[int, list[GpuSpec]] = defaultdict(list)
    listed = Gpu.objects.filter(node__in=nodes).values_list(
        "node", "index", "vendor", "model", "memory_gib", "uuid"
    )
    for node, index, vendor, model, memory_gib, uuid in listed:
        gpus[node].append(GpuSpec(index=index, vendor=vendor, model=model, memory_gib=memory_gib, uuid=uuid))
    access = stored_access()
    rows = nodes.values(
        "id", "name", "state", "pool_id", "pool__name", "pool__site__name", "imported_into", *DESCRIBED
    )
    return [StoredNode(dict(row), gpus[row["id"]], access.get(row["id"])) for row in rows]


def described(node: NodeDescription) -> StoredNode:
    """Only what the source knows: an import leaves the rest of a node as it is."""
    reserved = {
        "cpus": round(node.reserved_cpus, 2),
        "memory_gib": round(node.reserved_memory_gib, 2),
        "gpu_memory_gib": round(max((gpu.reserved_gib for gpu in node.gpus), default=0), 2),
    }
    extras = {
        "reserved": {name: amount for name, amount in reserved.items() if amount},
        "unified_memory": node.unified_memory or None,
        "profiles": list(node.profiles),
    }
    memory_gib = node.memory_gib and max(node.memory_gib - node.reserved_memory_gib, 0)
    fields = known(
        {
            "reservable": node.reservable,
            "address": node.address,
            "cpus": node.usable_cpus,
            "memory_gib": memory_gib and math.floor(memory_gib * 100 + 1e-6) / 100,
            "type": node.device_type or node.node_type,
            "is_device": bool(node.device_type) or None,
            "architecture": node.architecture,
            "source": node.source,
            "source_id": node.source_id,
            "source_version": node.source_version,
            "specification": {**node.details, **known(extras)},
        }
    )
    if node.labels is not None:
        fields["labels"] = dict(node.labels)
    if node.taints is not None:
        fields["taints"] = list({(each.key, each.effect): str(each) for each in node.taints}.values())
    gpus = [
        GpuSpec(index=gpu.index, vendor=gpu.vendor, model=gpu.model, memory_gib=gpu.usable_gib, uuid=gpu.uuid)
        for gpu in sorted(node.gpus, key=lambda gpu: gpu.index)
    ]
    limited = node.owning_project or node.authorized_projects or node.source == edge.SOURCE
    access = access_of(node.owning_project, node.authorized_projects or ()) if limited else None
    row = StoredNode(fields, gpus if node.lists_gpus else None, access, node.lists_slices)
    _check_lengths(node, row)
    # A driver or a cluster lists what really is there, even where we misjudge a slice's part.
    if not node.lists_slices and (problem := mig.excess([(gpu.model, gpu.uuid) for gpu in node.gpus])):
        raise node.error(problem, "gpus")
    return row


def _limits(model: type[Model]) -> dict[str, int]:
    return {each.name: each.max_length for each in model._meta.fields if each.max_length}


NODE_LIMITS, GPU_LIMITS = _limits(Node), _limits(Gpu)


def _check_lengths(node: NodeDescription, row: StoredNode) -> None:
    projects = (node.owning_project, *(node.authorized_projects or ()))
    texts = [
        *((name, row.fields.get(name, ""), most) for name, most in NODE_LIMITS.items()),
        *(
            (f"GPU {name}", getattr(gpu, name), most)
            for gpu in node.gpus
            for name, most in GPU_LIMITS.items()
        ),
        *(("project", name, MAX_PROJECT_NAME) for name in projects),
    ]
    for name, text, most in texts:
        if len(text) > most:
            raise node.error(Phrase("It is longer than {limit} characters.", limit=most), name)


def difference(old: StoredNode, new: StoredNode) -> tuple[Change | None, list[str]]:
    """The change that brings a stored node up to date, and a phrase for each thing that it alters."""
    wanted = new.fields | {"specification": _specification(old, new)}
    fields = {name: value for name, value in wanted.items() if value != old.fields[name]}
    phrases = [_phrase(name, old.fields[name], value) for name, value in fields.items()]
    after = gpus_after(old, new)
    gpus = None if after == (old.gpus or []) else after
    if gpus is not None:
        was, now = summary(old.gpus or []), summary(gpus)
        phrases.append(Message("gpu_details") if was == now else Message("gpus_from_to", old=was, new=now))
    access = new.access if new.access != old.access else None
    if access:
        phrases.append(Message("projects"))
    change = (
        Change(Message("node_changes", phrases=phrases), fields, gpus, access=access) if phrases else None
    )
    return change, phrases


def gpus_after(old: StoredNode, new: StoredNode) -> list[GpuSpec]:
    """A source that knows less than is stored erases nothing."""
    before = old.gpus or []
    if new.gpus is None or _may_be_time_sliced(new, before):
        return before
    hides_slices = not new.lists_slices and boards_of(before) and not boards_of(new.gpus)
    if hides_slices and len(new.gpus) == count_boards(before):
        return before
    return gpu_identity.updated(before, new.gpus)


def _specification(old: StoredNode, new: StoredNode) -> dict[str, Any]:
    outdated = {"reserved"} if "memory_gib" in new.fields else set()
    kept = {name: value for name, value in old.fields["specification"].items() if name not in outdated}
    added = new.fields.get("specification", {})
    return kept | {name: _merged(name, kept.get(name), value) for name, value in added.items()}


def _merged(name: str, old: Any, new: Any) -> Any:
    """A component keeps its known details, unless the source describes a different component."""
    if not isinstance(old, dict) or not isinstance(new, dict) or name == "reserved":
        return new
    is_same = name in ("system", "placement") or all(
        old.get(key, value) == value for key, value in new.items()
    )
    return old | new if is_same else new


def _may_be_time_sliced(new: StoredNode, before: list[GpuSpec]) -> bool:
    """While a cluster's node lacks its labels, nothing shows that each GPU is advertised many times."""
    listed = new.gpus or []
    return (
        new.fields.get("source") == kubernetes.SOURCE
        and 0 < len(before) < len(listed)
        and len(listed) % len(before) == 0
        and {gpu["model"] for gpu in listed} == {UNKNOWN_MODEL}
        and UNKNOWN_MODEL not in {gpu["model"] for gpu in before}
    )


def _phrase(name: str, was: Any, now: Any) -> str:
    label = getattr(Node._meta.get_field(name), "verbose_name", name)
    if isinstance(now, dict | list):
        return joined([label])  # as a phrase, which is English whoever asks
    was, now = (
        Message("unknown") if each in (None, "") else str(each).removesuffix(".0") for each in (was, now)
    )
    return Message("from_to", what=label, old=was, new=now)


def summary(gpus: Iterable[GpuSpec]) -> str:
    """As in "4 × A100 + 2 × T4"."""
    counts = Counter(gpu["model"] for gpu in gpus)
    return " + ".join(f"{count} × {model}" for model, count in counts.items()) or Phrase("none")
