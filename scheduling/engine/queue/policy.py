"""The order of the queue.

Whoever has waited longest goes first, less two penalties in hours: one for the task's expected length, and
one for its group's part of everyone's recent use.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from scheduling.engine.queue.snapshot import PendingTask, Priority

HOUR = 3600
DAY = 24 * HOUR
SMALL_GPUS = 8
RANKS = {priority: rank for rank, priority in enumerate(Priority)}
HIGH = RANKS[Priority.HIGH]

OrderKey = tuple[int, float, int]  # the rank of its priority, when it is due, and its id


@dataclass(frozen=True, slots=True)
class QueuePolicy:
    length_penalty_h: float = 72  # what the longest tasks approach
    long_task_h: float = 24  # a task that is expected to run this long gets half of that
    use_penalty_h: float = 4  # for a tenth of the recent use; each further tenth about doubles it
    half_life_h: float = 14 * 24  # of use
    overdue_credit_h: float = 12  # waiting counts until this long after a task is due

    def due(self, task: PendingTask) -> float:
        """When the task has waited out its length penalty.

        A large task counts as longer, but only by the root of its size: it already waits longer for room.
        """
        scale = (task.gpus / SMALL_GPUS) ** 0.5 if task.gpus > SMALL_GPUS else 1
        return task.submitted + self.length_penalty_s(task.expected_s * scale)

    def length_penalty_s(self, run_s: float) -> float:
        return self.length_penalty_h * HOUR * run_s / (run_s + self.long_task_h * HOUR)

    def use_penalty_s(self, part: float) -> float:
        """Slight for a small part of the use. For a large one it is so steep that weights alone decide."""
        return self.use_penalty_h * HOUR * (2 ** (10 * part) - 1 if part < 1 else 1023 * part)

    def score(self, due: float, part: float, now: float) -> float:
        """Lower goes first. The credit is bounded, so that a backlog gains no share by being old."""
        return self.use_penalty_s(part) + max(due - now, -self.overdue_credit_h * HOUR)

    def in_order(self, tasks: Iterable[PendingTask], now: float) -> list[PendingTask]:
        """Within one group or reservation."""
        return sorted(tasks, key=lambda task: self.order_key(task, now))

    def order_key(self, task: PendingTask, now: float) -> OrderKey:
        """Each day that a task is overdue lifts it by one priority, but never to urgent."""
        rank, due = RANKS[task.priority], self.due(task)
        if rank > HIGH and now - due >= DAY:
            rank = max(HIGH, rank - int((now - due) // DAY))
        return rank, due, task.id

    def decayed(self, recent_gpus: float, elapsed_s: float, held_gpus: float = 0) -> float:
        """The recent use of a group that has since held `held_gpus` for `elapsed_s`."""
        return held_gpus + (recent_gpus - held_gpus) * 0.5 ** (elapsed_s / HOUR / self.half_life_h)


DEFAULT_POLICY = QueuePolicy()
