"""Groups' use, and whose turn it is."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from scheduling.engine.queue.policy import HOUR, QueuePolicy
from scheduling.engine.queue.snapshot import Group, PendingTask

# What a group holds counts as if it were kept this much longer, or a start would cost nothing at first.
LOOK_AHEAD_S = 12 * HOUR
LEAST_USE = 1e-30  # in all, so that it can be divided by


def use_per_weight(group: Group, policy: QueuePolicy, now: float) -> float:
    elapsed_s = 0 if group.as_of is None else now - group.as_of
    return policy.decayed(group.recent_gpus, elapsed_s + LOOK_AHEAD_S, group.held_gpus) / group.weight


def holding_more(group: Group, policy: QueuePolicy, since: float, gpus: float, cpus: int = 0) -> Group:
    """The group once it has held this much more from `since`. The amounts may be negative."""
    as_of = since if group.as_of is None else group.as_of
    now = max(since, as_of)
    recent_gpus = policy.decayed(group.recent_gpus, now - as_of, group.held_gpus)
    return group._replace(
        held_gpus=group.held_gpus + gpus,
        held_cpus=group.held_cpus + cpus,
        recent_gpus=recent_gpus + policy.decayed(0, now - since, gpus),
        as_of=now,
    )


class Shares:
    """Each group's part of everyone's use per weight. What this cycle starts adds to it, even beyond 1."""

    def __init__(self, groups: Mapping[int, Group], now: float, policy: QueuePolicy) -> None:
        self.groups, self.now, self.policy = groups, now, policy
        self.gpus = defaultdict(float, {key: use_per_weight(g, policy, now) for key, g in groups.items()})
        self.cpus = defaultdict(float, {key: g.held_cpus / g.weight for key, g in groups.items()})
        self.all_gpus = max(sum(self.gpus.values()), LEAST_USE)
        self.all_cpus = max(sum(self.cpus.values()), LEAST_USE)

    def charge(self, task: PendingTask, run_s: float = LOOK_AHEAD_S) -> None:
        self.gpus[task.group] += self._use_of(task, run_s)
        self.cpus[task.group] += task.cpus / self.groups[task.group].weight

    def _use_of(self, task: PendingTask, run_s: float) -> float:
        return self.policy.decayed(0, run_s, task.gpus) / self.groups[task.group].weight

    def _part_with(self, task: PendingTask) -> float:
        """The group's part halfway through the task, so that long tasks gain nothing on short ones.

        It is at most doubled, or else a huge task would never have a turn. Without GPUs, CPUs held decide.
        """
        if not task.gpus:
            return self.cpus[task.group] / self.all_cpus
        use = self.gpus[task.group]
        return (use + min(use, self._use_of(task, task.expected_s / 2))) / self.all_gpus

    def _turn_key(self, task: PendingTask) -> tuple[float, float, int, int]:
        due, part = self.policy.due(task), round(self._part_with(task), 9)  # rounding errors break no tie
        return self.policy.score(due, part, self.now), due, task.id, task.group

    def turns(self, tasks: Iterable[PendingTask]) -> Iterator[PendingTask]:
        """Each task once, in turn. A charge that the caller makes between two answers counts at once."""
        by_group = defaultdict(list)
        for task in tasks:
            by_group[task.group].append(task)
        queues = {group: self.policy.in_order(queue, self.now)[::-1] for group, queue in by_group.items()}
        heap = sorted(self._turn_key(queue[-1]) for queue in queues.values())
        while heap:
            queue = queues[heapq.heappop(heap)[-1]]
            yield queue.pop()
            if queue:
                heapq.heappush(heap, self._turn_key(queue[-1]))
