"""A slice of a GPU's memory, or a MIG slice, is booked as a part of a particular model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from django.db.models import QuerySet

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.core import sharing, snapshots
from scheduling.engine import booking, fleet
from scheduling.engine.parts import from_parts, is_part
from scheduling.errors import Invalid
from scheduling.services.reservations.calendars import PoolCalendar


def as_part(
    request: booking.Request, slice_gib: float, pool: Pool, is_affordable: Callable[[float], bool]
) -> booking.Request:
    """The slice as a part of the smallest GPU that has room, or else of the smallest that is large enough.

    On a larger GPU the slice is a smaller part, so that may be the only choice within a quota or a budget.
    """
    if not (choices := parts_of_each_kind(request, slice_gib, pool)):
        problem = Phrase(
            "No GPU that it may use in {pool} is known to have {gib:g} GiB.", pool=pool, gib=slice_gib
        )
        raise Invalid.at("gpu_slice_gib", problem)
    return first_with_room([each for each in choices if is_affordable(each.gpus)] or choices, pool)


def first_with_room(choices: list[booking.Request], pool: Pool) -> booking.Request:
    request = choices[0]
    calendar = PoolCalendar(pool.pk).as_is(request.start, request.end)
    return next((each for each in choices if booking.fit_as_is(each, calendar)), choices[0])


def parts_of_each_kind(request: booking.Request, slice_gib: float, pool: Pool) -> list[booking.Request]:
    """Empty if no GPU is large enough. If a cluster can give the slice on none that is, it is refused."""
    nodes = nodes_for(pool, request.named_nodes)

    def on(gpu: fleet.Gpu) -> booking.Request:
        part = sharing.part_for(slice_gib, gpu.memory_gib)
        if pool.gpu_sharing and not is_part(part):
            sharing.require_whole_gpus(nodes.filter(gpus__model=gpu.model), "gpu_slice_gib")
        part = sharing.time_slice(part, nodes, gpu.model, "gpu_slice_gib") or part
        return replace(request, gpus=part, gpu_model=gpu.model, gpu_memory_gib=int(gpu.memory_gib or 0))

    found, kinds = [], sharing.kinds_of_gpu(nodes, request.requirements._replace(gpu_slice_gib=slice_gib))
    for gpu in kinds:
        with suppress(Invalid):  # a cluster cannot give that much of this kind
            found.append(on(gpu))
    return found or [on(gpu) for gpu in kinds[-1:]]


def mig_slices(request: booking.Request, profile: str, words: str, pool: Pool) -> list[booking.Request]:
    """The request for one slice, of each model that has the profile and the words."""
    kinds = sharing.kinds_of_slice(nodes_for(pool, request.named_nodes), profile, words)
    parts = {gpu.model: from_parts(gpu.parts) for gpu in kinds}
    return [replace(request, gpus=part, gpu_model=model) for model, part in parts.items()]


def nodes_for(pool: Pool, named: Sequence[int]) -> QuerySet[Node]:
    nodes = snapshots.serving([pool.pk]).filter(reservable=True)
    return nodes.filter(pk__in=named) if named else nodes
