"""One cycle of the queue: a snapshot and a policy go in, and decisions come out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from math import inf

from scheduling.engine.fleet import Allocation
from scheduling.engine.queue.backfill import Backfill
from scheduling.engine.queue.budgets import Budgets
from scheduling.engine.queue.capacity import Capacity, top_level
from scheduling.engine.queue.decisions import Decisions, Eviction, Start
from scheduling.engine.queue.gangs import first_slot
from scheduling.engine.queue.node_sets import NodeSet
from scheduling.engine.queue.people import People
from scheduling.engine.queue.pieces import longest_piece
from scheduling.engine.queue.policy import HOUR, RANKS, QueuePolicy
from scheduling.engine.queue.quotas import Quotas
from scheduling.engine.queue.refusals import why_never
from scheduling.engine.queue.reserved import Interiors, blocking
from scheduling.engine.queue.shares import Shares
from scheduling.engine.queue.snapshot import PendingTask, Snapshot
from scheduling.engine.resources import Devices

# A borrower gets the longest of these that is on offer, besides its grace. Less is not worth a start.
LOANS_S = (24 * HOUR, 4 * HOUR, HOUR, 600)


class Cycle:
    """Call `decide` once. `explanation.explain` can then say why the other tasks wait."""

    def __init__(self, snapshot: Snapshot, policy: QueuePolicy, avoid: Mapping[int, Devices] = {}) -> None:
        self.snapshot, self.policy, self.fleet, self.now = snapshot, policy, snapshot.fleet, snapshot.now
        self.decisions = Decisions()
        self.started: set[int] = set()
        self.settled: set[int] = set()  # started, or given a backfill reservation
        self.interiors = Interiors(snapshot)
        self.blocked = [blocking(each, self.now) for each in snapshot.blocked]
        self.lenders = {key: state for key, state in snapshot.reservations.items() if state.lends}
        self.capacity = Capacity(
            self.fleet, self.now, top_level(snapshot) + self.blocked, avoid, self.lenders, snapshot.arrivals
        )
        self.backfill = Backfill(self.capacity)
        self.kept: set[tuple[NodeSet, ...]] = set()  # the nodes that have a lasting backfill reservation
        self.inside: dict[int, Backfill] = {}  # by running reservation that has pending tasks
        self.cleared_by: dict[int, float | None] = {}  # an owner's task, and when its borrowers must be gone
        self.quotas = Quotas(snapshot.groups)
        self.budgets = Budgets(snapshot.groups)
        self.people = People(snapshot)

    def decide(self) -> Decisions:
        owned, queued = self.due_tasks()
        for reservation, tasks in owned.items():
            self.serve_reservation(reservation, tasks)
        self.renew_backfill(queued)
        self.keep_quotas(queued)
        self.take_turns(queued)
        return self.decisions

    @cached_property
    def shares(self) -> Shares:
        return Shares(self.snapshot.groups, self.now, self.policy)

    @property
    def may_start(self) -> bool:
        limit = self.snapshot.max_starts
        return not self.snapshot.paused and (limit is None or len(self.started) < limit)

    def due_tasks(self) -> tuple[dict[int, list[PendingTask]], list[PendingTask]]:
        """The tasks inside each reservation, and those in the groups' queues."""
        owned, queued = defaultdict(list), []
        for task in self.snapshot.pending:
            if task.reservation is not None:
                owned[task.reservation].append(task)
            elif task.not_before is None or task.not_before <= self.now:
                queued.append(task)
        return owned, queued

    def serve_reservation(self, reservation: int, tasks: list[PendingTask]) -> None:
        """Start the owner's tasks, and evict the borrowers that keep any of them waiting."""
        if not (parents := self.interiors.running(reservation)):
            return
        capacity = self.interiors.for_owner(parents)
        backfill = self.inside[reservation] = Backfill(capacity)
        cleared = self.interiors.without_borrowers(capacity.fleet, parents)
        for task in self.policy.in_order(tasks, self.now):
            if not self.may_start:
                return
            if not self.people.allow(task):
                continue
            end = self.now + task.limit_s
            if found := backfill.fit(task):
                capacity.take(found, self.now, end)
                cleared.take(found, self.now, end)
                self.people.charge_start(task, found, end)
                self.record(self.interiors.start(task, found, end))
                continue
            if found := cleared.fit(task):
                cleared.take(found, self.now, end)
                self.people.charge_start(task, found, end)
                self.evict(self.interiors.in_the_way(found, cleared), task)
            if backfill.is_open_to(task) and not why_never(task, capacity.fleet):
                backfill.reserve(task)
                backfill.close_behind(task)

    def evict(self, borrowers: list[Allocation], task: PendingTask) -> None:
        ends = {each.holder: min(each.end, self.now + each.grace_s) for each in borrowers}
        self.cleared_by[task.id] = max(ends.values(), default=None)
        told = {eviction.task for eviction in self.decisions.evictions}
        for borrower in {each.holder for each in borrowers if not self.interiors.leaving(each)} - told:
            self.decisions.evictions.append(Eviction(borrower, task.id))

    def renew_backfill(self, queued: list[PendingTask]) -> None:
        """A lasting backfill reservation holds until its task starts, or its group has a higher priority."""
        holders = [task for task in queued if task.backfill_since is not None]
        for holder in sorted(holders, key=lambda task: (task.backfill_since, task.id)):
            if not self.outranked(holder, queued) and not self.start(holder) and self.runnable([holder]):
                self.reserve(holder)

    def keep_quotas(self, queued: list[PendingTask]) -> None:
        """A group's small tasks would refill its quota for ever, so its first overdue task is left room."""
        limited = (
            t for t in queued if t.group in self.quotas.by_group and t.gpus and t.id not in self.started
        )
        overdue = (task for task in limited if self.policy.due(task) <= self.now)
        seen = set()
        for task in self.policy.in_order(overdue, self.now):
            if task.group in seen or why_never(task, self.fleet) or not self.budgets.allow(task, self.now):
                continue
            if self.people.allow(task) and (after := self.quotas.earliest(task, self.now)) < inf:
                seen.add(task.group)
                if not self.outranked(task, queued) and (slot := first_slot(self.capacity, task, after)):
                    self.quotas.keep(task, self.quotas.earliest(task, slot.start))

    def outranked(self, task: PendingTask, queued: list[PendingTask]) -> bool:
        own, *_ = self.policy.order_key(task, self.now)
        return bool(self.runnable(t for t in queued if t.group == task.group and RANKS[t.priority] < own))

    def take_turns(self, queued: list[PendingTask]) -> None:
        """The first task that must wait for a set of nodes gets a backfill reservation."""
        need_idle_gpus = all(task.gpus and not task.preemptible for task in queued)
        if need_idle_gpus and self.capacity.is_full:
            return
        for task in self.shares.turns(task for task in queued if task.id not in self.started):
            if task.id not in self.settled and not self.start(task) and self.needs_backfill(task):
                self.reserve(task)
            if task.id in self.backfill.tasks:
                self.backfill.close_behind(task)
            if task.id in self.started and need_idle_gpus and self.capacity.is_full:
                return

    def runnable(self, tasks: Iterable[PendingTask]) -> list[PendingTask]:
        """The tasks that lack only room."""
        return [
            task
            for task in tasks
            if task.id not in self.settled and self.is_within_limits(task) and not why_never(task, self.fleet)
        ]

    def is_within_limits(self, task: PendingTask) -> bool:
        of_group = self.quotas.allow(task, self.now) and self.budgets.allow(task, self.now)
        return of_group and self.people.allow(task)

    def start(self, task: PendingTask) -> bool:
        if self.start_whole(task):
            return True
        if task.least_run_s is None or not self.may_start or not self.budgets.allow(task, self.now):
            return False
        piece = longest_piece(task, self.backfill, self.quotas)
        return piece is not None and self.start_whole(piece)

    def start_whole(self, task: PendingTask) -> bool:
        """Start the task on free GPUs, or else on borrowed ones."""
        if not self.may_start or not self.is_within_limits(task):
            return False
        confined = self.people.confined(task)
        if start := self.place(confined) or self.borrow(confined):
            self.shares.charge(task)
            self.quotas.charge(task, self.now, start.end)
            self.budgets.charge(task, self.now, start.end)
            self.people.charge_start(task, start.assignments, start.end)
            self.record(start)
        return start is not None

    def place(self, task: PendingTask) -> Start | None:
        if not (found := self.backfill.fit(task)):
            return None
        self.capacity.take(found, self.now, self.now + task.limit_s, self.now + task.likely_s)
        return Start(task.id, found, self.now + task.limit_s)

    def borrow(self, task: PendingTask) -> Start | None:
        """Run until a reservation begins, or inside one that is idle."""
        if not task.preemptible or not self.snapshot.reservations:
            return None
        full_run = self.now + task.limit_s
        loans_s = (loan + task.grace_s for loan in LOANS_S if loan + task.grace_s < task.limit_s)
        for lent_s in (inf, *loans_s):
            if found := self.backfill.fit(task, lent_s):
                end = min(full_run, self.capacity.free_until(found, self.now))
                self.capacity.take(found, self.now, end)
                return Start(task.id, found, end, borrowed=True)
            if found := self.idle_reserved.fit(task, lent_s):
                start = self.interiors.start(task, found, full_run)
                self.idle_reserved.take(found, self.now, start.end)
                return start
        return None

    @cached_property
    def idle_reserved(self) -> Capacity:
        """A reservation lends nothing in a cycle in which its own tasks were waiting."""
        parents = (
            each for key in self.lenders if key not in self.inside for each in self.interiors.running(key)
        )
        return self.interiors.for_borrowers([each for each in parents if each.node not in self.fleet.closed])

    def needs_backfill(self, task: PendingTask) -> bool:
        """With no idle GPUs, no other task can overtake this one, so it needs no backfill reservation."""
        if not self.backfill.is_open_to(task):
            return False
        idle = not task.gpus or any(map(self.capacity.has_idle_gpus, self.fleet.node_sets(task)))
        return idle and self.may_start and bool(self.runnable([task]))

    def reserve(self, task: PendingTask) -> None:
        """The first reservation on a set of nodes lasts, so that later arrivals cannot starve its task."""
        self.backfill.reserve(task := self.people.confined(task))
        self.settled.add(task.id)
        if (nodes := self.fleet.node_sets(task)) not in self.kept:
            self.kept.add(nodes)
            self.decisions.backfill.add(task.id)

    def record(self, start: Start) -> None:
        self.decisions.starts.append(start)
        self.started.add(start.task)
        self.settled.add(start.task)
