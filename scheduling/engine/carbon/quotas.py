"""When groups' quotas will let their tasks start."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hardware.grid.series import Floats
from scheduling.engine.queue import Group, PendingTask
from scheduling.engine.queue.quotas import Quotas


class QuotaForecast(Quotas):
    def __init__(self, groups: Mapping[int, Group], now: float, until: float) -> None:
        super().__init__(groups)
        self.now, self.until = now, until

    def barred(self, task: PendingTask, edges: Floats) -> NDArray[np.bool_]:
        """The periods between these times in which the task would take its group past its quota."""
        if not (quota := self.by_group.get(task.group)):
            return np.zeros(len(edges) - 1, bool)
        times, edges = np.array(quota.times), np.maximum(edges, self.now)
        over = np.concatenate([[0], (np.array(quota.loads) + task.gpus > quota.max_gpus).cumsum()])
        return over[times.searchsorted(edges[1:])] > over[times.searchsorted(edges[:-1], "right") - 1]

    def book(self, task: PendingTask, start: float, end: float, sign: int = 1) -> None:
        if quota := self.by_group.get(task.group):
            quota.add(start, end, sign * task.gpus)

    def join_queue(self, task: PendingTask) -> float | None:
        """Book the task behind those of its group that joined before. None if that is too far off."""
        if (start := self.earliest(task, self.now)) >= self.until:
            return None
        self.charge_ahead(task, start)
        return start
