"""What should be true of a cluster that has a scheduler of its own, and what is. See also `state`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from scheduling.backends.state import DesiredNode, Launch, ReplicaStatus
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
    was_held: bool = False  # the cluster's last word was that it held them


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
    held_until: datetime | None = None  # by whatever the cluster does have for it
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

    reservations: Mapping[int, ReservationStatus] = field(default_factory=dict)
    jobs: Mapping[int, JobStatus] = field(default_factory=dict)  # by handover
    external: Sequence[ExternalWork] = ()
    ended: Sequence[ExternalWork] = ()  # outside jobs, which may be told of more than once
    notes: Sequence[str] = ()
