"""The nodes that take tasks, and the sets of them on which one task's replicas could run together."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import inf

import numpy as np
from numpy.typing import NDArray

from scheduling.engine import matching
from scheduling.engine.fleet import Gpu, Node, all_devices, from_gpus
from scheduling.engine.matching import Candidate, GpuSet, Requirements, size_class
from scheduling.engine.parts import from_parts
from scheduling.engine.queue.decisions import Wait
from scheduling.engine.queue.snapshot import PendingTask, Role
from scheduling.engine.resources import Devices, Parts, count


@dataclass(frozen=True, slots=True, eq=False)
class NodeSet:
    """Nodes that suit a task and can run its replicas together. Equal sets are one object."""

    site: str
    gpus: float  # how many suit
    candidates: Mapping[int, Candidate]  # by node index, which is the position in `Fleet.nodes`
    indexes: NDArray[np.intp]  # the keys of `candidates`
    last_choice: NDArray[np.bool_]  # beside `indexes`, as are the two below
    size_classes: NDArray[np.intp] | None  # above the smallest in the set, if they differ
    least_asks: NDArray[np.float64] | None  # for work whose share depends on the device
    shares: frozenset[int]  # all that such work could take of one


def gpus_in(candidate: Candidate) -> float:
    return count(candidate.devices) + from_parts(sum(parts for _, parts in candidate.partly_free))


class Fleet:
    """The nodes that take work, and what has been worked out about them. It may outlive a cycle.

    A task's replicas stay at one site and, where `clusters` names one for each pool, in one cluster.
    Nodes that are `closed` take only the tasks of reservations that already hold them.
    """

    def __init__(
        self, nodes: Iterable[Node], clusters: Mapping[str, str] | None = None, closed: Container[int] = ()
    ) -> None:
        self.nodes, self.closed = list(nodes), closed
        self.clusters = clusters or {}
        self.index_of = {node.id: index for index, node in enumerate(self.nodes)}
        whole = self.whole = [Candidate.with_gpus(*each) for each in from_gpus(self.nodes, GpuSet.of)]
        self.devices = [each.devices for each in whole]
        self.device_counts = np.array(list(map(count, self.devices)))
        self.cpus = [each.cpus for each in whole]
        self.memory_gib = [each.memory_gib for each in whole]
        self.pools: dict[str, list[Node]] = defaultdict(list)
        for node in self.nodes:
            if node.id not in closed:
                self.pools[node.pool].append(node)
        # Two caches for `why_never`.
        self.fits: dict[tuple[tuple[NodeSet, ...], tuple[Role, ...]], bool] = {}
        self.refusals: dict[tuple[Requirements, tuple[Role, ...], str | None], Wait] = {}
        self._named_projects = {project for node in self.nodes for project in node.projects or ()}
        self._limits_shares = any(node.only_part for node in self.nodes)
        self._limits_gpus = any(node.shares_gpus for node in self.nodes)
        self._answers: dict[tuple[Requirements, str | None], tuple[NodeSet, ...]] = {}
        self._node_sets: dict[tuple[tuple[int, Devices, bool, Parts, Parts], ...], NodeSet] = {}

    @cached_property
    def gpus_by_pool(self) -> dict[str, float]:
        """Of the nodes that are open."""
        return defaultdict(int, {pool: sum(map(self.gpus_on, nodes)) for pool, nodes in self.pools.items()})

    @cached_property
    def own_nodes(self) -> set[int]:
        """The open ones on which we place tasks ourselves."""
        return {node.id for nodes in self.pools.values() for node in nodes if not node.is_delegated}

    @cached_property
    def own_gpus(self) -> float:
        return sum(self.gpus_on(node) for node in self.nodes if node.id in self.own_nodes)

    def gpus_on(self, node: Node) -> float:
        return gpus_in(self.whole[self.index_of[node.id]])

    @cached_property
    def has_parts(self) -> bool:
        return any(each.partly_free for each in self.whole)

    @cached_property
    def parts(self) -> NDArray[np.float64]:
        """By node and device index, what there is of the devices that are not there whole."""
        last = max((gpu.index for node in self.nodes for gpu in node.gpus), default=0)
        parts = np.zeros((len(self.nodes), last + 1))
        for index, each in enumerate(self.whole):
            for device, amount in each.partly_free:
                parts[index, device] = amount
        return parts

    @cached_property
    def by_size(self) -> list[list[Devices]]:
        """For each node, its devices of each size, the smallest first."""

        def sets(gpus: tuple[Gpu, ...]) -> list[Devices]:
            return [all_devices(alike) for _, alike in groupby(sorted(gpus, key=size_class), size_class)]

        return [each for _, each in from_gpus(self.nodes, sets)]

    @cached_property
    def least_per_gpu(self) -> tuple[float, float]:
        """The fewest CPUs, and the least memory, that any node has for each of its GPUs."""
        sizes = [(each, len(each.node.gpus)) for each in self.whole if each.node.gpus]
        cpus = min((each.cpus / gpus for each, gpus in sizes if each.cpus), default=inf)
        return cpus, min((each.memory_gib / gpus for each, gpus in sizes if each.memory_gib), default=inf)

    def in_pools(self, pools: Iterable[str], site: str | None) -> list[Node]:
        nodes = (node for pool in dict.fromkeys(pools) for node in self.pools.get(pool, ()))
        return [node for node in nodes if site in (None, node.site)]

    def node_sets(self, task: PendingTask) -> tuple[NodeSet, ...]:
        """In the order of the task's pools."""
        key = (task.requirements, task.site)
        if (answer := self._answers.get(key)) is None:
            # Projects that no node names all get one answer, however many there are.
            wanted = task.requirements
            common = wanted if wanted.project in self._named_projects else wanted._replace(project=None)
            common = common if self._limits_shares else common._replace(share=0)
            common = common if self._limits_gpus else common._replace(several_gpus=False)
            if (common, task.site) not in self._answers:
                self._answers[common, task.site] = self._find(common, task.site)
            answer = self._answers[key] = self._answers[common, task.site]
        return answer

    def _find(self, wanted: Requirements, site: str | None) -> tuple[NodeSet, ...]:
        found: dict[tuple[str, str | None], dict[int, Candidate]] = defaultdict(dict)
        for each in matching.candidates(self.in_pools(wanted.pools, site), wanted):
            found[each.node.site, self.clusters.get(each.node.pool)][self.index_of[each.node.id]] = each
        return tuple(self._node_set(site, candidates) for (site, _), candidates in found.items())

    def _node_set(self, site: str, candidates: dict[int, Candidate]) -> NodeSet:
        key = tuple((at, c.devices, c.last_choice, c.partly_free, c.asks) for at, c in candidates.items())
        if key not in self._node_sets:
            indexes, _, last_choice, _, asks = zip(*key, strict=True)
            sizes = np.array([each.size_class for each in candidates.values()])
            least = [min(dict(each).values(), default=inf) for each in asks] if any(asks) else None
            self._node_sets[key] = NodeSet(
                site,
                sum(map(gpus_in, candidates.values())),
                candidates,
                np.array(indexes),
                np.array(last_choice),
                sizes - sizes.min() if np.ptp(sizes) else None,
                None if least is None else np.array(least, float),
                frozenset(share for each in set(asks) for _, share in each),
            )
        return self._node_sets[key]
