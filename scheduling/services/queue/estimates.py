"""Recording when each pending task may start.

Playing a long queue forward takes seconds and decides nothing. So a tick does only a slice of it, and the
rest is done between ticks, until the next is asked for. If the process ends, a later tick begins afresh.
"""

import time
from collections.abc import Iterator, Mapping
from math import inf

from django.db.models import F

from scheduling.core import bulk, ledger, snapshots
from scheduling.core.bulk import Seconds
from scheduling.engine.queue import Cycle
from scheduling.engine.queue.estimates import Estimation, has_predictions
from scheduling.models import Scheduler, Task

SLICE = 6000  # of effort, which is all that a queue of some dozens needs
EFFORT_PER_S = 20_000  # over time, which keeps estimates to about a tenth of a processor
SLACK_S = 30  # an estimate that has moved by less is not worth a write
LIKELY_SLACK = 0.05  # nor is a likely start that has moved by this part of the wait: predictions drift
ROWS_PER_LOCK = 1000
COLUMNS = ("estimated_start", "likely_start")


class Estimator:
    """One round of estimates at a time, each for the queue as one cycle left it."""

    def __init__(self) -> None:
        self.steps: Iterator[int] | None = None  # of the round under way; each gives its effort
        self.began_at, self.effort = -inf, 0

    def offer(self, cycle: Cycle, planned: Mapping[int, float]) -> None:
        """`planned` has the starts that the carbon planner has set."""
        is_resting = self.effort > SLICE and 0 <= cycle.now - self.began_at < self.effort / EFFORT_PER_S
        if not self.steps and not is_resting:
            self.steps, self.began_at, self.effort = _round(cycle, planned), cycle.now, 0
        self.do_slice()

    def carry_on(self, least_s: float, most_s: float) -> None:
        """After `least_s` it gives way to a tick that has been asked for."""
        began = time.monotonic()
        while self.steps and (spent_s := time.monotonic() - began) < most_s:
            if spent_s >= least_s and Scheduler.get().nudged:
                return
            self.do_slice()

    def do_slice(self) -> None:
        until = self.effort + SLICE
        for effort in self.steps or ():
            self.effort += effort
            if self.effort > until:
                return
        self.steps = None


estimator = Estimator()


def _round(cycle: Cycle, planned: Mapping[int, float]) -> Iterator[int]:
    yield from (by_limits := Estimation(cycle, likely=False))
    likely = by_limits
    if has_predictions(cycle.snapshot):
        yield from (likely := Estimation(cycle, likely=True))
    waiting = {task.id for task in cycle.snapshot.pending} - cycle.started
    rows = _changed(waiting, {**by_limits.starts, **planned}, {**likely.starts, **planned}, cycle.now)
    for first in range(0, len(rows), ROWS_PER_LOCK):
        if first:
            yield SLICE
        _save(rows[first : first + ROWS_PER_LOCK])


def _changed(
    waiting: set[int], by_limits: Mapping[int, float], likely: Mapping[int, float], now: float
) -> list[bulk.Row]:
    """On a quiet queue there are none."""
    stored = Task.objects.queued().order_by("id").values_list("id", *map(Seconds, COLUMNS))
    return [
        (*(each and snapshots.moment(each) for each in (by_limits.get(key), likely.get(key))), key)
        for key, was_by_limits, was_likely in stored
        if key in waiting
        and (
            _has_moved(was_by_limits, by_limits.get(key))
            or _has_moved(was_likely, likely.get(key), LIKELY_SLACK * ((was_likely or now) - now))
        )
    ]


def _has_moved(stored: float | None, estimate: float | None, slack_s: float = 0) -> bool:
    if stored is None or estimate is None:
        return (stored is None) != (estimate is None)
    return abs(stored - estimate) > max(slack_s, SLACK_S)


def _save(rows: list[bulk.Row]) -> None:
    """The rows are in order of id."""
    pending = Task.objects.queued().filter(id__range=(rows[0][-1], rows[-1][-1])).order_by()
    with ledger.locked():
        still = set(pending.values_list("id", flat=True))
        bulk.update(Task, COLUMNS, [row for row in rows if row[-1] in still])
        untold = pending.filter(first_likely_start=None, started_at=None, likely_start__isnull=False)
        untold.update(first_likely_start=F("likely_start"), first_estimated_start=F("estimated_start"))
