"""Backends whose clusters have a scheduler of their own, and the values that they add to those of `state`."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from django.db.models import QuerySet

from hardware.models import Node, Pool
from scheduling.backends.base import Backend
from scheduling.backends.state import BackendEvent, DesiredNode, Inventory, Launch, ReplicaStatus
from scheduling.engine.attribution import ExternalWork
from scheduling.engine.fleet import Kind


@dataclass(frozen=True, slots=True)
class DesiredReservation:
    """Whole nodes, for a reservation or a maintenance window."""

    kind: Kind
    id: int
    nodes: Sequence[int]
    start: datetime
    end: datetime
    accounts: Sequence[str] = ()
    has_started: bool = False
    was_held: bool = False  # the previous look showed that the cluster held them


@dataclass(frozen=True, slots=True)
class DesiredJob:
    """A handover that is still wanted."""

    id: int
    key: str
    job_id: str
    account: str  # empty if its owner no longer has one
    replicas: int
    sbatch_options: str
    log_offsets: Sequence[int | None]  # by rank; None where no more is wanted
    kill_at: datetime | None = None  # set once it is to stop


@dataclass(frozen=True, slots=True)
class Submission:
    name: str
    launch: Launch  # for any one replica
    gpus: int  # of each
    gpu_model: str
    limit_s: int
    reservation: int | None
    nodes: frozenset[int]  # those that suit it


@dataclass(frozen=True, slots=True)
class ClusterDesired:
    nodes: Sequence[DesiredNode]
    reservations: Sequence[DesiredReservation]
    jobs: Sequence[DesiredJob]


class ReservationStatus(NamedTuple):
    problem: str = ""  # empty if the cluster holds it as desired
    is_refused: bool = False  # the cluster cannot give it these nodes for this period
    held_until: datetime | None = None  # the end of the reservation that the cluster does have for it
    is_changing: bool = False  # the cluster has yet to hear of it as it now stands


class JobStatus(NamedTuple):
    job_id: str = ""
    account: str = ""
    reason: str = ""  # why it waits, or why it has ended without starting; anyone may read it
    estimate: datetime | None = None
    replica: ReplicaStatus | None = None  # of each of its replicas, once it has started or ended
    nodes: Sequence[int] = ()  # by rank, once it has started
    log_bytes: Sequence[int] = ()  # by rank


@dataclass(frozen=True, slots=True)
class ClusterObserved:
    """Whatever is left out is no news, except that `external` is all of the outside work."""

    reservations: Mapping[int, ReservationStatus]
    jobs: Mapping[int, JobStatus]  # by handover
    external: Sequence[ExternalWork]
    ended: Sequence[ExternalWork]  # outside jobs; one may be reported more than once
    notes: Sequence[str]


class Cluster(Protocol):
    """A row of a backend's `cluster_model`."""

    pk: Any
    name: Any
    site: Any
    error: Any

    @property
    def member_nodes(self) -> QuerySet[Node]: ...


class Outage(NamedTuple):
    cluster: Cluster
    pools: Sequence[str]
    error: str
    since: datetime  # the last look that arrived


class Survey(Protocol):
    """One look at a cluster. Each of its queues, such as a Slurm partition, has a pool."""

    def queues_without_pools(self) -> list[str]: ...

    def bind(self, queue: str, pool: Pool) -> str:
        """Returns a message for the audit log."""

    def pools(self) -> list[str]:
        """Their ids. A pool outlives its queue, for its history."""

    def inventory(self, known: Sequence[DesiredNode]) -> Inventory: ...

    def observe(self, desired: ClusterDesired) -> ClusterObserved: ...

    def save(self, desired: ClusterDesired, notes: Sequence[str]) -> None:
        """Record that the look arrived, and what admins are shown of it."""

    def to_submit(self, desired: ClusterDesired) -> list[DesiredJob]: ...

    def orders(self, desired: ClusterDesired, submissions: Mapping[int, Submission]) -> dict[str, Any]:
        """The agent's JSON, except that each launch is still a `Launch`. `submissions` are by handover."""


class DelegatingBackend(Backend):
    """Its clusters' agents call us, so `services/sync/delegation` does the work of `reconcile`."""

    cluster_model: type

    @abstractmethod
    def survey(self, cluster: Any, look: Mapping[str, Any]) -> Survey:
        """Raises ValueError for a look that cannot be read."""

    @abstractmethod
    def set_error(self, cluster: Any, error: str) -> list[BackendEvent]:
        """Record why the cluster cannot be seen, or with "" that it can again."""

    @abstractmethod
    def outages(self) -> Iterator[Outage]:
        """The clusters that were seen once, and cannot be now."""
