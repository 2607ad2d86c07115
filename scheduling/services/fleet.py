"""Rows of the database as the engine's plain values. These read tuples, since there may be 10,000 GPUs."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

from django.db.models import BigIntegerField, F, QuerySet, Sum, Value
from django.db.models.functions import Cast, Coalesce

from hardware.models import Gpu, Node, Policy
from hardware.taints import Taint, Toleration
from scheduling.engine import fleet
from scheduling.engine.ledger_rules import Capacity
from scheduling.models import Allocation, DeviceAccess

_gpu = lru_cache(maxsize=4096)(fleet.Gpu)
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
    gpus = defaultdict(list)
    boards = Gpu.objects.filter(node__in=rows, in_service=True)
    for node, *board in boards.values_list("node", "index", "model", "vendor", "memory_gib"):
        gpus[node].append(_gpu(*board))
    pool_labels: dict[str, dict[str, str]] = defaultdict(dict)
    for policy in Policy.objects.filter(enabled=True):
        pool_labels[policy.pool_id] |= policy.node_labels
    projects = _device_projects()
    columns = (
        "id",
        "name",
        "pool",
        "pool__site__name",
        "cpus",
        "memory_gib",
        "labels",
        "taints",
        "reservable",
    )
    return [
        fleet.Node(
            id=pk,
            name=name,
            pool=pool,
            site=site,
            gpus=tuple(gpus[pk]),
            cpus=cpus,
            memory_gib=_whole(memory_gib),
            labels=labels | pool_labels[pool],
            taints=tuple(map(Taint.parse, taints)),
            reservable=reservable,
            projects=projects.get(pk),
        )
        for pk, name, pool, site, cpus, memory_gib, labels, taints, reservable in rows.values_list(*columns)
    ]


def holds(rows: QuerySet[Allocation]) -> list[fleet.Hold]:
    found = rows.annotate(
        holder_id=Coalesce("reservation", "task", "maintenance", output_field=BigIntegerField())
    ).values_list(
        *("id", "kind", "holder_id", "node", "gpu_mask", "cpus", "memory_gib", "start", "end", "parent"),
        *("task__preemptible", "task__grace_s"),
    )
    return [
        fleet.Hold(
            pk, _KINDS[kind], holder, node, gpus, cpus, memory_gib,
            start.timestamp(), end.timestamp(), parent, bool(preemptible), grace_s or 0,
        )
        for pk, kind, holder, node, gpus, cpus, memory_gib, start, end, parent, preemptible, grace_s in found
    ]  # fmt: skip


def capacities(rows: QuerySet[Node]) -> dict[int, Capacity]:
    bit = Cast(Value(1), BigIntegerField()).bitleftshift(F("index"))  # type: ignore[arg-type]
    boards = Gpu.objects.filter(node__in=rows, in_service=True).order_by()
    masks = dict(boards.values_list("node").annotate(mask=Sum(bit, output_field=BigIntegerField())))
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
