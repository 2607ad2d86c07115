"""Everything that one cycle of the queue may know. There is no true duration here, and no later arrival."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from scheduling.engine.fleet import Allocation, LimitKey
from scheduling.engine.matching import Requirements
from scheduling.engine.queue.packing import Arrivals
from scheduling.engine.resources import Assignment, Resources

if TYPE_CHECKING:
    from scheduling.engine.queue.node_sets import Fleet


class Priority(StrEnum):
    URGENT = "urgent"
    HIGH = "high"
    NORMAL = "normal"
    LOW = "low"


class Role(NamedTuple):
    """Identical replicas, and what each of them needs of one node."""

    replicas: int
    gpus: float  # whole ones, or part of one
    cpus: int = 0
    memory_gib: int = 0

    @property
    def need(self) -> Resources:
        return Resources(self.gpus, self.cpus, self.memory_gib)


@dataclass(slots=True, unsafe_hash=True)  # not frozen, for the speed of making thousands
class PendingTask:
    id: int
    group: int
    submitted: float
    limit_s: float
    roles: tuple[Role, ...]
    requirements: Requirements
    priority: Priority = Priority.NORMAL
    reservation: int | None = None  # it runs inside this one, and nowhere else
    preemptible: bool = False
    grace_s: int = 0
    backfill_since: float | None = None  # when `Decisions.backfill` first named it
    not_before: float | None = None  # set by the carbon planner
    site: str | None = None  # set by the carbon planner: only its pools at this site
    least_run_s: float | None = None  # set if it is resumable: the shortest gap that it may use
    expected_s: float = inf  # these two are a `Prediction`; with none, they are the limit
    likely_s: float = inf
    owner: int | None = None  # needed only if they have a `PersonalLimit`
    gpus: float = field(init=False)
    cpus: int = field(init=False)

    def __post_init__(self) -> None:
        self.gpus = self.cpus = 0
        for role in self.roles:
            self.gpus += role.replicas * role.gpus
            self.cpus += role.replicas * role.cpus
        self.expected_s, self.likely_s = min(self.expected_s, self.limit_s), min(self.likely_s, self.limit_s)


class Span(NamedTuple):
    """GPUs that count towards a group's quota over a period."""

    start: float
    end: float
    gpus: float
    preemptible: bool = False


class Budget(NamedTuple):
    """What a group or a person has neither used nor booked of its GPU time for a period."""

    start: float
    end: float
    left_gpu_s: float


class Group(NamedTuple):
    weight: float = 1
    held_gpus: float = 0  # by its running reservations, and by its tasks outside them
    recent_gpus: float = 0  # the decaying average of `held_gpus`; see `QueuePolicy.decayed`
    held_cpus: int = 0
    quota_gpus: int | None = None
    spans: Sequence[Span] = ()  # what it holds now and has booked; needed only with a quota
    budgets: Sequence[Budget] = ()  # for each month that its pending tasks could reach
    guaranteed_gpus: int = 0
    ceiling_gpus: int | None = None  # with what its preemptible tasks borrow beyond the quota
    as_of: float | None = None  # the time of `recent_gpus`, unless that is the snapshot's


class PersonalLimit(NamedTuple):
    """For one person in one pool or reservation. The allocations that count against it name it."""

    gpus: float | None = None  # at once
    budgets: Sequence[Budget] = ()  # for each week that their pending tasks could reach


class Reserved(NamedTuple):
    """An approved or running reservation."""

    running: bool
    lends: bool


@dataclass(frozen=True, slots=True)
class Snapshot:
    now: float
    fleet: "Fleet"
    allocations: Sequence[Allocation]  # all that end after `now`
    pending: Sequence[PendingTask]
    groups: Mapping[int, Group]  # at least those with a pending task or recent use
    reservations: Mapping[int, Reserved] = field(default_factory=dict)
    blocked: Sequence[Assignment] = ()  # in use whatever the ledger says: a stopping task, or outside work
    departing: Sequence[Assignment] = ()  # of those, the tasks that have only just been due to go
    paused: bool = False
    max_starts: int | None = None  # what the limit on starting tasks leaves for this cycle
    arrivals: Arrivals | None = None  # what placement should leave room for
    personal_limits: Mapping[LimitKey, PersonalLimit] = field(default_factory=dict)
