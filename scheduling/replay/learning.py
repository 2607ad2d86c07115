"""Run times as the scheduler would have learned them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.queue import Cycle, Estimation, PendingTask, RunTimes, Traits
from scheduling.engine.queue.estimates import MAX_EFFORT
from scheduling.engine.queue.run_times import Run

# A replay estimates at thousands of arrivals, so each gets less effort than a tick's whole queue does.
EFFORT_PER_CYCLE, EFFORT_PER_ARRIVAL = 15_000, 500

Estimator = Callable[[Cycle, Sequence[int]], dict[int, float]]  # the starts of these tasks, which just came


def starts_of(cycle: Cycle, tasks: Sequence[int], *, likely: bool = True) -> dict[int, float]:
    effort = min(MAX_EFFORT, EFFORT_PER_CYCLE + EFFORT_PER_ARRIVAL * len(tasks))
    return Estimation(cycle, likely=likely, only=tasks, effort=effort).finish()


class Learning:
    """Resumable tasks are neither predicted nor learned from. Nor is an evicted run learned from."""

    def __init__(self, owners: Sequence[str]) -> None:
        """The owners are by task."""
        ids = {name: key for key, name in enumerate(dict.fromkeys(owners))}
        self.owners = [ids[name] for name in owners]
        self.run_times = RunTimes()
        self.runs: dict[int, tuple[Run, float]] = {}  # by running task, with its start
        self.changed: set[int] = set()  # the owners whose waiting tasks need predicting

    def admit(self, task: PendingTask) -> None:
        self.changed.add(self.owners[task.id])

    def begin(self, task: PendingTask, now: float) -> None:
        if task.least_run_s is None:
            self.runs[task.id] = self.run_times.begin(self._traits(task)), now
            self.changed.add(self.owners[task.id])

    def end(self, task: PendingTask, now: float, *, evicted: bool) -> None:
        if task.id in self.runs:
            run, start = self.runs.pop(task.id)
            if evicted:
                self.run_times.forget(run)
            else:
                self.run_times.end(run, now - start)
            self.changed.add(self.owners[task.id])

    def predict(self, waiting: Iterable[PendingTask], running: Iterable[Allocation], now: float) -> None:
        """Bring waiting tasks up to date, and running ones that have outlived their prediction."""
        for task in waiting:
            if self.owners[task.id] in self.changed and task.least_run_s is None:
                task.expected_s, task.likely_s = self.run_times.predict(self._traits(task))
        self.changed.clear()
        for each in running:
            if each.likely_end <= now:
                each.likely_end = self._likely_end(each, now)

    def revised(self, allocations: Iterable[Allocation], now: float) -> list[Allocation]:
        """With every running task predicted afresh, which is too slow to do in each cycle."""
        ends = ((each, self._likely_end(each, now)) for each in allocations)
        return [each if end == each.likely_end else replace(each, likely_end=end) for each, end in ends]

    def _likely_end(self, allocation: Allocation, now: float) -> float:
        if allocation.kind is not Kind.TASK or allocation.holder not in self.runs:
            return allocation.likely_end
        run, start = self.runs[allocation.holder]
        return start + self.run_times.likely_s(run.traits, now - start)

    def _traits(self, task: PendingTask) -> Traits:
        return Traits(self.owners[task.id], task.gpus, task.limit_s)
