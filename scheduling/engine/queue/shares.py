"""Groups' use, and whose turn it is."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from scheduling.engine.queue.policy import HOUR, QueuePolicy
from scheduling.engine.queue.snapshot import Group, PendingTask

# What a group holds counts as if it were kept this much longer, or a start would cost nothing at first.
LOOK_AHEAD_S = 12 * HOUR
NOTHING = 1e-30


def use_per_weight(group: Group, policy: QueuePolicy) -> float:
    return policy.decayed(group.recent_gpus, LOOK_AHEAD_S, group.held_gpus) / group.weight


class Shares:
    """Each group's part of everyone's use per weight. What this cycle starts adds to it, even beyond 1."""

    def __init__(self, groups: Mapping[int, Group], now: float, policy: QueuePolicy) -> None:
        self.groups, self.now, self.policy = groups, now, policy
        self.gpus = defaultdict(float, {key: use_per_weight(each, policy) for key, each in groups.items()})
        self.cpus = defaultdict(float, {key: each.held_cpus / each.weight for key, each in groups.items()})
        self.all_gpus, self.all_cpus = (max(sum(each.values()), NOTHING) for each in (self.gpus, self.cpus))

    def charge(self, task: PendingTask, run_s: float = LOOK_AHEAD_S) -> None:
        self.gpus[task.group] += self._use_of(task, run_s)
        self.cpus[task.group] += task.cpus / self.groups[task.group].weight

    def _use_of(self, task: PendingTask, run_s: float) -> float:
        return self.policy.decayed(0, run_s, task.gpus) / self.groups[task.group].weight

    def part(self, group: int) -> float:
        return self.gpus[group] / self.all_gpus

    def _part_with(self, task: PendingTask) -> float:
        """The group's part halfway through the task, so that long tasks gain nothing on short ones.

        It is at most doubled, or else a huge task would never have a turn. Without GPUs, CPUs held decide.
        """
        if not task.gpus:
            return self.cpus[task.group] / self.all_cpus
        use = self.gpus[task.group]
        return (use + min(use, self._use_of(task, task.expected_s / 2))) / self.all_gpus

    def turn_key(self, task: PendingTask) -> tuple[float, float, int, int]:
        due, part = self.policy.due(task), round(self._part_with(task), 9)  # rounding errors break no tie
        return self.policy.score(due, part, self.now), due, task.id, task.group

    def turns(self, tasks: Iterable[PendingTask]) -> Iterator[PendingTask]:
        """Each task once, in turn. A charge that the caller makes between two answers counts at once."""
        queues = defaultdict(list)
        for task in reversed(self.policy.in_order(tasks, self.now)):
            queues[task.group].append(task)
        heap = sorted(self.turn_key(queue[-1]) for queue in queues.values())
        while heap:
            queue = queues[heapq.heappop(heap)[-1]]
            yield queue.pop()
            if queue:
                heapq.heappush(heap, self.turn_key(queue[-1]))
