"""Placing work so that what is left stays usable for the work that really comes.

This is fragmentation gradient descent (Weng et al., USENIX ATC '23). Idle GPUs are of no use to a replica
if they are split into smaller parts than it needs, or lack the CPUs or memory to go with them. Averaged over
recent arrivals, that gives each node an amount of usable GPUs, and work goes where it takes least from that.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scheduling.engine.parts import WHOLE, is_part
from scheduling.engine.resources import Devices, FreeResources, Resources, count, devices_of

MAX_ARRIVALS = 1000  # that are remembered
MAX_SHAPES = 64  # the commonest, in each pool

Floats = NDArray[np.float64]


class Idle(NamedTuple):
    """What some nodes have idle, with a row for each."""

    gpus: Floats  # whole ones
    parts: Floats  # a column for each device, which is zero unless it is partly idle
    cpus: Floats
    memory_gib: Floats

    @classmethod
    def of(cls, free: FreeResources) -> Self:
        """One node, with a column for each of `free.partly_free`."""
        amounts = count(free.devices), [parts for _, parts in free.partly_free], free.cpus, free.memory_gib
        return cls(*(np.array([each], float) for each in amounts))

    def rows(self, indexes: NDArray[np.intp]) -> "Idle":
        return Idle(*(each[indexes] for each in self))


class Mix:
    """What a pool's recent replicas needed, and how often."""

    def __init__(self, arrivals: Counter[Resources]) -> None:
        shapes = dict(arrivals.most_common(MAX_SHAPES))
        with_gpus = [(*need, times / arrivals.total()) for need, times in shapes.items() if need.gpus]
        gpus, self.cpus, self.memory_gib, self.weights = np.array(with_gpus, float).reshape(-1, 4).T
        self.sizes, self.size_of = np.unique((gpus * WHOLE).round(), return_inverse=True)

    def usable(self, idle: Idle) -> Floats:
        """For each node, the idle GPUs that the next arrival can be expected to find usable.

        The paper counts all of them if the CPUs and memory suffice for one replica. Here half of the weight
        goes to only as many as they suffice for, so that a node is seen to run short before it is too late.
        """
        whole = idle.gpus[:, None] * WHOLE
        parts = idle.parts[:, :, None]
        by_size = (parts * (parts >= self.sizes)).sum(axis=1) + whole * (whole >= self.sizes)
        with np.errstate(divide="ignore", invalid="ignore"):  # for shapes that name no CPUs or memory
            replicas = np.fmin(idle.cpus[:, None] / self.cpus, idle.memory_gib[:, None] / self.memory_gib)
        large_enough = by_size[:, self.size_of] * (replicas >= 1)
        supplied = np.fmin(large_enough, replicas.clip(0) * self.sizes[self.size_of])
        return (large_enough + supplied) @ self.weights / (2 * WHOLE)

    def loss(self, idle: Idle, need: Resources) -> Floats:
        """For each node, the usable GPUs that a need of whole GPUs, or of none, would take away."""
        after = Idle(idle.gpus - need.gpus, idle.parts, *_left_beside(idle, need))
        return self.usable(idle) - self.usable(after)

    def loss_by_device(self, idle: Idle, need: Resources, shares: Floats) -> Floats:
        """`loss` for a need of each node's share of one GPU. It is infinite where there is no room.

        There is a column for each of `idle.parts`, and a last one for breaking into a whole GPU.
        """
        room = np.column_stack([idle.parts, (idle.gpus > 0) * WHOLE])
        nodes, devices = (room >= shares[:, None]).nonzero()
        before, parts = idle.rows(nodes), room[nodes]
        parts[:, -1] *= (is_whole := devices == room.shape[1] - 1)
        parts[np.arange(len(nodes)), devices] -= shares[nodes]
        after = Idle(before.gpus - is_whole, parts, *_left_beside(before, need))
        losses = np.full(room.shape, np.inf)
        losses[nodes, devices] = self.usable(idle)[nodes] - self.usable(after)
        return losses


def _left_beside(idle: Idle, need: Resources) -> tuple[Floats, Floats]:
    return idle.cpus - need.cpus, idle.memory_gib - need.memory_gib


def best_devices(free: FreeResources, need: Resources, mix: Mix | None) -> list[Devices]:
    """A node's devices for a need of one part: those that lose least first, and among equals the fullest."""
    choices = [*(devices_of([index]) for index, _ in free.partly_free), free.devices]
    parts = [*(parts for _, parts in free.partly_free), WHOLE]
    losses = np.zeros(len(choices))
    if mix and free.partly_free:
        share = np.array([min(free.shares(need).values())], float)
        losses = mix.loss_by_device(Idle.of(free), need, share)[0].round(9)
    return [choices[at] for at in np.lexsort((np.array(parts), losses))]


class Arrivals:
    """The latest roles that were submitted, each with its task's home pool. Add the oldest first."""

    def __init__(self, roles: Iterable[tuple[str, Resources]] = ()) -> None:
        self._latest: deque[tuple[str, Resources]] = deque()
        self._counts: dict[str, Counter[Resources]] = defaultdict(Counter)
        self._mixes: dict[tuple[str, float, float], Mix | None] = {}
        for pool, need in roles:
            self.add(pool, need)

    def add(self, pool: str, need: Resources) -> None:
        self._latest.append((pool, need))
        self._counts[pool][need] += 1
        if len(self._latest) > MAX_ARRIVALS:
            pool, need = self._latest.popleft()
            self._counts[pool][need] -= 1
            if not self._counts[pool][need]:
                del self._counts[pool][need]
        self._mixes.clear()

    def mix(self, pool: str, cpus_per_gpu: float, memory_gib_per_gpu: float) -> Mix | None:
        """None if all were for whole GPUs with no more than this beside each, since those strand nothing."""
        if (key := (pool, cpus_per_gpu, memory_gib_per_gpu)) not in self._mixes:
            strands = any(
                is_part(gpus) or cpus / cpus_per_gpu > gpus or memory_gib / memory_gib_per_gpu > gpus
                for gpus, cpus, memory_gib in self._counts[pool]
            )
            self._mixes[key] = Mix(self._counts[pool]) if strands else None
        return self._mixes[key]
