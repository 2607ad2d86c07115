"""Whether a node suits a booking or a task, whatever is running there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf, log2
from typing import NamedTuple, Self

from hardware.taints import Toleration, barring, untolerated
from scheduling.engine.fleet import Gpu, Node, all_devices, from_gpus
from scheduling.engine.parts import WHOLE, share_for
from scheduling.engine.resources import Devices, FreeResources, Parts


class Requirements(NamedTuple):
    """Which nodes and GPUs will do."""

    pools: tuple[str, ...]  # in order of preference; callers take the nodes to match from these
    gpu_model: str = ""
    gpu_vendor: str = ""
    gpu_memory_gib: float | None = None
    labels: tuple[tuple[str, str], ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    project: int | None = None
    several_gpus: bool = False  # in one replica
    # Nodes go by name here, since the inside of a reservation gives them other ids.
    node: str = ""  # the only one that will do
    without_account: frozenset[str] = frozenset()  # where the work's owner has no Unix account
    owner_is_active: bool = True  # only to explain why they have none
    gpu_slice_gib: float = 0  # each replica takes the part of one GPU that has this much memory
    mig_profile: str = ""  # slices go only to work that names their profile
    share: int = 0  # of each GPU that it takes, or 0 if that is no reason to pass over a node
    without_prompts: frozenset[str] = frozenset()  # for a shell: the nodes that could not open it

    @property
    def least_gpu_memory_gib(self) -> float:
        return max(self.gpu_memory_gib or 0, self.gpu_slice_gib)


def size_class(gpu: Gpu) -> int:
    """Rises by four as memory doubles. Sources that differ over one board's memory mostly agree on this."""
    return round(4 * log2(max(gpu.memory_gib or 0, 1)))


class GpuSet(NamedTuple):
    """Some of a node's GPUs, as `Candidate` has them. Like nodes share one."""

    devices: Devices
    partly_free: Parts = ()
    asks: Parts = ()
    size_class: int = 0

    @classmethod
    def of(cls, gpus: Sequence[Gpu], slice_gib: float = 0) -> Self:
        return cls(
            all_devices(gpu for gpu in gpus if gpu.parts == WHOLE),
            tuple((gpu.index, gpu.parts) for gpu in gpus if gpu.parts < WHOLE),
            tuple((g.index, share_for(slice_gib, g.memory_gib)) for g in gpus if slice_gib and g.memory_gib),
            min(map(size_class, gpus), default=0),
        )


@dataclass(slots=True)
class Candidate(FreeResources):
    """A node that suits, with what it could give if it were empty."""

    node: Node
    last_choice: bool  # as when it has a PreferNoSchedule taint that is not tolerated
    size_class: int  # of its smallest GPU that suits

    @classmethod
    def of(cls, node: Node, devices: Devices) -> Self:
        return cls.with_gpus(node, GpuSet(devices))

    @classmethod
    def with_gpus(cls, node: Node, gpus: GpuSet, tolerations: tuple[Toleration, ...] = ()) -> Self:
        cpus = inf if node.cpus is None else node.cpus
        memory_gib = inf if node.memory_gib is None else node.memory_gib
        last_choice = bool(node.taints and untolerated(node.taints, tolerations))
        devices, partly_free, asks, size = gpus
        return cls(devices, cpus, memory_gib, node, last_choice, size, partly_free=partly_free, asks=asks)


def suitable_gpus(gpus: Iterable[Gpu], wanted: Requirements) -> list[Gpu]:
    model, vendor = wanted.gpu_model.casefold(), wanted.gpu_vendor.casefold()
    return [
        gpu
        for gpu in gpus
        if gpu.mig_profile == wanted.mig_profile
        and model in ("", gpu.model.casefold())
        and vendor in ("", gpu.vendor.casefold())
        and wanted.least_gpu_memory_gib <= (gpu.memory_gib or 0)
    ]


def is_open_to_project(node: Node, wanted: Requirements) -> bool:
    return node.projects is None or wanted.project in node.projects


def has_labels(node: Node, wanted: Requirements) -> bool:
    return not wanted.labels or all(node.labels.get(key) == value for key, value in wanted.labels)


def gives_enough_gpus(node: Node, wanted: Requirements) -> bool:
    return not (wanted.several_gpus and node.shares_gpus)


def gives_share(node: Node, wanted: Requirements) -> bool:
    if node.only_part is None or not wanted.share or wanted.mig_profile:
        return True
    return node.gives_whole_gpus if wanted.share == WHOLE else wanted.share == node.only_part


def admits(node: Node, wanted: Requirements) -> bool:
    return (
        is_open_to_project(node, wanted)
        and wanted.node in ("", node.name)
        and node.name not in wanted.without_account
        and node.name not in wanted.without_prompts
        and has_labels(node, wanted)
        and gives_enough_gpus(node, wanted)
        and gives_share(node, wanted)
        and not (node.taints and barring(node.taints, wanted.tolerations))
    )


def candidates(nodes: Iterable[Node], wanted: Requirements) -> Iterator[Candidate]:
    """The nodes that admit the work, each with its GPUs that suit, which may be none."""
    slice_gib = wanted.gpu_slice_gib
    for node, suitable in from_gpus(nodes, lambda gpus: GpuSet.of(suitable_gpus(gpus, wanted), slice_gib)):
        if admits(node, wanted):
            yield Candidate.with_gpus(node, suitable, wanted.tolerations)


def candidates_by_model(nodes: Iterable[Node], wanted: Requirements) -> dict[str, list[Candidate]]:
    """`candidates` for work whose GPUs must all be of one model, for each model that suits."""

    def by_model(gpus: Iterable[Gpu]) -> list[tuple[str, GpuSet]]:
        gpus = suitable_gpus(gpus, wanted)
        models = {gpu.model for gpu in gpus}
        return [(model, GpuSet.of([gpu for gpu in gpus if gpu.model == model])) for model in models]

    found = defaultdict(list)
    for node, models in from_gpus(nodes, by_model):
        for model, suitable in models if admits(node, wanted) else ():
            found[model].append(candidate := Candidate.with_gpus(node, suitable, wanted.tolerations))
            # Whole GPUs that are booked on such a node could run only tasks that ask for parts.
            candidate.last_choice |= not (node.gives_whole_gpus or wanted.share)
    return dict(sorted(found.items()))
