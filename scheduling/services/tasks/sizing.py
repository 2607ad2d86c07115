"""How much GPU each role of a new task comes to."""

from collections.abc import Sequence
from dataclasses import replace

from hardware.models import Node, Pool
from scheduling.core import gpu_models, sharing
from scheduling.engine.matching import Requirements
from scheduling.engine.parts import exact, is_part
from scheduling.models import Reservation
from scheduling.services.tasks.spec import TaskSpec


def sized(spec: TaskSpec, pools: Sequence[Pool], reservation: Reservation | None) -> TaskSpec:
    """With exact amounts. A slice counts as its part of the smallest GPU that would do."""
    is_shared = spec.gpu_slice_gib or any(is_part(role.gpus) for role in spec.roles)
    was_allowed = reservation and is_part(reservation.gpus)
    if is_shared and not was_allowed and (refused := sharing.refusal(pools, "roles")):
        raise refused
    part = spec.gpu_slice_gib and sharing.part_for(
        spec.gpu_slice_gib, _smallest_gib(spec, pools, reservation)
    )
    return replace(
        spec, roles=[replace(each, gpus=exact(each.gpus and (part or each.gpus))) for each in spec.roles]
    )


def _smallest_gib(spec: TaskSpec, pools: Sequence[Pool], reservation: Reservation | None) -> float | None:
    nodes = Node.objects.filter(pool__in=pools)
    model = gpu_models.full_name(spec.gpu_model.strip(), pools)
    if reservation:
        model = reservation.given_model or model
        nodes = (
            nodes.filter(pk__in=reservation.allocations.values("node")) if reservation.started_at else nodes
        )
    wanted = Requirements(
        (), model, spec.gpu_vendor.strip(), spec.gpu_memory_gib, gpu_slice_gib=spec.gpu_slice_gib
    )
    return next((gpu.memory_gib for gpu in sharing.kinds_of_gpu(nodes, wanted)), None)
