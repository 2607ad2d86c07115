"""One cycle of the queue: a snapshot and a policy go in, and decisions come out."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import dropwhile
from math import inf
from operator import attrgetter

from scheduling.engine.fleet import Allocation
from scheduling.engine.queue import slices
from scheduling.engine.queue.backfill import Backfill
from scheduling.engine.queue.borrowing import Holdings
from scheduling.engine.queue.budgets import Budgets
from scheduling.engine.queue.capacity import Capacity, top_level
from scheduling.engine.queue.decisions import Decisions, Eviction, Start
from scheduling.engine.queue.gangs import first_slot
from scheduling.engine.queue.node_sets import NodeSet
from scheduling.engine.queue.people import People
from scheduling.engine.queue.pieces import longest_piece
from scheduling.engine.queue.policy import DAY, HOUR, RANKS, QueuePolicy
from scheduling.engine.queue.quotas import Quotas
from scheduling.engine.queue.reclaim import Reclaim, guarantee
from scheduling.engine.queue.refusals import why_never
from scheduling.engine.queue.reserved import Interiors, blocking
from scheduling.engine.queue.shares import Shares
from scheduling.engine.queue.snapshot import PendingTask, Snapshot
from scheduling.engine.resources import Devices

# A borrower gets the longest of these that is on offer, besides its grace. Less is not worth a start.
LOANS_S = (24 * HOUR, 4 * HOUR, HOUR, 600)
MAX_PASSING_S = 7 * DAY
TURNS_PER_CHECK = 8  # how often to check whether any task that is left could still be served


class Cycle:
    """Call `decide` once. `explanation.explain` can then say why the other tasks wait.

    An `earlier` cycle on the same fleet changes no decision. It spares working out the nodes again.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        policy: QueuePolicy,
        avoid: Mapping[int, Devices] = {},
        earlier: "Cycle | None" = None,
    ) -> None:
        self.snapshot, self.policy, self.fleet, self.now = snapshot, policy, snapshot.fleet, snapshot.now
        self.decisions = Decisions()
        self.started: set[int] = set()
        self.settled: set[int] = set()  # started, or with GPUs kept for it
        self.interiors = Interiors(snapshot)
        self.blocked = [blocking(each, self.now) for each in snapshot.blocked]
        self.lenders = {key: state for key, state in snapshot.reservations.items() if state.lends}
        held, known = top_level(snapshot) + self.blocked, earlier.capacity.occupancy if earlier else None
        self.capacity: Capacity = Capacity(
            self.fleet, self.now, held, avoid, self.lenders, snapshot.arrivals, known
        )
        self.backfill = Backfill(self.capacity)
        self.lasting: set[tuple[NodeSet, ...]] = set()  # the nodes with a lasting backfill reservation
        self.inside: dict[int, Backfill] = {}  # by running reservation that has pending tasks
        # By task, when the borrowers in its way must be gone.
        self.cleared_by: dict[int, float | None] = {}
        self.quotas = Quotas(snapshot.groups)
        self.budgets = Budgets(snapshot.groups)
        self.people = People(snapshot)
        self.holdings = Holdings(snapshot)
        departing = [each for each in self.blocked if each.assignment in snapshot.departing]
        self.reclaim = Reclaim(self.holdings, self.capacity, departing)

    def decide(self) -> Decisions:
        owned, queued = self.due_tasks()
        for reservation, tasks in owned.items():
            self.serve_reservation(reservation, tasks)
        self.serve_guarantees(queued)
        self.renew_backfill(queued)
        self.keep_quotas(queued)
        self.take_turns(queued)
        self.lend_beyond_quotas(queued)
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
        ends = {each.holder: each.end_if_evicted(self.now) for each in borrowers}
        self.cleared_by[task.id] = max(ends.values(), default=None)
        told = {eviction.task for eviction in self.decisions.evictions}
        for borrower in {each.holder for each in borrowers if not each.is_leaving(self.now)} - told:
            self.decisions.evictions.append(Eviction(borrower, task.id))

    def serve_guarantees(self, queued: list[PendingTask]) -> None:
        """Tasks within their groups' guarantees go before all others."""
        if not self.holdings.guarantees:
            return
        for task in self.shares.turns(filter(self.holdings.is_guaranteed, queued)):
            if not self.holdings.is_guaranteed(task) or self.start(task):
                continue
            if self.may_start and self.backfill.is_open_to(task) and self.lacks_only_room(task):
                self.backfill.reserve_in(self.reclaim.room(guarantee), self.confined(task), self.now)
                self.holdings.awaited[task.group] += task.gpus
                self.settled.add(task.id)

    def renew_backfill(self, queued: list[PendingTask]) -> None:
        """A lasting backfill reservation holds until its task starts, or its group has a higher priority."""
        holders = [task for task in queued if task.backfill_since is not None and task.id not in self.settled]
        for holder in sorted(holders, key=lambda task: (task.backfill_since, task.id)):
            if not self.outranked(holder, queued) and not self.start(holder) and self.lacks_only_room(holder):
                self.reserve(holder)

    def keep_quotas(self, queued: list[PendingTask]) -> None:
        """A group's small tasks would refill its quota for ever, so its first overdue task is left room."""
        if not self.quotas.by_group:
            return
        limited = (
            t for t in queued if t.group in self.quotas.by_group and t.gpus and t.id not in self.started
        )
        overdue = (t for t in limited if self.policy.due(t) <= self.now and t.id not in self.cleared_by)
        seen = set()
        for task in self.policy.in_order(overdue, self.now):
            if task.group in seen or why_never(task, self.fleet) or not self.budgets.allow(task, self.now):
                continue
            if self.people.allow(task) and (after := self.quotas.earliest(task, self.now)) < inf:
                seen.add(task.group)
                if not self.outranked(task, queued) and (
                    slot := first_slot(self.reclaim.room(), task, after)
                ):
                    self.quotas.keep(task, self.quotas.earliest(task, slot.start))

    def outranked(self, task: PendingTask, queued: list[PendingTask]) -> bool:
        own, *_ = self.policy.order_key(task, self.now)
        higher = (t for t in queued if t.group == task.group and RANKS[t.priority] < own)
        return any(map(self.lacks_only_room, higher))

    def take_turns(self, queued: list[PendingTask]) -> None:
        """The first task that must wait for a set of nodes gets a backfill reservation.

        A group that backfilled beyond its share would never have the first turn, and its large task would
        starve. So its tasks stop passing one of its own that came `MAX_PASSING_S` before them.
        """
        if self.is_full_for(queued):
            return
        hopeful: list[PendingTask] = []  # one task of each shape that might still be served
        cutoffs: dict[tuple[int, tuple[NodeSet, ...]], float] = {}  # by group and nodes
        for turn, task in enumerate(self.shares.turns(t for t in queued if t.id not in self.started), 1):
            queue, cutoff = (task.group, self.fleet.node_sets(task)), task.submitted + MAX_PASSING_S
            if task.submitted > cutoffs.get(queue, inf):
                continue
            if task.id not in self.settled and not self.start(task) and self.needs_backfill(task):
                self.reserve(task)
            if task.id in self.backfill.tasks:
                self.backfill.close_behind(task)
            if cutoff < self.now and queue not in cutoffs and self.lacks_only_room(task):
                cutoffs[queue] = cutoff
            if turn % TURNS_PER_CHECK == 0:
                if self.is_full_for(queued):
                    return
                hopeful = list(dropwhile(self.is_hopeless, hopeful or self.shortest_of_each_shape(queued)))
                if not hopeful:
                    return

    def is_full_for(self, tasks: list[PendingTask]) -> bool:
        """Whether no GPU is idle, and each of the tasks needs an idle one."""
        return self.reclaim.room().is_full and all(task.gpus and not task.preemptible for task in tasks)

    def shortest_of_each_shape(self, tasks: list[PendingTask]) -> list[PendingTask]:
        longest_first = sorted(tasks, key=attrgetter("limit_s"), reverse=True)
        sets = self.fleet.node_sets
        return list({(sets(t), t.roles, t.preemptible, t.least_run_s): t for t in longest_first}.values())

    def is_hopeless(self, task: PendingTask) -> bool:
        """Whether this cycle has neither room nor a reservation left for the task, or for a longer one."""
        if task.preemptible and self.snapshot.reservations:
            return False
        if task.least_run_s is not None or self.could_be_overtaken(task):
            return False
        return not self.reclaim.room().fit(task)

    def lend_beyond_quotas(self, queued: list[PendingTask]) -> None:
        """Lend the GPUs that are still idle, but not in a cluster whose own scheduler starts tasks late."""
        if not self.quotas.ceilings:
            return
        waiting = (t for t in queued if t.id not in self.settled and self.quotas.may_borrow(t, self.now))
        for task in self.shares.turns(waiting):
            if not (self.may_start and self.quotas.may_borrow(task, self.now) and self.has_allowance(task)):
                continue
            ours = self.holdings.on_own_nodes(self.people.confined(task))
            if ours and (start := self.place(ours) or self.borrow(ours)):
                self.charge(task, start)
                self.record(start._replace(beyond_quota=self.holdings.is_past_quota(task.group)))

    def lacks_only_room(self, task: PendingTask) -> bool:
        if task.id in self.settled:
            return False
        return self.is_within_limits(self.affordable(task)) and not why_never(task, self.fleet)

    def affordable(self, task: PendingTask) -> PendingTask:
        """With its slice of memory as the largest part that is within its limits, or else as the least."""
        if not task.requirements.gpu_slice_gib:
            return task
        *larger, least = slices.sizes(task, self.fleet)
        return next(filter(self.is_within_limits, larger), least)

    def confined(self, task: PendingTask) -> PendingTask:
        """To the GPUs and pools in which its limits let it start."""
        return self.people.confined(self.affordable(task))

    def is_within_limits(self, task: PendingTask) -> bool:
        in_quota = self.quotas.allow(task, self.now)
        return in_quota and self.has_allowance(task) and self.holdings.could_ever_start(task)

    def has_allowance(self, task: PendingTask) -> bool:
        return self.budgets.allow(task, self.now) and self.people.allow(task)

    def start(self, task: PendingTask) -> bool:
        """Start the task whole; or else evict borrowers for it; or else start a piece of it."""
        if any(map(self.start_whole, slices.sizes(task, self.fleet))):
            return True
        if self.holdings.has_borrowing and self.take_back(self.affordable(task)):
            return False
        if task.least_run_s is None or not self.may_start or not self.budgets.allow(task, self.now):
            return False
        piece = longest_piece(task, self.backfill, self.quotas)
        return piece is not None and self.start_whole(piece)

    def start_whole(self, task: PendingTask) -> bool:
        """Start the task on free GPUs, or else on borrowed ones."""
        if not self.may_start or not self.is_within_limits(task):
            return False
        if not self.holdings.leaves_guarantees(task) or self.quotas.over_ceiling(task, self.now) > 0:
            return False
        confined = self.people.confined(task)
        if start := self.place(confined) or self.borrow(confined):
            self.charge(task, start)
            self.record(start)
        return start is not None

    def take_back(self, task: PendingTask) -> bool:
        """Evict borrowers if that makes room for the task, and keep the room for it."""
        if not (self.may_start and self.is_within_limits(task) and self.holdings.leaves_guarantees(task)):
            return False
        over_ceiling = self.quotas.over_ceiling(task, self.now)
        if not (preemption := self.reclaim.plan(self.people.confined(task), over_ceiling)):
            return False
        if task.backfill_since is not None or not self.holdings.is_guaranteed(task):
            self.make_lasting(task)  # or a later task's lasting reservation would take what is freed
        assignments, start, borrowers = preemption
        self.backfill.hold(task, assignments, start)
        self.reclaim.evict(preemption, task)
        self.charge(task, Start(task.id, assignments, start + task.limit_s))
        self.decisions.evictions += [Eviction(each, task.id) for each in borrowers]
        self.cleared_by[task.id] = start
        self.settled.add(task.id)
        return True

    def charge(self, task: PendingTask, start: Start) -> None:
        task = slices.as_placed(task, start.assignments)
        self.shares.charge(task)
        self.holdings.charge(task, start.end)
        self.quotas.charge(task, self.now, start.end)
        self.budgets.charge(task, self.now, start.end)
        self.people.charge_start(task, start.assignments, start.end)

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
        return self.could_be_overtaken(task) and self.may_start and self.lacks_only_room(task)

    def could_be_overtaken(self, task: PendingTask) -> bool:
        """Whether it is first in line for its nodes, and they have idle GPUs on which others could start."""
        if not self.backfill.is_open_to(task):
            return False
        return not task.gpus or any(map(self.reclaim.room().has_idle_gpus, self.fleet.node_sets(task)))

    def reserve(self, task: PendingTask) -> None:
        task = self.confined(task)
        if self.holdings.has_borrowing:
            self.backfill.reserve_in(self.reclaim.room(), task, self.holdings.keep_room(task))
        else:
            self.backfill.reserve(task)
        self.settled.add(task.id)
        self.make_lasting(task)

    def make_lasting(self, task: PendingTask) -> None:
        """The first reservation on a set of nodes lasts, so that later arrivals cannot starve its task."""
        if (nodes := self.fleet.node_sets(task)) not in self.lasting:
            self.lasting.add(nodes)
            self.decisions.backfill.add(task.id)

    def record(self, start: Start) -> None:
        self.decisions.starts.append(start)
        self.started.add(start.task)
        self.settled.add(start.task)
