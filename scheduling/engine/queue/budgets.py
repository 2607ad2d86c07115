"""A task starts only if the budget covers it to the end of its time limit."""

from collections.abc import Mapping, Sequence

from scheduling.engine.queue.snapshot import Budget, Group, PendingTask

ROUNDING_GPU_S = 1


class Budgets:
    def __init__(self, groups: Mapping[int, Group]) -> None:
        self.by_group = {key: group.budgets for key, group in groups.items() if group.budgets}

    def allow(self, task: PendingTask, start: float) -> bool:
        return task.group not in self.by_group or cover(self.by_group[task.group], task, start)

    def charge(self, task: PendingTask, start: float, end: float) -> None:
        if budgets := self.by_group.get(task.group):
            self.by_group[task.group] = after(budgets, task.gpus, start, end)


def cover(budgets: Sequence[Budget], task: PendingTask, start: float) -> bool:
    return all(
        _cost(task.gpus, start, start + task.limit_s, each) <= max(0, each.left_gpu_s) + ROUNDING_GPU_S
        for each in budgets
    )


def after(budgets: Sequence[Budget], gpus: float, start: float, end: float) -> list[Budget]:
    """What is left once these GPUs are paid for."""
    return [each._replace(left_gpu_s=each.left_gpu_s - _cost(gpus, start, end, each)) for each in budgets]


def _cost(gpus: float, start: float, end: float, budget: Budget) -> float:
    return gpus * max(0, min(end, budget.end) - max(start, budget.start))
