"""Each group's use in a replay."""

from dataclasses import dataclass
from math import inf

from scheduling.engine.queue import Group, QueuePolicy


@dataclass(slots=True)
class Account:
    """As of the last time that it changed."""

    policy: QueuePolicy
    weight: float = 1
    held_gpus: float = 0
    held_cpus: int = 0
    recent_gpus: float = 0
    since: float = -inf

    def at(self, now: float) -> Group:
        recent_gpus = self.policy.decayed(self.recent_gpus, now - self.since, self.held_gpus)
        return Group(self.weight, self.held_gpus, recent_gpus, self.held_cpus)

    def add(self, now: float, gpus: float, cpus: int = 0) -> None:
        self.recent_gpus, self.since = self.at(now).recent_gpus, now
        self.held_gpus += gpus
        self.held_cpus += cpus
