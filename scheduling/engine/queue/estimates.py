"""When waiting tasks would start if nothing else arrived, and how good such estimates prove."""

from collections.abc import Iterable, Iterator, Sequence

from scheduling.engine.queue import slices
from scheduling.engine.queue.borrowing import most_gpus
from scheduling.engine.queue.cycle import Cycle
from scheduling.engine.queue.lanes import RoughStarts
from scheduling.engine.queue.playback import Playback
from scheduling.engine.queue.refusals import why_never
from scheduling.engine.queue.snapshot import PendingTask, Snapshot

# The sum of `Playback.size` over its steps. It plays about 500 tasks through on a small fleet, and it is a
# count so that the same queue always gets the same answers.
MAX_EFFORT = 150_000
ROUGH_EFFORT = 4  # of each start after that
SHORT_WAIT_S = 600


class Estimation:
    """The `starts` of a decided cycle's waiting tasks, or at least of those in `only`.

    The policy is played forward for as long as the effort lasts, and later starts are rough. Iterating does
    the work and gives each step's effort, so that the caller can do something else in between.
    """

    def __init__(
        self, cycle: Cycle, *, likely: bool, only: Iterable[int] | None = None, effort: int = MAX_EFFORT
    ) -> None:
        tasks = (t for t in cycle.snapshot.pending if not cycle.snapshot.paused and _will_start(t, cycle))
        self.playback, self.effort = Playback(cycle, tasks, likely=likely), effort
        self.starts, self.wanted = self.playback.starts, set(self.playback.pending if only is None else only)
        self.not_before = {} if likely else cycle.backfill.starts

    def __iter__(self) -> Iterator[int]:
        playback, effort = self.playback, self.effort
        while playback.size <= effort and any(task in playback.pending for task in self.wanted):
            effort -= playback.size
            yield playback.size
            if not playback.step():
                return
        wanted = playback.pending.keys() & self.wanted
        for task, start in RoughStarts(playback) if wanted else ():
            self.starts[task] = max(start, self.not_before.get(task, start))
            wanted.discard(task)
            if not wanted:
                return
            yield ROUGH_EFFORT

    def finish(self) -> dict[int, float]:
        for _ in self:
            pass
        return self.starts


def has_predictions(snapshot: Snapshot) -> bool:
    """Without any, likely starts are the same as those by limits."""
    ends_early = any(each.likely_end < each.end for each in snapshot.allocations)
    return ends_early or any(task.likely_s < task.limit_s for task in snapshot.pending)


def _will_start(task: PendingTask, cycle: Cycle) -> bool:
    """False if only a person can end its wait."""
    task = task if task.reservation else slices.sizes(task, cycle.fleet)[-1]
    if not cycle.people.will_allow(task):
        return False
    if task.reservation is not None:
        inside = cycle.inside.get(task.reservation)
        exists = bool(cycle.interiors.of_reservation.get(task.reservation))
        return exists and not (inside and why_never(task, inside.capacity.fleet))
    within_limits = (
        cycle.budgets.allow(task, cycle.now)
        and task.gpus <= most_gpus(cycle.snapshot.groups[task.group], task.preemptible)
        and cycle.holdings.could_ever_start(task)
    )
    return within_limits and not why_never(task, cycle.fleet)


def accuracy(waits: Sequence[tuple[float, float]]) -> tuple[int, float | None]:
    """Of waits as told and as they came: how many were not both short, and the part of those that was good.

    Good is within a factor of two, once a short wait has been added to both.
    """
    scored = [(told, real) for told, real in waits if max(told, real) >= SHORT_WAIT_S]
    good = sum(
        0.5 <= (max(told, 0) + SHORT_WAIT_S) / (max(real, 0) + SHORT_WAIT_S) <= 2 for told, real in scored
    )
    return len(scored), good / len(scored) if scored else None
