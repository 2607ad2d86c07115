"""Why each task that did not start is waiting.

A message stays the same while its cause does, so that it is seldom written.
"""

from functools import cache, lru_cache
from itertools import chain

from scheduling.engine.messages import Message
from scheduling.engine.queue.capacity import Capacity
from scheduling.engine.queue.cycle import Cycle
from scheduling.engine.queue.decisions import Reason, Wait
from scheduling.engine.queue.refusals import UNITS, why_never
from scheduling.engine.queue.snapshot import PendingTask, Role

QUOTA_KEPT = Wait(Reason.QUOTA, Message("wait_quota_kept"))


def explain(cycle: Cycle) -> dict[int, Wait]:
    """For a cycle that has decided."""
    owned, _ = cycle.due_tasks()
    queued = [t for t in cycle.snapshot.pending if t.reservation is None and t.id not in cycle.started]
    cycle.backfill.place()
    waits = Causes(cycle).of_all(queued)
    for reservation, tasks in owned.items():
        waits |= inside_reservation(cycle, reservation, [t for t in tasks if t.id not in cycle.started])
    return waits


@cache
def standard_wait(reason: Reason) -> Wait:
    return Wait(reason, Message(f"wait_{reason}"))


@cache
def over_quota(quota: float, code: str = "wait_quota") -> Wait:
    return Wait(Reason.QUOTA, Message(code, quota=quota))


class Causes:
    """Finds what is in a task's way by taking away one kind of allocation after another, until it fits."""

    def __init__(self, cycle: Cycle) -> None:
        self.cycle = cycle
        fleet, now = cycle.fleet, cycle.now
        backfill, blocked = set(map(id, cycle.backfill.allocations)), set(map(id, cycle.blocked))
        firm = [each for each in chain.from_iterable(cycle.capacity.timelines) if id(each) not in backfill]
        present = [each for each in firm if each.start <= now]
        self.layers = {
            Reason.STARTING_LIMIT: cycle.capacity,
            Reason.BEHIND_PROMISE: Capacity(fleet, now, firm),
            Reason.RESERVED: Capacity(fleet, now, present),
            Reason.BLOCKED: Capacity(fleet, now, [each for each in present if id(each) not in blocked]),
        }

    def of_all(self, tasks: list[PendingTask]) -> dict[int, Wait]:
        """Tasks of one shape and length wait for the same reason, so the search is made once."""
        waits, known = {}, {}
        for task in tasks:
            if not (wait := self._own_cause(task := self._as_held_up(task))):
                shape = (self.cycle.fleet.node_sets(task), task.roles, task.limit_s)
                if shape not in known:
                    known[shape] = self._in_the_way(task)
                wait = known[shape]
            waits[task.id] = wait
        return waits

    def _as_held_up(self, task: PendingTask) -> PendingTask:
        """A slice that has room on a small GPU is held up by the limit that keeps it to larger ones."""
        has_room = task.requirements.gpu_slice_gib and self.cycle.capacity.fit(task)
        return self.cycle.people.confined(task) if has_room else self.cycle.confined(task)

    def _own_cause(self, task: PendingTask) -> Wait | None:
        cycle = self.cycle
        if refusal := why_never(task, cycle.fleet):
            return refusal
        if cycle.snapshot.paused:
            return standard_wait(Reason.PAUSED)
        if task.not_before and task.not_before > cycle.now:
            return standard_wait(Reason.DEFERRED)
        if task.id in cycle.cleared_by:
            return Wait(Reason.EVICTING, Message("wait_borrowers"))
        if not cycle.budgets.allow(task, cycle.now):
            return standard_wait(Reason.BUDGET)
        if personal := cycle.people.wait(task):
            return personal
        if cycle.quotas.exceeded(task, cycle.now):
            return self._over_quota(task)
        if not cycle.quotas.allow(task, cycle.now):
            return QUOTA_KEPT
        if not cycle.holdings.could_ever_start(task):
            return Wait(Reason.GUARANTEED, Message("wait_guaranteed_for_good"))
        if not cycle.holdings.leaves_guarantees(task) and self.layers[Reason.BEHIND_PROMISE].fit(task):
            return standard_wait(Reason.GUARANTEED)
        if cycle.backfill.starts.get(task.id) == cycle.now and not cycle.may_start:
            return standard_wait(Reason.STARTING_LIMIT)
        if task.id in cycle.settled:
            firm, present = self.layers[Reason.BEHIND_PROMISE], self.layers[Reason.RESERVED]
            reserved = not firm.fit(task) and present.fit(task)
            return standard_wait(Reason.RESERVED if reserved else Reason.PROMISED)
        return None

    def _over_quota(self, task: PendingTask) -> Wait:
        quotas, now = self.cycle.quotas, self.cycle.now
        quota, ceiling = quotas.by_group[task.group].max_gpus, quotas.ceilings.get(task.group)
        if ceiling is None:
            return over_quota(quota)
        if quotas.over_ceiling(task, now, now + task.limit_s) > 0 and task.preemptible:
            return over_quota(ceiling, "wait_ceiling")
        if task.preemptible:
            return over_quota(quota, "wait_to_borrow") if quotas.may_borrow(task, now) else QUOTA_KEPT
        return over_quota(quota, "wait_quota_unless_preemptible")

    def _in_the_way(self, task: PendingTask) -> Wait:
        for reason, capacity in self.layers.items():
            if capacity.fit(task) and not (reason is Reason.STARTING_LIMIT and self.cycle.may_start):
                return standard_wait(reason)
        return busy(task.roles, task.requirements.gpu_slice_gib)


@lru_cache(maxsize=1024)
def busy(roles: tuple[Role, ...], slice_gib: float) -> Wait:
    return Wait(Reason.BUSY, Message("wait_busy", needs=needs(roles, slice_gib)))


def needs(roles: tuple[Role, ...], slice_gib: float) -> str:
    role, *others = roles
    if others:
        return Message("its_replicas", n=sum(each.replicas for each in roles))
    amounts = [Message(unit, n=n) for unit, n in zip(UNITS, role.need, strict=True) if n]
    if slice_gib:
        amounts[0] = Message("gpu_slice", gib=slice_gib)
    *first, last = amounts or [Message("it_object")]
    each = Message("and_last", first=first, last=last) if first else last
    return Message("replicas_of", replicas=role.replicas, each=each) if role.replicas > 1 else each


def inside_reservation(cycle: Cycle, reservation: int, tasks: list[PendingTask]) -> dict[int, Wait]:
    if reservation not in cycle.inside:
        return {task.id: standard_wait(Reason.RESERVATION_NOT_STARTED) for task in tasks}
    fleet = cycle.inside[reservation].capacity.fleet
    return {task.id: why_never(task, fleet) or wait_inside(cycle, task) for task in tasks}


def wait_inside(cycle: Cycle, task: PendingTask) -> Wait:
    if cycle.snapshot.paused:
        return standard_wait(Reason.PAUSED)
    if task.id in cycle.cleared_by:
        return standard_wait(Reason.EVICTING if cycle.cleared_by[task.id] else Reason.BLOCKED)
    lack = Reason.RESERVATION_FULL if cycle.may_start else Reason.STARTING_LIMIT
    return cycle.people.wait(task) or standard_wait(lack)
