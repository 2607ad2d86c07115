"""Reading outside work. It is not in the ledger, yet its GPUs are not free."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db.models import Max, Min, Q

from hardware.models import Gpu, Node
from scheduling.core import snapshots
from scheduling.core.bulk import Seconds
from scheduling.engine import attribution, fleet
from scheduling.engine.fleet import Kind
from scheduling.engine.resources import NO_DEVICES, Assignment, devices_of, indices_of
from scheduling.models import Allocation, ExternalWorkload
from scheduling.models.external import MATTERS_FOR, ExternalWorkloads
from scheduling.models.gpus import ITS_PART


def attribute(rows: Sequence[ExternalWorkload], now: datetime) -> list[attribution.Attribution | None]:
    """One result for each row, against the ledger as it is now."""
    if not rows:
        return []
    held = Allocation.objects.overlapping(now, now + MATTERS_FOR)
    waiting = {row.reservation_id for row in rows if row.node_id is None}
    nodes = {row.node_id for row in rows if row.node_id}
    nodes |= set(held.filter(reservation__in=waiting).values_list("node", flat=True))
    capacities = snapshots.capacities_of(nodes)
    fitted = {pk: indices_of(each.devices) for pk, each in capacities.items()}
    allocations = snapshots.allocations(held.filter(node__in=nodes))
    divided = snapshots.gpus_by_node(Q(node__in=[pk for pk, each in capacities.items() if each.slices]))
    profiles = {pk: {gpu.index: gpu.mig_profile for gpu in gpus} for pk, gpus in divided.items()}
    return attribution.attribute(
        [row.as_work() for row in rows], fitted, allocations, now.timestamp(), profiles
    )


def blocking() -> ExternalWorkloads:
    """What nothing may be launched beside. Work in a booked part of a GPU leaves the rest to others."""
    return ExternalWorkload.objects.fresh().exclude(
        verdict=ExternalWorkload.Verdict.USE, reservation__gpus__lt=1
    )


def blocked(now: datetime) -> list[Assignment]:
    """What the queue may not launch on. Booked work's CPUs and memory are its reservation's already."""
    rows = list(blocking().open_ended().order_by("pk"))
    return [
        Assignment(
            found.node,
            devices_of(found.gpu_indices),
            *(() if found.is_booked else (row.cpus, row.memory_gib)),
        )
        for row, found in zip(rows, attribute(rows, now), strict=True)
        if found
    ]


def closures(nodes: Q, now: datetime) -> list[fleet.Allocation]:
    """What their own scheduler has promised these nodes to, as maintenance: it reserves only empty ones.

    An id is the negative of a workload's.
    """
    work = ExternalWorkload.objects.scheduled().unbooked().filter(nodes).order_by()
    begun = work.filter(start__lte=now).values_list("node").annotate(Min("pk"), Min("start"), Max("end"))
    return [
        fleet.Allocation(
            -pk, Kind.MAINTENANCE, -pk, node, NO_DEVICES, 0, 0, start.timestamp(), end.timestamp()
        )
        for node, pk, start, end in (
            *begun,
            *work.filter(start__gt=now).values_list("node", "pk", "start", "end"),
        )
    ]


def scheduled(nodes: Q) -> list[fleet.Allocation]:
    """The same work as the queue sees it, to which a job takes only its GPUs."""
    work = ExternalWorkload.objects.scheduled().unbooked().filter(nodes).filter(Q(gpus__gt=0) | Q(login=None))
    rows = work.order_by().values_list("pk", "login", "node", "gpu_indices", Seconds("start"), Seconds("end"))
    return [
        fleet.Allocation(
            -pk, Kind.TASK if login else Kind.MAINTENANCE, -pk, node, devices_of(indices), 0, 0, *period
        )
        for pk, login, node, indices, *period in rows
    ]


def occupied_gpus(now: datetime) -> dict[int, float]:
    """By node, the GPUs that would be free now but for outside work."""
    work = ExternalWorkload.objects.fresh().unbooked().filter(node__state=Node.State.IN_SERVICE)
    if not (occupied := work.devices()):
        return {}
    held = Allocation.objects.top_level().at(now).filter(node__in=work.values("node"))
    for node, devices in held.values_list("node", "gpu_mask"):
        occupied -= {(node, index) for index in indices_of(devices)}
    gpus = Gpu.objects.filter(node__in=work.values("node"), in_service=True)
    by_node = defaultdict[int, float](int)
    for node, index, part in gpus.values_list("node", "index", ITS_PART):
        if (node, index) in occupied:
            by_node[node] += part
    return by_node
