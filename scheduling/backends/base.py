"""What the scheduler asks of a backend. No backend writes the ledger."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from hardware.models import Pool
from hardware.models.named import Named
from hardware.phrases import Phrase
from scheduling.backends import stored_logs
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.results import Location
from scheduling.backends.routes import Ports, Route
from scheduling.backends.state import Desired, LogChunk, Observed, Target
from scheduling.models import Replica, Reservation, Task

Problems = Iterator[tuple[str, str]]  # each a field and a sentence


class Unreachable(Exception):
    """The backend cannot be asked just now. That says nothing about its replicas."""


class Spec(Protocol):
    """What is asked for: an unsaved Task, or a reservation's fields."""

    @property
    def tolerations(self) -> Sequence[str]: ...


class HaltedNode(NamedTuple):
    id: int
    name: str
    reason: str  # why nothing can be launched on it now


@dataclass(frozen=True, slots=True)
class PoolSetup:
    cluster: Named | None = None  # a node moves, and a task's replicas spread, only within one
    halted: str = ""  # why nothing can be launched now
    writes_taints: bool = False  # the pool's policies are put on real nodes
    node_selector: Mapping[str, str] = field(default_factory=dict)  # new nodes with these labels join it
    halted_nodes: Sequence[HaltedNode] = ()
    max_limit_s: int | None = None  # the longest time limit that its cluster accepts


class Backend(ABC):
    """It keeps no state. Only `reconcile` and `logs` may use the network, and never under the ledger lock."""

    name: str  # as stored in `Pool.backend`
    label: str
    summary: str  # for an admin who is choosing one
    capabilities: Capabilities

    def validate(self, pool: Pool, spec: Spec) -> Problems:
        """Why this backend would refuse the work."""
        return iter(())

    def setups(self, pools: Sequence[Pool]) -> dict[str, PoolSetup]:
        """By pool id, in a fixed number of queries."""
        return {pool.pk: PoolSetup() for pool in pools}

    def instructions(self, subject: Pool | Reservation | Task) -> dict[str, Any]:
        """How to use it with one's own tools: the context of templates/backends/NAME/_MODEL.html, if any."""
        return {}

    def results(self, task: Task, replicas: Sequence[Replica]) -> list[Location]:
        """Where the launched replicas of one attempt leave their files, during their run and after."""
        return []

    def route(self, replica: Replica, ports: Ports | None) -> Route:
        """How its owner reaches a running replica, with a tunnel if `ports` asks for one."""
        raise Unreachable(Phrase("No prompt can be opened in a task of a {backend} pool.", backend=self.name))

    def targets(self, pools: Sequence[Pool]) -> list[Target]:
        """Group the pools by the host or cluster that serves them. By default each stands alone."""
        return [Target(pool.pk, [pool.pk]) for pool in pools]

    @abstractmethod
    def reconcile(self, desired: Desired) -> Observed:
        """Act towards `desired`, and say what is there. Safe to repeat: a replica runs at most once."""

    def logs(self, handle: str, offset: int, limit: int) -> LogChunk:
        """Up to `limit` bytes of a replica's output from `offset`, during its run and after."""
        return stored_logs.read(handle, offset, limit)

    def save_notes(self, target: Target, notes: Sequence[str]) -> None:
        """Keep for admins what was left out of the inventory that `reconcile` returned."""
        raise NotImplementedError
