"""Choosing the number of nodes for a request that leaves it open."""

from collections import Counter
from dataclasses import replace
from math import ceil

from hardware import mig
from hardware.models import Node
from scheduling.core import access, gpu_models, snapshots
from scheduling.engine import booking
from scheduling.models import Reservation
from scheduling.services.reservations import create
from scheduling.services.reservations.calendars import PoolCalendar
from scheduling.services.reservations.create import ReservationSpec


def all_gpus_of(node: Node) -> int:
    """The most that one reservation can have there, since its GPUs are of one model."""
    models = Counter(node.gpus.filter(in_service=True).values_list("model", flat=True))
    return max((1 if mig.profile_of(model) else count for model, count in models.items()), default=0)


def on_fewest_nodes(spec: ReservationSpec) -> ReservationSpec:
    """All the nodes that it names, or else as few as could hold its GPUs."""
    create.check_fields(spec)
    if (named := len(set(spec.named_nodes))) and not (spec.gpu_slice_gib or spec.mig_profile):
        return replace(spec, node_count=min(named, ceil(spec.gpus) or named))
    if spec.gpus <= 1:
        return replace(spec, node_count=1)
    pool = access.find_pool(spec.pool)
    terms = {
        field: getattr(spec, field) for field in ("start", "end", "gpus", "gpu_memory_gib", "tolerations")
    }
    shape = Reservation(gpu_model=gpu_models.full_name(spec.gpu_model, [pool]), **terms)
    choices = PoolCalendar(pool.pk).empty.candidates(snapshots.request(shape)).values()
    counts = [count for candidates in choices if (count := booking.fewest_nodes(spec.gpus, candidates))]
    # If no number will do, taking them all makes the refusal name the most that the pool can give.
    return replace(
        spec, node_count=min(counts, default=min(max(map(len, choices), default=1), ceil(spec.gpus)))
    )


def on_largest_nodes(spec: ReservationSpec) -> ReservationSpec | None:
    """Naming the fewest nodes of one model that have the GPUs wanted, for where no even spread would fit."""
    named: dict[str, dict[int, int]] = {}  # by model, each node's number of GPUs
    nodes = snapshots.nodes_of([access.find_pool(spec.pool).pk])
    for node in sorted(nodes, key=lambda node: -len(node.gpus)):
        if node.reservable and len(models := {gpu.model for gpu in node.gpus}) == 1:
            chosen = named.setdefault(models.pop(), {})
            chosen[node.id] = len(node.gpus)
            if sum(chosen.values()) >= spec.gpus:
                return replace(spec, named_nodes=list(chosen), node_count=len(chosen))
    return None
