"""Backfill: GPUs are kept for a task that has to gather them, and others pass it only if they end in time.

    GPUs 0-3  ████████▒▒▒▒▒▒▒▒      █ running     ▒ a backfill reservation
    GPUs 4-7  ░░░░░···▒▒▒▒▒▒▒▒      ░ passes it, because its time limit comes first

A backfill reservation is not in the ledger. It is worked out afresh in every cycle, so it moves up when
tasks end early, and back when a booking is approved.
"""

from math import inf

from scheduling.engine.fleet import Allocation
from scheduling.engine.queue.capacity import Assignments, Capacity
from scheduling.engine.queue.gangs import first_slot
from scheduling.engine.queue.node_sets import NodeSet
from scheduling.engine.queue.snapshot import PendingTask

MAX_RESERVATIONS = 32  # each costs a search of its nodes in every cycle


class Backfill:
    """Each set of nodes has its own first task that waits, so a queue for H100s leaves the A100s theirs."""

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.tasks: set[int] = set()
        self.closed: set[tuple[NodeSet, ...]] = set()
        self.starts: dict[int, float] = {}
        self.allocations: list[Allocation] = []
        self._unplaced: list[PendingTask] = []

    def fit(self, task: PendingTask, lent_s: float = inf) -> Assignments | None:
        """A fit now that delays no backfill reservation."""
        found = self.capacity.fit(task, lent_s)
        if found and self._unplaced:
            self.place()
            return self.capacity.fit(task, lent_s)
        return found

    def is_open_to(self, task: PendingTask) -> bool:
        return len(self.tasks) < MAX_RESERVATIONS and self.capacity.fleet.node_sets(task) not in self.closed

    def close_behind(self, task: PendingTask) -> None:
        """Later tasks for the same nodes get no reservation."""
        self.closed.add(self.capacity.fleet.node_sets(task))

    def reserve(self, task: PendingTask) -> None:
        self.tasks.add(task.id)
        self._unplaced.append(task)

    def place(self) -> None:
        """Put the reservations on the timelines. Most cycles start nothing, and are spared this search."""
        for task in self._unplaced:
            if slot := first_slot(self.capacity, task, self.capacity.now):
                self.hold(task, slot.assignments, slot.start)
        self._unplaced.clear()

    def reserve_in(self, room: Capacity, task: PendingTask, after: float) -> None:
        """A reservation that counts on more room than there is, since borrowers will make way."""
        self.tasks.add(task.id)
        if slot := first_slot(room, task, after):
            self.hold(task, slot.assignments, slot.start)

    def hold(self, task: PendingTask, assignments: Assignments, start: float) -> None:
        self.allocations += self.capacity.take(assignments, start, start + task.limit_s)
        self.starts[task.id] = start
