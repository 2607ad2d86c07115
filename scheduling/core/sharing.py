"""Which amounts of GPU may be asked for, and where."""

from collections.abc import Iterable

from django.db.models import QuerySet

from hardware.models import Gpu, Node, Pool
from scheduling.engine import fleet
from scheduling.engine.matching import Requirements, suitable_gpus
from scheduling.engine.parts import LEAST_GPUS, WHOLE, from_parts, share_for
from scheduling.errors import Invalid

ONE_GPU = "A slice is part of one GPU, so it cannot go with several."


def amount_problem(gpus: float) -> str:
    if gpus % 1 and not LEAST_GPUS <= gpus < 1:
        return f"Ask for whole GPUs, or for a part of one from {LEAST_GPUS} up, such as 0.25."
    return ""


def refusal(pools: Iterable[Pool], field: str) -> Invalid | None:
    """Why part of a GPU cannot be had in all of these pools."""
    if pool := next((each for each in pools if not each.gpu_sharing), None):
        return Invalid.at(
            field, f"{pool} gives out only whole GPUs. Ask for one, or ask an admin to allow parts."
        )
    return None


def kinds_of_gpu(nodes: QuerySet[Node], wanted: Requirements) -> list[fleet.Gpu]:
    """One of each kind on these nodes that would do, the smallest first."""
    rows = Gpu.objects.filter(node__in=nodes.exclude(state=Node.State.RETIRED)).order_by(
        "memory_gib", "model"
    )
    kinds = rows.values_list("model", "vendor", "memory_gib").distinct()
    return suitable_gpus((fleet.Gpu(0, *kind) for kind in kinds), wanted)


def part_for(slice_gib: float, memory_gib: float | None) -> float:
    """The part of such a GPU that a slice takes, or all of one that is not known to be larger."""
    return from_parts(min(share_for(slice_gib, memory_gib or slice_gib), WHOLE))
