"""What should be true of a backend's machines, and what is. Plain values, so that they can cross HTTP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from hardware.importers.description import NodeDescription
from hardware.taints import Taint
from scheduling.engine.attribution import ExternalWork
from scheduling.models import EventKind, ReplicaState, StopCause

MAX_LOG_BYTES = 10 * 1024 * 1024  # per replica


@dataclass(frozen=True, slots=True)
class Target:
    """The pools that one call to `reconcile` covers: those of a host, or of a cluster."""

    id: str
    pools: Sequence[str]
    host: str = ""  # set if only a worker on this host can reach the target
    inventory_due: bool = False


@dataclass(frozen=True, slots=True)
class Launch:
    """What a backend needs in order to start a replica."""

    command: str
    environment: Mapping[str, str]
    replicas: int  # in the whole attempt
    pool: str
    node: int
    devices: Sequence[str]  # the GPUs' UUIDs, or else their indices
    cpus: int
    memory_gib: int
    project: int
    image: str
    tolerations: Sequence[str]
    rejections: int  # how many of the task's earlier attempts a node rejected
    kind: str = "batch"  # a shell ends with its last prompt, and a session may be extended
    mig_profile: str = ""  # of its device, if that is a slice
    # For a backend that runs it as its owner.
    account: str = ""
    uid: int | None = None  # the account's, if the link to it was proved on this node
    directory: str = ""
    setup: str = ""
    captured_environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    umask: int | None = None


@dataclass(frozen=True, slots=True)
class DesiredReplica:
    id: int
    rank: int
    signal_at: datetime  # when to send SIGTERM, even if the scheduler is down
    deadline: datetime  # when to send SIGKILL
    state: ReplicaState  # as last recorded
    detail: str  # as last recorded
    launch: Launch | None = None  # set while the replica may start and has not been seen


@dataclass(frozen=True, slots=True)
class DesiredAttempt:
    id: int
    task_name: str
    folder: int  # names its working folder, which a sweep's runs and a chain's steps share
    started_at: datetime
    grace_s: int
    stop: bool
    replicas: Sequence[DesiredReplica]  # those not yet seen to be gone, by rank


@dataclass(frozen=True, slots=True)
class DesiredNode:
    """A node on record, with the labels and taints that its pool's policies give it."""

    id: int
    name: str
    source_id: str
    pool: str
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: Sequence[Taint] = ()
    retired: bool = False


@dataclass(frozen=True, slots=True)
class Desired:
    target: Target
    attempts: Sequence[DesiredAttempt] = ()
    nodes: Sequence[DesiredNode] | None = None  # set when an inventory is wanted


@dataclass(frozen=True, slots=True)
class ReplicaStatus:
    state: ReplicaState  # GONE means that the replica has ended and its GPUs are free
    exit_code: int | None = None
    detail: str = ""
    handle: str = ""  # the backend's name for the replica, by which its log is read
    unrecoverable: bool = False  # the replica is still there, but will never run
    interrupted: bool | None = None  # whether a stop or a deadline ended the replica; None if unknown
    unplaced_since: datetime | None = None  # since when its node has been turning the replica away
    rejected: bool = False  # its node refused the replica, which has gone without having run
    ended_at: datetime | None = None  # when the replica really ended, if that is known
    started_at: datetime | None = None  # likewise, when it really began
    stop_cause: StopCause | None = None  # what ended it, if its cluster did and says why


@dataclass(frozen=True, slots=True)
class ObservedNode:
    description: NodeDescription | None  # None if the node is there but cannot be described
    ready: bool = True
    system_cpus: float = 0  # what the node's own services take, and so cannot be booked
    system_memory_gib: float = 0


@dataclass(frozen=True, slots=True)
class Inventory:
    known: Mapping[int, ObservedNode | None]  # by node id; None for a node that is missing
    new: Mapping[str, Sequence[NodeDescription]]  # by the id of the pool that they join
    grace_s: int  # how long a node may be missing, not ready or smaller before its work is moved
    notes: Sequence[str] = ()  # what the backend left out, or could not do
    moved: Mapping[int, str] = field(default_factory=dict)  # by node id, the pool that it now belongs to


@dataclass(frozen=True, slots=True)
class BackendEvent:
    """Something that a backend did or noticed, for the audit log."""

    kind: EventKind
    message: str
    node: int | None = None
    note: str = ""


@dataclass(frozen=True, slots=True)
class Observed:
    """Whatever is left out is no news: a replica has gone only when its status says so."""

    replicas: Mapping[int, ReplicaStatus] = field(default_factory=dict)
    inventory: Inventory | None = None
    external: Sequence[ExternalWork] | None = None  # all outside work on the target, if it was looked for
    events: Sequence[BackendEvent] = ()
    error: str = ""  # why the backend could not see everything


@dataclass(frozen=True, slots=True)
class LogChunk:
    data: bytes = b""
    log_bytes: int = 0  # the size of the whole log so far
