"""A slice of a GPU's memory is booked as a part of a particular model."""

from dataclasses import replace

from hardware.models import Pool
from scheduling.core import sharing, snapshots
from scheduling.engine import booking
from scheduling.errors import Invalid
from scheduling.services.reservations.calendars import PoolCalendar


def as_part(request: booking.Request, slice_gib: float, pool: Pool) -> booking.Request:
    """Of the smallest GPU that has room for the slice, or else of the smallest that is large enough."""
    if not (choices := parts_of_each_kind(request, slice_gib, pool)):
        problem = f"No GPU that it may use in {pool} is known to have {slice_gib:g} GiB."
        raise Invalid.at("gpu_slice_gib", problem)
    calendar = PoolCalendar(pool.pk).as_is(request.start, request.end)
    return next((each for each in choices if booking.fit_as_is(each, calendar)), choices[0])


def parts_of_each_kind(request: booking.Request, slice_gib: float, pool: Pool) -> list[booking.Request]:
    nodes = snapshots.serving([pool.pk]).filter(reservable=True)
    nodes = nodes.filter(pk__in=request.named_nodes) if request.named_nodes else nodes
    return [
        replace(
            request,
            gpus=sharing.part_for(slice_gib, gpu.memory_gib),
            gpu_model=gpu.model,
            gpu_memory_gib=int(gpu.memory_gib or 0),
        )
        for gpu in sharing.kinds_of_gpu(nodes, request.requirements._replace(gpu_slice_gib=slice_gib))
    ]
