"""Which amounts of GPU may be asked for, and where."""

from collections.abc import Iterable

from django.db.models import QuerySet

from hardware import mig
from hardware.models import Gpu, Node, Pool
from hardware.phrases import Phrase, sentences
from scheduling.core.gpu_models import has_words
from scheduling.engine import fleet
from scheduling.engine.matching import Requirements, suitable_gpus
from scheduling.engine.parts import LEAST_GPUS, WHOLE, from_parts, is_part, share_for, to_parts
from scheduling.errors import Invalid
from scheduling.models import ClusterNode

ONE_GPU = Phrase("A slice is part of one GPU, so it cannot go with several.")
ONE_KIND = Phrase("Ask for a MIG slice or for a slice of a GPU's memory, not both.")
NOT_TIME_SLICED = Phrase("The cluster does not time-slice those GPUs, so it gives only whole ones.")


def amount_problem(gpus: float) -> str:
    if gpus % 1 and not LEAST_GPUS <= gpus < 1:
        return Phrase(
            "Ask for whole GPUs, or for a part of one from {least} up, such as 0.25.", least=LEAST_GPUS
        )
    return ""


def refusal(pools: Iterable[Pool], field: str) -> Invalid | None:
    """Why part of a GPU cannot be had in all of these pools."""
    if pool := next((each for each in pools if not each.gpu_sharing), None):
        return Invalid.at(
            field,
            Phrase(
                "{pool} gives out only whole GPUs. Ask for one, or ask an admin to allow parts.", pool=pool
            ),
        )
    return None


def kinds_of_gpu(nodes: QuerySet[Node], wanted: Requirements) -> list[fleet.Gpu]:
    """One of each kind on these nodes that would do, the smallest first."""
    rows = Gpu.objects.filter(node__in=nodes.exclude(state=Node.State.RETIRED)).order_by(
        "memory_gib", "model"
    )
    kinds = rows.values_list("model", "vendor", "memory_gib").distinct()
    return suitable_gpus((fleet.Gpu.of(0, *kind) for kind in kinds), wanted)


def part_for(slice_gib: float, memory_gib: float | None) -> float:
    """The part of such a GPU that a slice takes, or all of one that is not known to be larger."""
    return from_parts(min(share_for(slice_gib, memory_gib or slice_gib), WHOLE))


def mig_profiles(pools: Iterable[Pool | str]) -> list[str]:
    """Those of the slices in these pools."""
    return _profiles(Node.objects.filter(pool__in=pools))


def _profiles(nodes: QuerySet[Node]) -> list[str]:
    slices = Gpu.objects.filter(node__in=nodes.exclude(state=Node.State.RETIRED)).exclude(board=None)
    return sorted(set(map(mig.profile_of, slices.order_by().values_list("model", flat=True).distinct())))


def kinds_of_slice(nodes: QuerySet[Node], profile: str, words: str) -> list[fleet.Gpu]:
    """One of each kind of MIG slice with this profile and these words in its model. There is at least one."""
    kinds = kinds_of_gpu(nodes, Requirements((), mig_profile=profile.strip().lower()))
    if suitable := [gpu for gpu in kinds if has_words(gpu.model, words)]:
        return suitable
    if kinds:
        models = sorted({mig.board_model(gpu.model) for gpu in kinds})
        raise Invalid.at(
            "gpu_model",
            Phrase(
                "The slices of {profile} here are of {models:and}, not of {words}.",
                profile=profile,
                models=models,
                words=words,
            ),
        )
    others = (
        Phrase("There are slices of {known}.", known=known)
        if (known := _profiles(nodes))
        else Phrase("No GPU is divided.")
    )
    raise Invalid.at(
        "mig_profile", sentences(Phrase("There is no MIG slice of {profile} here.", profile=profile), others)
    )


def time_slices(nodes: QuerySet[Node], model: str = "") -> set[float] | None:
    """The parts of a GPU that a cluster's time-slicing gives on these nodes. None if there is no cluster."""
    rows = ClusterNode.objects.filter(node__in=nodes.exclude(state=Node.State.RETIRED))
    if not rows.exists():
        return None
    rows = rows.filter(node__gpus__model__iexact=model) if model else rows
    pods_per_gpu = rows.filter(pods_per_gpu__gt=1).values_list("pods_per_gpu", flat=True)
    return {from_parts(WHOLE // pods) for pods in pods_per_gpu}


def time_slice(gpus: float, nodes: QuerySet[Node], model: str, field: str) -> float | None:
    """The smallest of the `time_slices` that covers a part. None if there is no cluster."""
    if not is_part(gpus) or (shares := time_slices(nodes, model)) is None:
        return None
    if enough := [share for share in shares if to_parts(share) >= to_parts(gpus)]:
        return min(enough)
    raise _too_large(shares, field)


def require_whole_gpus(nodes: QuerySet[Node], field: str) -> None:
    """For a slice that fills its GPU. In a pool that allows parts, time-sliced nodes give only those."""
    others = nodes.exclude(state=Node.State.RETIRED).exclude(in_cluster__pods_per_gpu__gt=1)
    if (shares := time_slices(nodes)) and not others.exists():
        raise _too_large(shares, field)


def _too_large(shares: set[float], field: str) -> Invalid:
    if not shares:
        return Invalid.at(field, NOT_TIME_SLICED)
    return Invalid.at(
        field, Phrase("The cluster's time-slicing gives at most {most} of a GPU.", most=max(shares))
    )
