"""How far a scenario's resumable tasks have come. A run after the first begins with a restart."""

from dataclasses import replace

from scheduling.engine.carbon import Progress
from scheduling.engine.queue import PendingTask
from scheduling.replay.scenario import Scenario

ROUNDING_S = 0.001


class Resumables:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.running: dict[int, PendingTask] = {}  # each kept to the site of its checkpoint
        self.limits_used: list[float] = []  # by those that have ended
        self._progress: dict[int, Progress] = {}

    def progress(self, task: int) -> Progress | None:
        """None if the task is not resumable."""
        truth = self.scenario.tasks[task]
        if truth.resume_cost_s is None:
            return None
        return self._progress.get(task) or Progress(truth.limit_s, truth.resume_cost_s)

    def needed_s(self, task: int) -> float:
        """How long the task's next run lasts if nothing stops it. The engine is never told this."""
        truth, progress = self.scenario.tasks[task], self._progress.get(task)
        return truth.duration_s if progress is None else progress.left_s - truth.limit_s + truth.duration_s

    def begin(self, task: PendingTask, site: str, now: float) -> None:
        if progress := self.progress(task.id):
            pools = tuple(dict.fromkeys(node.pool for node in self.scenario.nodes if node.site == site))
            wanted = task.requirements._replace(pools=pools)
            self.running[task.id] = replace(task, requirements=wanted, backfill_since=None)
            self._progress[task.id] = progress._replace(running_since=now)

    def end(self, key: int, now: float) -> PendingTask | None:
        """The task as it waits again, if this was only a pause."""
        if not (task := self.running.pop(key, None)):
            return None
        truth, before = self.scenario.tasks[key], self._progress.pop(key)
        assert before.running_since is not None
        lost_s = 0 if before.used_s is None else before.restart_s
        used_s = (before.used_s or 0) + max(0, now - before.running_since - lost_s)
        if used_s > min(truth.duration_s, truth.limit_s) - ROUNDING_S:
            self.limits_used.append(used_s / truth.limit_s)
            return None
        left_s = truth.limit_s - used_s + before.restart_s
        self._progress[key] = Progress(left_s, before.restart_s, used_s, paused_at=now)
        return replace(task, limit_s=left_s)
