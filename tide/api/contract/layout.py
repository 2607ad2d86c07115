"""Each GPU's position in its pool: by node name, then by index. A MIG slice has its board's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from hardware import mig
from hardware.models import Gpu, Node
from scheduling.core.bulk import Listed
from scheduling.engine.resources import Devices, indices_of


class NodeRow(NamedTuple):
    name: str
    id: int
    pool: str
    labels: dict[str, str]
    taints: list[str]
    cpus: int
    memory_gib: float


Run = tuple[int, int]  # the first of some contiguous positions, and how many they are


class Boards:
    """A node's boards, in order. Nodes that are alike share one."""

    def __init__(self, *like_gpus: tuple[str, int | None, str]) -> None:
        """Each argument is a model, the board if it is of slices, and the listed indices."""
        models, board_of = {}, {}
        for model, board, indices in like_gpus:
            for index in map(int, indices.split(",")):
                board_of[index] = index if board is None else board
                models[board_of[index]] = model if board is None else mig.board_model(model)
        order = sorted(models)
        self.models = [models[board] for board in order]
        self._positions = {index: order.index(board) for index, board in board_of.items()}
        self.runs = cache(self._find_runs)

    def _find_runs(self, devices: Devices) -> list[Run]:
        held = {self._positions[index] for index in indices_of(devices) if index in self._positions}
        return _joined((position, 1) for position in held)


class Layout:
    def __init__(self) -> None:
        present = Node.objects.exclude(state=Node.State.RETIRED)
        # Sorted here, because the two databases collate names differently.
        self.nodes = sorted(
            NodeRow(name, pk, pool, labels, taints, cpus or 0, memory_gib or 0)
            for name, pk, pool, labels, taints, cpus, memory_gib in present.values_list(*NodeRow._fields)
        )
        like_gpus, shared = defaultdict(list), cache(Boards)
        rows = Gpu.objects.order_by().values_list("node", "model", "board").annotate(indices=Listed("index"))
        for node, model, board, indices in rows:
            like_gpus[node].append((model, board, indices))
        self.boards = {row.id: shared(*like_gpus[row.id]) for row in self.nodes}
        self._first: dict[tuple[str, int], int] = {}
        counted: Counter[str] = Counter()
        for row in self.nodes:
            self._first[row.pool, row.id] = counted[row.pool]
            counted[row.pool] += len(self.boards[row.id].models)

    def runs(self, pool: str, parts: Iterable[Sequence[int]]) -> list[Run]:
        """Nodes that have left the pool have no position."""
        return _joined(
            (self._first[pool, node] + first, count)
            for node, devices in parts
            if (pool, node) in self._first
            for first, count in self.boards[node].runs(devices)
        )


def _joined(runs: Iterable[Run]) -> list[Run]:
    joined: list[Run] = []
    for first, count in sorted(runs):
        if joined and sum(joined[-1]) == first:
            joined[-1] = joined[-1][0], joined[-1][1] + count
        else:
            joined.append((first, count))
    return joined
