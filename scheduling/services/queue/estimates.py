"""Recording when each pending task may start.

Playing a long queue forward takes seconds and decides nothing. So a tick does only a slice of it, and the
rest is done between ticks, until the next is asked for. If the process ends, a later tick begins afresh.

The reasons why tasks wait are recorded in every tick, unless the queue is long. They then go with the
estimates, since explaining would take most of a tick, and writing each row twice as long again.
"""

import time
from collections.abc import Iterator, Mapping
from math import inf

from django.db.models import Q

from scheduling.core import bulk, ledger, snapshots
from scheduling.core.bulk import Seconds
from scheduling.engine.queue import Cycle, Reason, Wait
from scheduling.engine.queue.estimates import Estimation, has_predictions
from scheduling.models import Scheduler, Task
from scheduling.services.queue import waits

SLICE = 6000  # of effort, which is all that a queue of some dozens needs
EFFORT_PER_S = 20_000  # over time, which keeps estimates to about a tenth of a processor
SLACK_S = 30  # an estimate that has moved by less is not worth a write
LIKELY_SLACK = 0.05  # nor is a likely start that has moved by this part of the wait: predictions drift
ROWS_PER_LOCK = 1000
LONG_QUEUE = 1000
REST_PER_TASK_S = 0.003  # the least between two rounds of a long queue
STARTS = ("estimated_start", "likely_start")
FIRST_STARTS = ("first_estimated_start", "first_likely_start")


class Estimator:
    """One round of estimates at a time, each for the queue as one cycle left it."""

    def __init__(self) -> None:
        self.steps: Iterator[int] | None = None  # of the round under way; each gives its effort
        self.began_at, self.effort = -inf, 0
        self.waits: dict[int, Wait] = {}  # the latest, so that a round never writes back older ones

    def offer(self, cycle: Cycle, deferred: Mapping[int, str]) -> None:
        """`deferred` has the carbon planner's sentence for each task that it holds back."""
        length = len(cycle.snapshot.pending)
        is_long = length > LONG_QUEUE
        rest_s = max(
            self.effort / EFFORT_PER_S if self.effort > SLICE else 0,
            length * REST_PER_TASK_S if is_long else 0,
        )
        begins_round = not self.steps and not 0 <= cycle.now - self.began_at < rest_s
        if begins_round or not is_long:
            self.waits = waits.of_cycle(cycle, deferred)
        if begins_round:
            self.steps, self.began_at, self.effort = self._round(cycle), cycle.now, 0
        if not is_long:
            waits.save(self.waits)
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

    def _round(self, cycle: Cycle) -> Iterator[int]:
        """A deferred task is told its planned start, which the planner moves if other work needs the room."""
        waiting = [task for task in cycle.snapshot.pending if task.id in self.waits]
        planned = {t.id: t.not_before for t in waiting if self.waits[t.id].reason is Reason.DEFERRED}
        yield from (by_limits := Estimation(cycle, likely=False))
        likely = by_limits
        if has_predictions(cycle.snapshot):
            yield from (likely := Estimation(cycle, likely=True))
        latest = {task.id: self.waits[task.id] for task in waiting if task.id in self.waits}
        rows = _changed(latest, by_limits.starts | planned, likely.starts | planned, cycle.now)
        for first in range(0, len(rows), ROWS_PER_LOCK):
            if first:
                yield SLICE
            _save(rows[first : first + ROWS_PER_LOCK])


estimator = Estimator()


def _changed(
    waiting: Mapping[int, Wait],
    by_limits: Mapping[int, float | None],
    likely: Mapping[int, float | None],
    now: float,
) -> list[bulk.Row]:
    """Each is a reason's code and sentence, the two starts and an id. On a quiet queue there are none."""
    stored = Task.objects.queued().order_by("id").values_list("id", *waits.COLUMNS, *map(Seconds, STARTS))
    rows: list[bulk.Row] = []
    for key, code, sentence, was_by_limits, was_likely in stored:
        if (wait := waiting.get(key)) and (
            (code, sentence) != wait
            or _has_moved(was_by_limits, by_limits.get(key))
            or _has_moved(was_likely, likely.get(key), LIKELY_SLACK * ((was_likely or now) - now))
        ):
            starts = (each and snapshots.moment(each) for each in (by_limits.get(key), likely.get(key)))
            rows.append((wait.reason.value, wait.sentence, *starts, key))
    return rows


def _has_moved(stored: float | None, estimate: float | None, slack_s: float = 0) -> bool:
    if stored is None or estimate is None:
        return (stored is None) != (estimate is None)
    return abs(stored - estimate) > max(slack_s, SLACK_S)


def _save(rows: list[bulk.Row]) -> None:
    """The rows are in order of id. The first estimates that a task is told are also kept, to be scored."""
    pending = Task.objects.queued().filter(id__range=(rows[0][-1], rows[-1][-1])).order_by()
    flagged = pending.annotate(is_untold=Q(first_likely_start=None, started_at=None))
    with ledger.locked():
        is_untold = dict(flagged.values_list("id", "is_untold"))
        first, later = list[bulk.Row](), list[bulk.Row]()
        for row in rows:
            *values, by_limits, likely, key = row
            if likely and is_untold.get(key):
                first.append((*values, by_limits, likely, by_limits, likely, key))
            elif key in is_untold:
                later.append(row)
        if first:
            bulk.update(Task, (*waits.COLUMNS, *STARTS, *FIRST_STARTS), first)
        if later:
            bulk.update(Task, (*waits.COLUMNS, *STARTS), later)
