"""A group never holds more GPUs at once than its quota, counting reservations that have yet to begin.

With a ceiling, its preemptible tasks may go past the quota. They then take none of it from its other work.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from math import inf

from scheduling.engine.queue.snapshot import Group, PendingTask, Span


class Quota:
    """A group's or a person's load as steps: `loads[i]` GPUs from `times[i]` until the next."""

    def __init__(self, max_gpus: float, spans: list[Span]) -> None:
        self.max_gpus = max_gpus
        self.closed_until = -inf
        self.times = [-inf]
        self.loads: list[float] = [0]
        for time, change in sorted(
            edge for start, end, gpus, _ in spans for edge in ((start, gpus), (end, -gpus))
        ):
            if time != self.times[-1]:
                self.times.append(time)
                self.loads.append(self.loads[-1])
            self.loads[-1] += change

    def earliest(self, gpus: float, after: float, length_s: float) -> float:
        if gpus > self.max_gpus:
            return inf
        start = max(after, self.closed_until)
        for step in range(bisect_right(self.times, start) - 1, len(self.times)):
            if self.times[step] >= start + length_s:
                break
            if self.loads[step] + gpus > self.max_gpus:
                start = self.times[step + 1]
        return start

    def peak(self, start: float, end: float) -> float:
        return max(self.loads[bisect_right(self.times, start) - 1 : bisect_left(self.times, end)])

    def add(self, start: float, end: float, gpus: float) -> None:
        for step in range(self._step_at(start), self._step_at(end)):
            self.loads[step] += gpus

    def add_in_turn(self, start: float, end: float, gpus: float) -> None:
        """For estimates, where tasks start in turn: the next is looked for only from here on."""
        self.add(start, end, gpus)
        self.closed_until = start

    def _step_at(self, time: float) -> int:
        step = bisect_left(self.times, time)
        if self.times[step : step + 1] != [time]:
            self.times.insert(step, time)
            self.loads.insert(step, self.loads[step - 1])
        return step


class Quotas:
    def __init__(self, groups: Mapping[int, Group]) -> None:
        self.by_group = {
            key: Quota(group.quota_gpus, list(group.spans))
            for key, group in groups.items()
            if group.quota_gpus is not None
        }
        self.ceilings = {key: g.ceiling_gpus for key, g in groups.items() if g.ceiling_gpus is not None}
        # Of the groups with a ceiling, the load without their preemptible tasks.
        self.firm = {
            key: Quota(self.by_group[key].max_gpus, [s for s in groups[key].spans if not s.preemptible])
            for key in self.ceilings
        }
        self.kept: dict[int, tuple[PendingTask, float]] = {}  # by group: a task, and when it is to start

    def of(self, task: PendingTask) -> Quota | None:
        """The load that must leave room for the task."""
        return (None if task.preemptible else self.firm.get(task.group)) or self.by_group.get(task.group)

    def may_borrow(self, task: PendingTask, start: float) -> bool:
        """Whether the task may start beyond the quota."""
        if not task.preemptible or task.group not in self.ceilings:
            return False
        end = start + task.limit_s
        return self.over_ceiling(task, start, end) <= 0 and not self._kept_from(task, end)

    def over_ceiling(self, task: PendingTask, start: float, end: float | None = None) -> float:
        """By how many GPUs the task would take its group past its ceiling: until `end`, or at `start`."""
        if not task.gpus or task.group not in self.ceilings:
            return 0
        held = self.by_group[task.group].peak(start, end or start + 1e-3)
        return held + task.gpus - self.ceilings[task.group]

    def allow(self, task: PendingTask, start: float) -> bool:
        return not self.exceeded(task, start) and not self._kept_from(task, start + task.limit_s)

    def exceeded(self, task: PendingTask, start: float) -> bool:
        quota = self.of(task)
        if not quota or not task.gpus:
            return False
        return quota.peak(start, start + task.limit_s) + task.gpus > quota.max_gpus

    def keep(self, task: PendingTask, start: float) -> None:
        """From `start`, the group's other tasks must leave room in the quota for this one."""
        self.kept[task.group] = task, start

    def _kept_from(self, task: PendingTask, end: float) -> bool:
        keeper, since = self.kept.get(task.group, (task, inf))
        if keeper.id == task.id or end <= since or not task.gpus:
            return False
        if (quota := self.of(keeper)) not in self._charged(task) or not quota:
            return False
        return quota.peak(since, min(end, since + keeper.limit_s)) + keeper.gpus + task.gpus > quota.max_gpus

    def earliest(self, task: PendingTask, after: float) -> float:
        quota = self.of(task)
        return quota.earliest(task.gpus, after, task.limit_s) if quota and task.gpus else after

    def charge_in_turn(self, task: PendingTask, start: float, end: float) -> None:
        for quota in self._charged(task) if task.gpus else ():
            quota.add_in_turn(start, end, task.gpus)

    def charge(self, task: PendingTask, start: float, end: float) -> None:
        for quota in self._charged(task):
            quota.add(start, end, task.gpus)
        if task.group in self.kept and self.kept[task.group][0].id == task.id:
            del self.kept[task.group]

    def _charged(self, task: PendingTask) -> set[Quota]:
        return {each for each in (self.by_group.get(task.group), self.of(task)) if each}
