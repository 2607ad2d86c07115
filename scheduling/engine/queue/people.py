"""Limits on one person: a pool's on their GPUs and hours, and a student's share of a reservation."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from scheduling.engine.fleet import LimitKey
from scheduling.engine.messages import Message
from scheduling.engine.queue import budgets
from scheduling.engine.queue.decisions import Reason, Wait
from scheduling.engine.queue.quotas import Quota
from scheduling.engine.queue.snapshot import PendingTask, PersonalLimit, Snapshot, Span
from scheduling.engine.resources import Assignment, gpus_of


class People:
    def __init__(self, snapshot: Snapshot) -> None:
        self.fleet, self.now, self.limits = snapshot.fleet, snapshot.now, dict(snapshot.personal_limits)
        spans = defaultdict(list)
        for each in snapshot.allocations if self.limits else ():
            if each.limit:
                spans[each.limit].append(Span(each.start, each.end, gpus_of(each)))
        self.quotas = {
            key: Quota(limit.gpus, spans[key]) for key, limit in self.limits.items() if limit.gpus is not None
        }

    def allow(self, task: PendingTask) -> bool:
        """Whether its owner's limits let the task start in at least one of its pools."""
        keys = _keys(task)
        return not keys or not all(self._reason(task, key) for key in keys)

    def confined(self, task: PendingTask) -> PendingTask:
        """The task without the pools in which its owner has too little left, unless that is all of them."""
        if len(keys := _keys(task)) < 2:
            return task
        pools = tuple(str(key[1]) for key in keys if not self._reason(task, key))
        return replace(task, requirements=task.requirements._replace(pools=pools)) if pools else task

    def wait(self, task: PendingTask) -> Wait | None:
        if self.allow(task):
            return None
        key = _keys(task)[0]
        reason = self._reason(task, key)
        assert reason is not None
        quota = self.limits[key].gpus or 0
        if reason is Reason.STUDENT_SHARE and task.gpus > quota:  # as when the share has been lowered
            return Wait(reason, Message("wait_over_student_share", quota=quota))
        return Wait(reason, Message(f"wait_{reason}", quota=quota, pool=key[1]))

    def will_allow(self, task: PendingTask) -> bool:
        """`allow`, once the owner's other work has ended."""
        limits = [self.limits.get(key, PersonalLimit()) for key in _keys(task)]
        return not limits or any(
            (each.gpus is None or task.gpus <= each.gpus) and budgets.cover(each.budgets, task, self.now)
            for each in limits
        )

    def only_quota(self, task: PendingTask) -> Quota | None:
        """The owner's quota, if the task has only one place to run."""
        keys = _keys(task)
        return self.quotas.get(keys[0]) if len(keys) == 1 else None

    def key_on(self, task: PendingTask, node: int) -> LimitKey | None:
        if task.owner is None:
            return None
        return task.owner, task.reservation or self.fleet.nodes[self.fleet.index_of[node]].pool

    def charge_start(self, task: PendingTask, assignments: Iterable[Assignment], end: float) -> None:
        for each in assignments if task.owner is not None else ():
            self.charge(self.key_on(task, each.node), gpus_of(each), end)

    def charge(self, key: LimitKey | None, gpus: float, end: float) -> None:
        if key and (limit := self.limits.get(key)):
            self.limits[key] = limit._replace(budgets=budgets.after(limit.budgets, gpus, self.now, end))
            if quota := self.quotas.get(key):
                quota.add(self.now, end, gpus)

    def _reason(self, task: PendingTask, key: LimitKey) -> Reason | None:
        if (limit := self.limits.get(key)) and not budgets.cover(limit.budgets, task, self.now):
            return Reason.PERSONAL_BUDGET
        quota = self.quotas.get(key)
        if quota and quota.peak(self.now, self.now + task.limit_s) + task.gpus > quota.max_gpus:
            return Reason.STUDENT_SHARE if task.reservation else Reason.PERSONAL_QUOTA
        return None


def _keys(task: PendingTask) -> list[LimitKey]:
    """The owner's limits: one for each place where the task could run."""
    if task.owner is None or not task.gpus:
        return []
    places = (task.reservation,) if task.reservation else task.requirements.pools
    return [(task.owner, place) for place in places]
