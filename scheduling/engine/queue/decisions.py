"""What a cycle of the queue gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.queue.snapshot import PendingTask
from scheduling.engine.resources import Assignment


class Start(NamedTuple):
    """Allocate these assignments from now until `end`."""

    task: int
    assignments: tuple[Assignment, ...]  # one per replica, by rank: the first role's come first
    end: float  # before the time limit if a reservation ends, or needs its GPUs, by then
    parents: tuple[int, ...] = ()  # per replica, the reservation's allocation that it lies inside
    borrowed: bool = False  # from a reservation
    beyond_quota: bool = False

    def allocations(self, task: PendingTask, now: float) -> list[Allocation]:
        """As the next snapshot would have them, but without ids."""
        allocations = [Allocation.of(each, now, self.end, Kind.TASK, task.id) for each in self.assignments]
        for rank, each in enumerate(allocations):
            each.parent, each.likely_end = self.parents[rank] if self.parents else None, now + task.likely_s
            if task.reservation is None:
                each.group, each.preemptible, each.grace_s = task.group, task.preemptible, task.grace_s
        return allocations


class Eviction(NamedTuple):
    """A borrower that must leave, and the task that it is in the way of."""

    task: int
    wanted_by: int


@dataclass(slots=True)
class Decisions:
    starts: list[Start] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)
    backfill: set[int] = field(default_factory=set)  # tasks whose backfill reservation outlasts this cycle

    def with_changed_backfill(self, tasks: Iterable[PendingTask], now: float) -> dict[int, PendingTask]:
        """Those of the tasks that gained or lost a lasting reservation, as the next cycle should see them."""
        return {
            task.id: replace(task, backfill_since=now if task.backfill_since is None else None)
            for task in tasks
            if (task.id in self.backfill) == (task.backfill_since is None)
        }


class Reason(StrEnum):
    PAUSED = "paused"
    STARTING_LIMIT = "starting_limit"
    DEFERRED = "deferred"
    QUOTA = "quota"
    GUARANTEED = "guaranteed"
    BUDGET = "budget"
    PERSONAL_QUOTA = "personal_quota"
    PERSONAL_BUDGET = "personal_budget"
    STUDENT_SHARE = "student_share"
    NO_NODES = "no_nodes"
    NO_ACCOUNT = "no_account"
    TAINT = "taint"
    REQUIREMENTS = "requirements"
    TOO_LARGE = "too_large"
    RESERVATION_NOT_STARTED = "reservation_not_started"
    RESERVATION_FULL = "reservation_full"
    EVICTING = "evicting"
    PROMISED = "promised"
    BEHIND_PROMISE = "behind_promise"
    RESERVED = "reserved"
    BLOCKED = "blocked"
    BUSY = "busy"


class Wait(NamedTuple):
    reason: Reason
    sentence: str
