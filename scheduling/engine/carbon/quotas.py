"""When groups' and people's quotas will let their tasks start."""

import numpy as np
from numpy.typing import NDArray

from hardware.grid.series import Floats
from scheduling.engine.queue import PendingTask, Snapshot
from scheduling.engine.queue.people import People
from scheduling.engine.queue.quotas import Quota, Quotas


class QuotaForecast(Quotas):
    def __init__(self, snapshot: Snapshot, until: float) -> None:
        super().__init__(snapshot.groups)
        self.people, self.now, self.until = People(snapshot), snapshot.now, until

    def barred(self, task: PendingTask, edges: Floats) -> NDArray[np.bool_]:
        """The periods between these times in which the task would take its group or owner past a quota."""
        barred, edges = np.zeros(len(edges) - 1, bool), np.maximum(edges, self.now)
        for quota in self._binding(task):
            times = np.array(quota.times)
            over = np.concatenate([[0], (np.array(quota.loads) + task.gpus > quota.max_gpus).cumsum()])
            barred |= over[times.searchsorted(edges[1:])] > over[times.searchsorted(edges[:-1], "right") - 1]
        return barred

    def book(self, task: PendingTask, start: float, end: float, sign: int = 1) -> None:
        for quota in self._binding(task):
            quota.add(start, end, sign * task.gpus)

    def join_queue(self, task: PendingTask) -> float | None:
        """Book the task behind those of its group that joined before. None if that is too far off."""
        if not (binding := self._binding(task)):
            return self.now
        own = self.people.only_quota(task)
        after = own.earliest(task.gpus, self.now, task.limit_s) if own else self.now
        if after >= self.until or (start := self.earliest(task, after)) >= self.until:
            return None
        for quota in binding if task.gpus else ():
            quota.add_in_turn(start, start + task.limit_s, task.gpus)
        return start

    def _binding(self, task: PendingTask) -> list[Quota]:
        return [each for each in (self.by_group.get(task.group), self.people.only_quota(task)) if each]
