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
        self._places: dict[int, dict[int, int]] = defaultdict(dict)  # likewise, to its position in the node
        for node, index, model, board in Gpu.objects.values_list("node", "index", "model", "board"):
            boards = self.gpus[node]
            if board is None:
                self._places[node][index], boards[index] = len(boards), model
            else:
                boards[board] = mig.board_model(model)
                self._places[node][index] = list(boards).index(board)
        self._first: dict[tuple[str, int], int] = {}
        counted: Counter[str] = Counter()
        for row in self.nodes:
            self._first[row.pool, row.id] = counted[row.pool]
            counted[row.pool] += len(self.gpus[row.id])

    def runs(self, pool: str, parts: Iterable[Sequence[int]]) -> list[list[int]]:
        """[first position, count] for each contiguous run. Nodes that have left the pool have no position."""
        positions = set()
        for node, devices in parts:
            if (first := self._first.get((pool, node))) is not None:
                places = self._places[node]
                positions |= {first + places[index] for index in indices_of(devices) if index in places}
        runs: list[list[int]] = []
        for position in sorted(positions):
            if position - 1 in positions:
                runs[-1][1] += 1
            else:
                runs.append([position, 1])
        return runs
