"""What a reservation asks for, and how that is spread over nodes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, inf

from hardware import mig
from hardware.taints import Toleration
from scheduling.engine import matching
from scheduling.engine.fleet import Node
from scheduling.engine.matching import Candidate, Requirements
from scheduling.engine.parts import is_part, to_parts
from scheduling.engine.resources import Resources, count


@dataclass(slots=True, unsafe_hash=True)  # not frozen, for the speed of making thousands
class Request:
    """Totals, spread as evenly as possible over exactly `nodes` nodes, with GPUs of one model.

    Only a request that names each of its nodes may take more of a large node than of a small one.
    """

    id: int
    start: float
    end: float
    nodes: int
    gpus: float  # whole ones, or part of one
    cpus: int = 0
    memory_gib: int = 0
    gpu_model: str = ""  # empty is any one model
    gpu_memory_gib: float = 0  # the least that each GPU must have
    named_nodes: tuple[int, ...] = ()  # the ids of the only nodes that will do
    tolerations: tuple[Toleration, ...] = ()
    project: int | None = None
    owner: int | None = None

    @property
    def totals(self) -> Resources:
        return Resources(self.gpus, self.cpus, self.memory_gib)

    @property
    def _whole_totals(self) -> tuple[int, int, int]:
        return ceil(self.gpus), self.cpus, self.memory_gib

    @property
    def requirements(self) -> Requirements:
        return Requirements(
            pools=(),
            gpu_model=self.gpu_model,
            gpu_memory_gib=self.gpu_memory_gib,
            tolerations=self.tolerations,
            project=self.project,
            mig_profile=mig.profile_of(self.gpu_model),
            share=to_parts(self.gpus) if is_part(self.gpus) else 0,
        )

    @property
    def is_for_devices(self) -> bool:
        """A request that names no amounts takes whole nodes, from among those without GPUs."""
        return not (self.gpus or self.cpus or self.memory_gib)

    @property
    def names_each_node(self) -> bool:
        return len(self.named_nodes) == self.nodes

    def allows(self, node: Node) -> bool:
        return not self.named_nodes or node.id in self.named_nodes

    def need(self, i: int) -> Resources:
        """Resources for the i-th node. Any remainder goes to the first nodes, so needs never grow with i."""
        gpus, cpus, memory_gib = [each // self.nodes + (i < each % self.nodes) for each in self._whole_totals]
        return Resources(min(gpus, self.gpus), cpus, memory_gib)

    def tiers(self) -> list[tuple[Resources, int]]:
        """Each distinct need, with how many nodes must be able to meet it. Cheap for any number of nodes."""
        counts = {total % self.nodes or self.nodes for total in self._whole_totals}
        return [(self.need(nodes - 1), nodes) for nodes in sorted({*counts, self.nodes})]


def candidates_by_model(
    request: Request, nodes: Iterable[Node], wanted: Requirements
) -> dict[str, list[Candidate]]:
    """Where the request may go, for each GPU model that would do. Without GPUs, the model is ""."""
    nodes = filter(request.allows, nodes) if request.named_nodes else nodes
    nodes = [node for node in nodes if node.reservable]
    if request.gpus:
        models = matching.candidates_by_model(nodes, wanted)
        return {model: _of_one_size(request, candidates) for model, candidates in models.items()}
    nodes = [node for node in nodes if not (node.gpus and (request.is_for_devices or node.is_delegated))]
    found = list(matching.candidates(nodes, wanted))
    return {"": found} if found else {}


def _of_one_size(request: Request, candidates: list[Candidate]) -> list[Candidate]:
    """Where only whole nodes are reserved, a larger node than the least that will do would be had unpaid."""
    if not candidates[0].node.is_delegated or request.names_each_node:
        return candidates
    sizes = (count(each.devices) for each in candidates if each.covers(request.need(0)))
    least = min(sizes, default=inf)
    return [each for each in candidates if count(each.devices) <= least]


def spreads_evenly(request: Request, candidates: Sequence[Candidate]) -> bool:
    return all(sum(each.covers(need) for each in candidates) >= nodes for need, nodes in request.tiers())


def uneven_needs(request: Request, candidates: Sequence[Candidate]) -> list[Resources]:
    """A need for each candidate, if the request names all its nodes and only an uneven spread fits them."""
    if not request.names_each_node or spreads_evenly(request, candidates):
        return []
    return needs_within(request, [size_of(each, request) for each in candidates])


def size_of(candidate: Candidate, request: Request) -> Resources:
    """What the node can give. Unknown CPUs or memory count as all that the request asks for."""
    cpus, memory_gib = candidate.node.cpus, candidate.node.memory_gib
    return Resources(
        count(candidate.devices),
        request.cpus if cpus is None else cpus,
        request.memory_gib if memory_gib is None else memory_gib,
    )


def needs_within(request: Request, sizes: Sequence[Resources]) -> list[Resources]:
    """The totals over nodes of these sizes, as evenly as the sizes allow. Empty if they do not fit."""
    if len(sizes) != request.nodes:
        return []
    columns = [list(column) for column in zip(*sizes, strict=True)]
    for left, amounts in zip(request.totals, columns, strict=True):
        for done, index in enumerate(sorted(range(len(sizes)), key=amounts.__getitem__)):
            amounts[index] = min(amounts[index], left // (len(sizes) - done))
            left -= amounts[index]
        if left:
            return []
    return [Resources(*amounts) for amounts in zip(*columns, strict=True)]


def most_spread(sizes: list[int], nodes: int) -> int:
    """The largest total that can be spread evenly over `nodes` of these sizes."""
    largest = sorted(sizes, reverse=True)[:nodes]
    return sum(min(size, largest[-1] + 1) for size in largest)
