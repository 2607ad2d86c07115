"""How much GPU each role of a new task comes to."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import ceil

from django.db.models import QuerySet

from hardware import mig
from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.core import gpu_models, sharing
from scheduling.engine.matching import Requirements
from scheduling.engine.parts import exact, from_parts, is_part
from scheduling.errors import Invalid
from scheduling.models import Reservation
from scheduling.services.tasks.spec import TaskSpec


def sized(
    spec: TaskSpec,
    pools: Sequence[Pool],
    reservation: Reservation | None,
    is_allowed: Callable[[float], bool],
) -> TaskSpec:
    """With exact amounts. `is_allowed` says whether the task's limits could ever let it have so many GPUs."""
    has_gpus = any(role.gpus for role in spec.roles)
    reserved = reservation.mig_profile if reservation and has_gpus else ""
    if profile := spec.mig_profile.strip() or mig.profile_in(spec.gpu_model) or reserved:
        return _as_mig_slices(spec, profile, pools, reservation)
    is_shared = spec.gpu_slice_gib or any(is_part(role.gpus) for role in spec.roles)
    was_allowed = reservation and is_part(reservation.gpus)
    if is_shared and not was_allowed and (refused := sharing.refusal(pools, "roles")):
        raise refused
    if spec.gpu_slice_gib:
        choices = _parts_of_each_kind(spec, pools, reservation)
        return next((each for each in choices if is_allowed(each.total_gpus)), choices[-1])
    spec = _with_gpus(spec, 0)
    return _as_time_slices(spec, pools, reservation) if is_shared else spec


def _parts_of_each_kind(
    spec: TaskSpec, pools: Sequence[Pool], reservation: Reservation | None
) -> list[TaskSpec]:
    """The slice on each size of GPU, the smallest first. The queue may also give it a larger GPU."""

    def on(memory_gib: float) -> TaskSpec:
        part = sharing.part_for(spec.gpu_slice_gib, memory_gib)
        least_gib = int(memory_gib) or ceil(spec.gpu_slice_gib)
        if not is_part(part):
            large_enough = _nodes(pools, reservation).filter(gpus__memory_gib__gte=least_gib)
            sharing.require_whole_gpus(large_enough, "roles")
        return _as_time_slices(_with_gpus(spec, part), pools, reservation, least_gib)

    found, sizes = [], _sizes_gib(spec, pools, reservation) or [0]
    for memory_gib in sizes:
        with suppress(Invalid):  # a cluster cannot give that much of this size
            found.append(on(memory_gib))
    return found or [on(sizes[-1])]


def _with_gpus(spec: TaskSpec, part: float) -> TaskSpec:
    """`part`, if there is one, takes the place of the GPUs of each role that has any."""
    return replace(
        spec, roles=[replace(each, gpus=exact(each.gpus and (part or each.gpus))) for each in spec.roles]
    )


def _as_mig_slices(
    spec: TaskSpec, profile: str, pools: Sequence[Pool], reservation: Reservation | None
) -> TaskSpec:
    if spec.gpu_slice_gib:
        raise Invalid.at("mig_profile", sharing.ONE_KIND)
    if not 0 < (most := max(role.gpus for role in spec.roles)) <= 1:
        problem = Phrase("A replica can use one MIG slice. For more, ask for more replicas.")
        raise Invalid.at(
            "mig_profile", problem if most else Phrase("A task without GPUs can have no slice of one.")
        )
    words = spec.gpu_model.strip()
    kinds = sharing.kinds_of_slice(_nodes(pools, reservation), profile, words)
    models = sorted({gpu.model for gpu in kinds})
    if len({gpu.model if words else gpu.parts for gpu in kinds}) > 1:
        raise Invalid.at("gpu_model", Phrase("That could mean {models:or}. Say which model.", models=models))
    spec = replace(spec, mig_profile=kinds[0].mig_profile, gpu_model=words and models[0])
    return _with_gpus(spec, from_parts(kinds[0].parts))


def _as_time_slices(
    spec: TaskSpec, pools: Sequence[Pool], reservation: Reservation | None, least_gib: int = 0
) -> TaskSpec:
    """In a cluster, a part is rounded up to one share of a time-sliced GPU that has `least_gib`.

    A slice that fills its GPU becomes a whole one, or the queue would give it any part of a larger GPU.
    """
    if sharing.time_slices(nodes := _nodes(pools, reservation)) is None:
        return spec
    amounts = {role.gpus for role in spec.roles if role.gpus}
    model = gpu_models.full_name(spec.gpu_model.strip(), pools)
    share = sharing.time_slice(min(amounts), nodes, model, "roles") or 1
    if max(amounts) > share:
        raise Invalid.at(
            "roles", Phrase("In a cluster, all the roles with GPUs must ask for the same part of one.")
        )
    return _with_gpus(
        replace(spec, gpu_slice_gib=0, gpu_memory_gib=max(spec.gpu_memory_gib, least_gib)), share
    )


def _nodes(pools: Sequence[Pool], reservation: Reservation | None) -> QuerySet[Node]:
    nodes = Node.objects.filter(pool__in=pools)
    if reservation and reservation.started_at:
        return nodes.filter(pk__in=reservation.allocations.values("node"))
    return nodes


def _sizes_gib(spec: TaskSpec, pools: Sequence[Pool], reservation: Reservation | None) -> list[float]:
    nodes, model = _nodes(pools, reservation), gpu_models.full_name(spec.gpu_model.strip(), pools)
    least_gib = spec.gpu_memory_gib
    if reservation:
        model = reservation.given_model or model
        least_gib = max(least_gib, reservation.gpu_memory_gib or 0)
    wanted = Requirements((), model, spec.gpu_vendor.strip(), least_gib, gpu_slice_gib=spec.gpu_slice_gib)
    return sorted({gpu.memory_gib or 0 for gpu in sharing.kinds_of_gpu(nodes, wanted)})
