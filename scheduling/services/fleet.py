"""Rows of the database as the engine's plain values. These read tuples, since there may be 10,000 GPUs."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache, lru_cache

import orjson
from django.db.models import BigIntegerField, F, QuerySet, Sum, TextField, Value
from django.db.models.functions import Cast

from hardware.models import Gpu, Node, Policy
from hardware.taints import Taint, Toleration
from scheduling.engine import fleet
from scheduling.engine.ledger_rules import Capacity
from scheduling.models import Allocation, DeviceAccess
from scheduling.services import bulk
from scheduling.services.bulk import Seconds

_MASK = Sum(
    Cast(Value(1), BigIntegerField()).bitleftshift(F("index")),  # type: ignore[arg-type]
    output_field=BigIntegerField(),
)
_KINDS = {kind.value: kind for kind in fleet.Kind}


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def tolerations(texts: Iterable[str]) -> tuple[Toleration, ...]:
    return tuple(map(Toleration.parse, texts))


def serving(pools: Iterable[str] | None = None) -> QuerySet[Node]:
    """The nodes that may be given new work, in all pools or in those with these ids."""
    rows = Node.objects.filter(state=Node.State.IN_SERVICE)
    return rows if pools is None else rows.filter(pool__in=list(pools))


def nodes(rows: QuerySet[Node]) -> list[fleet.Node]:
    gpus, projects = boards(Gpu.objects.filter(node__in=rows, in_service=True)), _device_projects()
    pool_labels: dict[str, dict[str, str]] = defaultdict(dict)
    for policy in Policy.objects.filter(enabled=True):
        pool_labels[policy.pool_id] |= policy.node_labels
    parsed_taints = cache(lambda text: tuple(map(Taint.parse, orjson.loads(text))))
    found = rows.values_list(
        *("id", "name", "pool", "pool__site__name", "cpus", "memory_gib", "reservable"),
        *(Cast(column, TextField()) for column in ("labels", "taints")),
    )
    return [
        fleet.Node(
            pk, name, pool, site, gpus.get(pk, ()), cpus, _whole(memory_gib),
            orjson.loads(labels) | pool_labels[pool], parsed_taints(taints),
            bool(reservable), projects.get(pk),
        )
        for pk, name, pool, site, cpus, memory_gib, reservable, labels, taints in bulk.read(found)
    ]  # fmt: skip


def boards(rows: QuerySet[Gpu]) -> dict[int, tuple[fleet.Gpu, ...]]:
    """By node, in order of index. The database gives one row for all of a node's like GPUs."""
    found: dict[int, tuple[fleet.Gpu, ...]] = {}
    kinds = rows.order_by().values_list("node", "model", "vendor", "memory_gib").annotate(mask=_MASK)
    for node, *kind in bulk.read(kinds):
        like = _like_gpus(*kind)
        found[node] = tuple(sorted(found[node] + like, key=lambda gpu: gpu.index)) if node in found else like
    return found


@lru_cache(maxsize=1024)
def _like_gpus(model: str, vendor: str, memory_gib: float | None, mask: int) -> tuple[fleet.Gpu, ...]:
    return tuple(fleet.Gpu(index, model, vendor, memory_gib) for index in fleet.indices_of(int(mask)))


def holds(rows: QuerySet[Allocation]) -> list[fleet.Hold]:
    found = rows.values_list(
        *("id", "kind", "reservation", "task", "maintenance", "node", "gpu_mask", "cpus", "memory_gib"),
        *(Seconds("start"), Seconds("end"), "parent", "task__preemptible", "task__grace_s"),
    )
    return [
        fleet.Hold(
            pk, _KINDS[kind], reservation or task or window, node, gpus, cpus, memory_gib,
            start, end, parent, bool(preemptible), grace_s or 0,
        )
        for (
            pk, kind, reservation, task, window, node, gpus, cpus, memory_gib,
            start, end, parent, preemptible, grace_s,
        ) in bulk.read(found)
    ]  # fmt: skip


def capacities(rows: QuerySet[Node]) -> dict[int, Capacity]:
    in_service = Gpu.objects.filter(node__in=rows, in_service=True).order_by()
    masks = dict(bulk.read(in_service.values_list("node").annotate(mask=_MASK)))
    return {
        pk: Capacity(int(masks.get(pk, 0)), cpus, _whole(memory_gib))
        for pk, cpus, memory_gib in rows.values_list("id", "cpus", "memory_gib")
    }


def _whole(memory_gib: float | None) -> int | None:
    return None if memory_gib is None else int(memory_gib)


def _device_projects() -> dict[int, frozenset[int]]:
    allowed: dict[int, set[int]] = defaultdict(set)
    for node, *projects in DeviceAccess.objects.filter(open_to_all=False).values_list(
        "node", "owner", "authorised"
    ):
        allowed[node].update(project for project in projects if project)
    return {node: frozenset(projects) for node, projects in allowed.items()}
