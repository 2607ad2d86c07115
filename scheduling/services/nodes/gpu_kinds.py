"""A node's GPUs as people describe them: so many of this model, and so many of that."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice, zip_longest

from hardware.importers.description import MAX_GPUS
from hardware.models import Gpu
from hardware.phrases import Phrase
from scheduling.errors import Invalid
from scheduling.services.nodes.changes import GpuSpec


@dataclass(frozen=True)
class GpuKind:
    count: int
    model: str
    vendor: str = ""
    memory_gib: float | None = None


def kinds_of(gpus: Iterable[Gpu]) -> list[GpuKind]:
    return [GpuKind(len(indices), *alike) for alike, indices in _indices(gpus).items()]


def regrouped(gpus: Iterable[Gpu], wanted: Sequence[GpuKind]) -> list[GpuSpec]:
    """`wanted` is an edited `kinds_of(gpus)`. GPUs that stay keep their indices, and so their bookings."""
    if not 0 <= sum(kind.count for kind in wanted) <= MAX_GPUS:
        raise Invalid.at("gpus", Phrase("A node has between 0 and {limit} GPUs.", limit=MAX_GPUS))
    before = list(_indices(gpus).values())[: len(wanted)]
    kept = [(kind, (old or [])[: kind.count]) for kind, old in zip_longest(wanted, before)]
    taken = {index for _, indices in kept for index in indices}
    unused = (index for index in count() if index not in taken)
    return [
        GpuSpec(index=index, vendor=kind.vendor, model=kind.model, memory_gib=kind.memory_gib, uuid="")
        for kind, indices in kept
        for index in [*indices, *islice(unused, kind.count - len(indices))]
    ]


def _indices(gpus: Iterable[Gpu]) -> dict[tuple[str, str, float | None], list[int]]:
    found = defaultdict(list)
    for gpu in gpus:
        found[gpu.model, gpu.vendor, gpu.memory_gib].append(gpu.index)
    return found
