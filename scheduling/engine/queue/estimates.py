"""When waiting tasks would start if nothing else arrived, and how good such estimates prove."""

from collections.abc import Iterable, Sequence

from scheduling.engine.queue.borrowing import most_gpus
from scheduling.engine.queue.cycle import Cycle
from scheduling.engine.queue.lanes import RoughStarts
from scheduling.engine.queue.playback import Playback
from scheduling.engine.queue.refusals import why_never
from scheduling.engine.queue.snapshot import PendingTask

# The sum of `Playback.size` over its steps. It plays about 500 tasks through on a small fleet, and it is a
# count so that the same queue always gets the same answers.
MAX_EFFORT = 150_000
SHORT_WAIT_S = 600


def estimate(
    cycle: Cycle, *, likely: bool, only: Iterable[int] | None = None, effort: int = MAX_EFFORT
) -> dict[int, float]:
    """The starts of a decided cycle's waiting tasks, or at least of those in `only`.

    The policy is played forward for as long as the effort lasts, and later starts are rough.
    """
    if cycle.snapshot.paused:
        return {}
    playback = Playback(cycle, (t for t in cycle.snapshot.pending if _will_start(t, cycle)), likely=likely)
    wanted = set(playback.pending if only is None else only)
    while (wanted := playback.pending.keys() & wanted) and (effort := effort - playback.size) >= 0:
        if not playback.step():
            return playback.starts
    starts = playback.starts
    for task, start in RoughStarts(playback) if wanted else ():
        starts[task] = start if likely else max(start, cycle.backfill.starts.get(task, start))
        wanted.discard(task)
        if not wanted:
            break
    return starts


def _will_start(task: PendingTask, cycle: Cycle) -> bool:
    """False if only a person can end its wait."""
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
