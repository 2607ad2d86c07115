"""Rows of the database as the engine's plain values. These read tuples, since there may be 10,000 GPUs.

The wide querysets are constants, because for a few rows Django takes longer to build one than to run it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any

import orjson
from django.db.models import Case, Count, Exists, OuterRef, Q, QuerySet, TextField, When
from django.db.models.functions import Cast

from hardware.models import Gpu, Node, Policy
from hardware.taints import Taint, Toleration
from scheduling.core.bulk import AsDevices, InParts, Seconds
from scheduling.engine import booking, fleet
from scheduling.engine.invariants import Capacity
from scheduling.engine.parts import WHOLE, from_parts
from scheduling.engine.resources import NO_DEVICES, Assignment, Devices, count, devices_of, indices_of
from scheduling.models import Allocation, DeviceAccess, ExternalWorkload, Reservation
from scheduling.models.allocation import overlaps
from scheduling.models.external import MATTERS_FOR
from scheduling.models.reservation import least_gpu_memory_gib

_KINDS = {kind.value: kind for kind in fleet.Kind}
Rows = QuerySet[Any, Any]
FOR_EVER = datetime(9999, 1, 1, tzinfo=UTC)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def tolerations(texts: Iterable[str]) -> tuple[Toleration, ...]:
    return tuple(map(Toleration.parse, texts))


def serving(pools: Iterable[str] | None = None) -> QuerySet[Node]:
    """The nodes that may be given new work, in all pools or in those with these ids."""
    rows = Node.objects.filter(state=Node.State.IN_SERVICE)
    return rows if pools is None else rows.filter(pool__in=list(pools))


# Nodes


_NODES = Node.objects.values_list(
    *("id", "name", "pool", "pool__site__name", "cpus", "memory_gib", "reservable"),
    *("in_cluster__shares_gpus", "pool__partition__cluster", "in_cluster__pods_per_gpu", "pool__gpu_sharing"),
    *(Cast(column, TextField()) for column in ("labels", "taints")),
    # These three say whether outside work, device access and pool labels need reading at all.
    Exists(ExternalWorkload.objects.open_ended().filter(node=OuterRef("pk"))),
    "access__open_to_all",
    Exists(Policy.objects.filter(pool=OuterRef("pool"), enabled=True)),
)


def nodes(rows: QuerySet[Node]) -> list[fleet.Node]:
    """In order of id."""
    return _nodes(Q(pk__in=rows), Q(node__in=rows))


def nodes_of(pools: Sequence[str], only: Sequence[int] | None = None) -> list[fleet.Node]:
    """`nodes(serving(pools))`, or those of them that have these ids."""
    in_service = Q(state=Node.State.IN_SERVICE, pool__in=pools)
    if only is None:
        return _nodes(in_service, Q(node__pool__in=pools))
    return _nodes(in_service & Q(pk__in=only), Q(node__in=only))


def _nodes(which: Q, on_them: Q) -> list[fleet.Node]:
    """`on_them` filters rows that have a `node`. It may let those of further nodes through."""
    found, gpus = list(_NODES.filter(which)), gpus_by_node(on_them & Q(in_service=True))
    occupants = _occupants(on_them) if any(row[-3] for row in found) else {}
    projects = _device_projects() if any(row[-2] is False for row in found) else {}
    pool_labels: dict[str, dict[str, str]] = defaultdict(dict)
    for policy in Policy.objects.filter(enabled=True) if any(row[-1] for row in found) else ():
        pool_labels[policy.pool_id] |= policy.node_labels
    parsed_taints = cache(lambda text: tuple(map(Taint.parse, orjson.loads(text))))
    return [
        fleet.Node(
            pk, name, pool, site, gpus.get(pk, ()), cpus, _whole(memory_gib),
            orjson.loads(labels) | pool_labels[pool], parsed_taints(taints),
            bool(reservable), projects.get(pk), bool(shares_gpus), occupants.get(pk, ()), bool(cluster),
            only_part=pods and WHOLE // pods, gives_whole_gpus=not (sharing and (pods or 1) > 1),
        )
        for (
            pk, name, pool, site, cpus, memory_gib, reservable, shares_gpus, cluster, pods, sharing,
            labels, taints, *_,
        ) in found
    ]  # fmt: skip


def _occupants(where: Q) -> dict[int, tuple[fleet.Occupant, ...]]:
    found = defaultdict[int, tuple[fleet.Occupant, ...]](tuple)
    work = ExternalWorkload.objects.fresh().open_ended().unbooked().filter(where).order_by()
    for node, indices, user, seen_at in work.values_list("node", "gpu_indices", "user", "seen_at"):
        found[node] += (fleet.Occupant(devices_of(indices), user, (seen_at + MATTERS_FOR).timestamp()),)
    return found


def _device_projects() -> dict[int, frozenset[int]]:
    allowed: dict[int, set[int]] = defaultdict(set)
    for node, *projects in DeviceAccess.objects.filter(open_to_all=False).values_list(
        "node", "owner", "authorised"
    ):
        allowed[node].update(project for project in projects if project)
    return {node: frozenset(projects) for node, projects in allowed.items()}


# Their GPUs


# One row for all of a node's like GPUs.
_GPUS = (
    Gpu.objects.order_by()
    .values_list("node", "model", "vendor", "memory_gib")
    .annotate(devices=AsDevices("index"))
)
_CAPACITIES = (
    Node.objects.order_by()
    .values_list("id", "cpus", "memory_gib")
    .annotate(
        devices=AsDevices(Case(When(gpus__in_service=True, then="gpus__index"))), slices=Count("gpus__parts")
    )
)


def gpus_by_node(where: Q) -> dict[int, tuple[fleet.Gpu, ...]]:
    """Boards and MIG slices, in order of index."""
    found: dict[int, tuple[fleet.Gpu, ...]] = {}
    for node, model, vendor, memory_gib, devices in _GPUS.filter(where):
        like = _like_gpus(model, vendor, memory_gib, devices)
        found[node] = tuple(sorted(found[node] + like, key=lambda gpu: gpu.index)) if node in found else like
    return found


@lru_cache(maxsize=1024)
def _like_gpus(model: str, vendor: str, memory_gib: float | None, devices: Devices) -> tuple[fleet.Gpu, ...]:
    return tuple(fleet.Gpu.of(index, model, vendor, memory_gib) for index in indices_of(devices))


def capacities_of(ids: Iterable[int]) -> dict[int, Capacity]:
    found, slices = _CAPACITIES.filter(id__in=ids), defaultdict[int, dict[int, int]](dict)
    if divided := [pk for pk, *_, slice_count in found if slice_count]:
        rows = Gpu.objects.filter(node__in=divided, parts__isnull=False)
        for node, index, parts in rows.values_list("node", "index", "parts"):
            slices[node][index] = parts or WHOLE
    return {
        pk: Capacity(devices or NO_DEVICES, cpus, _whole(memory_gib), slices=slices[pk])
        for pk, cpus, memory_gib, devices, _ in found
    }


def _whole(memory_gib: float | None) -> int | None:
    return None if memory_gib is None else int(memory_gib)


# What is held

_HELD = (
    *("id", "kind", "reservation", "task", "maintenance", "node", "gpu_mask", InParts("gpus"), "cpus"),
    *("memory_gib", Seconds("start"), Seconds("end"), "parent", "task__preemptible", "task__grace_s"),
)
_ALLOCATIONS = Allocation.objects.values_list(*_HELD)


def allocations(rows: QuerySet[Allocation]) -> list[fleet.Allocation]:
    return _allocations(rows.values_list(*_HELD))


def allocations_during(where: Q, start: datetime, end: datetime | None = None) -> list[fleet.Allocation]:
    return _allocations(_ALLOCATIONS.filter(where & overlaps(start, end)))


def allocations_on(
    ids: Sequence[int], start: datetime, end: datetime | None = None
) -> list[fleet.Allocation]:
    return allocations_during(Q(node__in=ids), start, end)


def _allocations(found: Rows) -> list[fleet.Allocation]:
    return [
        fleet.Allocation(
            pk, _KINDS[kind], reservation or task or window, node, devices, cpus, gib,
            start, end, parent, bool(preemptible), grace or 0, parts // count(devices) if devices else WHOLE,
        )
        for (
            pk, kind, reservation, task, window, node, devices, parts, cpus,
            gib, start, end, parent, preemptible, grace,
        ) in found
    ]  # fmt: skip


def assignment(row: Allocation) -> Assignment:
    return Assignment(row.node_id, row.gpu_mask, row.cpus, row.memory_gib, row.share)


# Reservations


def request(reservation: Reservation, now: datetime | None = None) -> booking.Request:
    """With `now`, a start that has passed becomes now."""
    return booking.Request(
        id=reservation.pk or 0,
        start=max(reservation.start, now or reservation.start).timestamp(),
        end=reservation.end.timestamp(),
        nodes=reservation.node_count,
        gpus=reservation.gpus,
        cpus=reservation.cpus,
        memory_gib=reservation.memory_gib,
        gpu_model=reservation.given_model or reservation.gpu_model,
        gpu_memory_gib=least_gpu_memory_gib(reservation.gpu_memory_gib, reservation.given_memory_gib),
        named_nodes=tuple(reservation.named_nodes),
        tolerations=tolerations(reservation.tolerations),
        project=reservation.project_id,
        owner=reservation.owner_id,
    )


def requests(rows: QuerySet[Reservation]) -> dict[int, booking.Request]:
    """`request` for thousands of reservations, by id."""
    found = rows.order_by().values_list(
        *("id", Seconds("start"), Seconds("end"), "node_count", InParts("gpus"), "cpus", "memory_gib"),
        *("project", "owner", "given_model", "gpu_model", "gpu_memory_gib", "given_memory_gib"),
        *(Cast(column, TextField()) for column in ("named_nodes", "tolerations")),
    )

    @cache  # most reservations want the same kind of node
    def where(
        given: str, model: str, gib: int, given_gib: float, named: str, tolerated: str
    ) -> tuple[str, float, tuple[int, ...], tuple[Toleration, ...]]:
        least_gib, nodes = least_gpu_memory_gib(gib, given_gib), tuple(orjson.loads(named))
        return given or model, least_gib, nodes, tolerations(orjson.loads(tolerated))

    return {
        pk: booking.Request(
            pk, start, end, nodes, from_parts(parts), cpus, gib, *where(*kind), project, owner
        )
        for pk, start, end, nodes, parts, cpus, gib, project, owner, *kind in found
    }
