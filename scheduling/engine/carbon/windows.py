"""The cheapest windows in which to do a run's work. An unbroken run is the case of one window.

A run is a path through a table. Going right is work, and going down is waiting, so a cell's time is its
row's start plus its column's work:

                 work done: 0    1 h   2 h   3 h
    from now                ●────●                     It runs for an hour,
    1 h later                    │                     pauses for two,
    2 h later                    ●─────●─────●         and runs to its end.

A run that cannot pause has only the first and last columns. Each round of the search allows one more
window, and takes two running minima over the table.
"""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardware.grid.series import Floats

MAX_WINDOWS = 30

Window = tuple[float, float]  # a start and an end


class Price(NamedTuple):
    """A cost per second, as its running total at ascending times."""

    edges: Floats
    totals: Floats

    @classmethod
    def of(cls, edges: Floats, rates: Floats) -> "Price":
        """`rates` hold from each edge to the next."""
        return cls(edges, np.concatenate([[0], (rates * np.diff(edges)).cumsum()]))

    def until(self, times: Floats) -> Floats:
        return np.asarray(np.interp(times, self.edges, self.totals))

    def over(self, windows: tuple[Window, ...]) -> float:
        totals = self.until(np.array(windows))
        return float((totals[:, 1] - totals[:, 0]).sum())


class Pausing(NamedTuple):
    """Where a run may pause, and what that costs."""

    marks: Floats  # the amounts of work after which it may, ascending from 0 to the whole
    chances: Floats  # for each mark, that the run has not ended by then
    restart_s: float  # a window after a pause begins this much before its work does
    penalty: float  # for each pause, beyond the cost of its restart
    least_run_s: float
    least_pause_s: float
    ran_s: float | None = None  # how long it has been running, if it is: a later start is then a pause too


class Course(NamedTuple):
    cost: float
    windows: tuple[Window, ...]


NO_COURSE = Course(inf, ())


def cheapest(
    price: Price, starts: Floats, allowed: NDArray[np.bool_], work_s: float, pausing: Pausing | None = None
) -> Course:
    """The run begins at one of the `allowed` starts, and ends by the last of `starts` plus its work."""
    if pausing:
        return _Search(price, starts, allowed, pausing).run()
    costs = np.where(allowed, price.until(starts + work_s) - price.until(starts), inf)
    start = float(starts[row := costs.argmin()])
    return Course(float(costs[row]), ((start, start + work_s),)) if costs[row] < inf else NO_COURSE


class _Search:
    def __init__(self, price: Price, starts: Floats, allowed: NDArray[np.bool_], pausing: Pausing) -> None:
        self.pausing, marks = pausing, pausing.marks
        self.times = starts[:, None] + marks
        spent = price.until(self.times)
        # What each row costs up to each mark. Work that the run may never reach counts for less.
        self.totals = np.zeros(self.times.shape)
        np.cumsum(np.diff(spent) * pausing.chances[:-1], axis=1, out=self.totals[:, 1:])
        restarts = spent - price.until(self.times - pausing.restart_s)
        self.resuming = (restarts + pausing.penalty) * pausing.chances
        # The last column at which a window that ends in each column may begin. The final one may be short.
        self.latest_column = marks.searchsorted(marks - pausing.least_run_s + pausing.restart_s, "right") - 1
        self.latest_column = np.minimum(self.latest_column, np.arange(len(marks)) - 1)
        self.latest_column[-1] = len(marks) - 2
        # The last row from which a pause may lead to each row.
        self.latest_row = starts.searchsorted(starts - pausing.restart_s - pausing.least_pause_s, "right") - 1
        self.opening = np.where(allowed, 0.0, inf)
        if pausing.ran_s is not None:
            may_pause = (self.latest_row[1:] >= 0) & (pausing.ran_s >= pausing.least_run_s)
            self.opening[1:] += np.where(may_pause, self.resuming[1:, 0], inf)

    def run(self) -> Course:
        first = self.opening[:, None] + self.totals
        too_short = self.latest_column < 0
        first[1:, too_short] = inf
        lacking_s = self.pausing.least_run_s - (self.pausing.ran_s or 0)
        first[0, :-1][self.pausing.marks[:-1] < max(lacking_s, 1)] = inf
        # By round: the least cost of opening its window in each cell, less the row's total, and of closing.
        opened, closed = [first], [first]
        while len(closed) < MAX_WINDOWS:
            paused = np.minimum.accumulate(closed[-1], axis=0)[self.latest_row]
            paused[self.latest_row < 0] = inf
            opens = paused + self.resuming - self.totals
            closes = np.minimum.accumulate(opens, axis=1)[:, self.latest_column] + self.totals
            closes[:, too_short] = inf
            if not closes[:, -1].min() < closed[-1][:, -1].min():
                break
            opened.append(opens)
            closed.append(closes)
        return self._trace(opened, closed)

    def _trace(self, opened: list[Floats], closed: list[Floats]) -> Course:
        row, end = int(closed[-1][:, -1].argmin()), len(self.pausing.marks) - 1
        if (cost := float(closed[-1][row, end])) == inf:
            return NO_COURSE
        windows = []
        for later in range(len(closed) - 1, 0, -1):
            begin = int(opened[later][row, : self.latest_column[end] + 1].argmin())
            windows.append((self.times[row, begin] - self.pausing.restart_s, self.times[row, end]))
            row, end = int(closed[later - 1][: self.latest_row[row] + 1, begin].argmin()), begin
        restart_s = self.pausing.restart_s if row and self.pausing.ran_s is not None else 0
        windows.append((self.times[row, 0] - restart_s, self.times[row, end]))
        return Course(cost, tuple((float(start), float(end)) for start, end in reversed(windows)))
