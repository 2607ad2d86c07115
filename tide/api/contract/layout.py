"""Each GPU's position in its pool: by node name, then by index. A MIG slice has its board's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hardware import mig
from hardware.models import Gpu, Node
from scheduling.engine.resources import indices_of


class NodeRow(NamedTuple):
    name: str
    id: int
    pool: str
    labels: dict[str, str]
    taints: list[str]
    cpus: int
    memory_gib: float


class Layout:
    def __init__(self) -> None:
        present = Node.objects.exclude(state=Node.State.RETIRED)
        # Sorted here, because the two databases collate names differently.
        self.nodes = sorted(
            NodeRow(name, pk, pool, labels, taints, cpus or 0, memory_gib or 0)
            for name, pk, pool, labels, taints, cpus, memory_gib in present.values_list(*NodeRow._fields)
        )
        self.gpus: dict[int, dict[int, str]] = defaultdict(dict)  # node, then index, to model
        self._boards: dict[tuple[int, int], int] = {}  # of slices, by node and index
        for node, index, model, board in Gpu.objects.values_list("node", "index", "model", "board"):
            if board is None:
                self.gpus[node][index] = model
            else:
                self.gpus[node][board], self._boards[node, index] = mig.board_model(model), board
        self._first: dict[tuple[str, int], int] = {}
        counted: Counter[str] = Counter()
        for row in self.nodes:
            self._first[row.pool, row.id] = counted[row.pool]
            counted[row.pool] += len(self.gpus[row.id])

    def runs(self, pool: str, parts: Iterable[Sequence[int]]) -> list[list[int]]:
        """[first position, count] for each contiguous run. Nodes that have left the pool have no position."""
        positions = sorted(
            position
            for node, devices in parts
            if (pool, node) in self._first
            for held in [{self._boards.get((node, index), index) for index in indices_of(devices)}]
            for position, index in enumerate(self.gpus[node], start=self._first[pool, node])
            if index in held
        )
        runs: list[list[int]] = []
        for position in positions:
            if runs and sum(runs[-1]) == position:
                runs[-1][1] += 1
            else:
                runs.append([position, 1])
        return runs
