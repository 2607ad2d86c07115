"""Choosing the number of nodes for a request that leaves it open."""

from collections import Counter
from dataclasses import replace
from math import ceil

from hardware import mig
from hardware.models import Node
from scheduling.core import access, gpu_models, snapshots
from scheduling.engine import booking
from scheduling.engine.matching import Candidate
from scheduling.engine.resources import count
from scheduling.models import Project, Reservation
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
    choices = _candidates(spec)
    counts = [fewest for candidates in choices if (fewest := booking.fewest_nodes(spec.gpus, candidates))]
    # If no number will do, taking them all makes the refusal name the most that the pool can give.
    return replace(
        spec, node_count=min(counts, default=min(max(map(len, choices), default=1), ceil(spec.gpus)))
    )


def on_largest_nodes(spec: ReservationSpec) -> ReservationSpec | None:
    """Naming the fewest nodes of one model that have the GPUs wanted, for where no even spread would fit."""
    for candidates in _candidates(spec):
        named, gpus = [], 0
        for each in sorted(candidates, key=lambda each: -count(each.devices)):
            named.append(each.node.id)
            if (gpus := gpus + count(each.devices)) >= spec.gpus:
                return replace(spec, named_nodes=named, node_count=len(named))
    return None


def _candidates(spec: ReservationSpec) -> list[list[Candidate]]:
    """The nodes that suit, for each GPU model."""
    pool = access.find_pool(spec.pool)
    terms = {
        field: getattr(spec, field) for field in ("start", "end", "gpus", "gpu_memory_gib", "tolerations")
    }
    model, project = gpu_models.full_name(spec.gpu_model, [pool]), Project.named(spec.project)
    shape = Reservation(gpu_model=model, project=project, **terms)
    return list(PoolCalendar(pool.pk).empty.candidates(snapshots.request(shape)).values())
