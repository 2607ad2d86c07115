"""The cheapest windows in which to do a run's work. An unbroken run is the case of one window.

A run is a path through a table. Going right is work, and going down is waiting, so a cell's time is its
row's start plus its column's work:

                 work done: 0    1 h   2 h   3 h
    from now                ●────●                     It runs for an hour,
    1 h later                    │                     pauses for two,
    2 h later                    ●─────●─────●         and runs to its end.

A run that cannot pause keeps to one row. Each further round of the search allows one more window, and
takes two running minima over the table.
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


class Work(NamedTuple):
    marks: Floats  # the table's columns: seconds of work, ascending from 0 to the whole
    chances: Floats  # for each mark, that the run has not ended by then


class Pausing(NamedTuple):
    """What a pause, at any mark, costs and needs."""

    restart_s: float  # a window after a pause begins this much before its work does
    penalty: float  # for each pause, beyond the cost of its restart
    least_run_s: float
    least_pause_s: float
    ran_s: float | None = None  # how long it has been running, if it is: a later start is then a pause too


class Schedule(NamedTuple):
    cost: float
    windows: tuple[Window, ...]


def cheapest(
    price: Price, starts: Floats, allowed: NDArray[np.bool_], work: Work, pausing: Pausing | None = None
) -> Schedule:
    """The run begins at one of the `allowed` starts, and ends by the last of `starts` plus its work."""
    table = _Table(price, starts, allowed, work)
    if pausing:
        table.add_pauses(pausing)
    return table.best()


class _Table:
    def __init__(self, price: Price, starts: Floats, allowed: NDArray[np.bool_], work: Work) -> None:
        self.price, self.starts, self.work = price, starts, work
        self.times = starts[:, None] + work.marks
        self.spent = price.until(self.times)
        # What each row costs up to each mark. Work that the run may never reach counts for less.
        self.totals = np.zeros(self.times.shape)
        np.cumsum(np.diff(self.spent) * work.chances[:-1], axis=1, out=self.totals[:, 1:])
        # By round, the least cost of closing that round's window in each cell.
        self.closed = [np.where(allowed, 0.0, inf)[:, None] + self.totals]
        # From the second round on, the least cost of opening the window in each cell, less `totals` there.
        self.opened: list[Floats] = []
        self.restart_s, self.is_running = 0.0, False

    def add_pauses(self, pausing: Pausing) -> None:
        marks, starts, first = self.work.marks, self.starts, self.closed[0]
        self.restart_s, self.is_running = pausing.restart_s, pausing.ran_s is not None
        restarts = self.spent - self.price.until(self.times - pausing.restart_s)
        resuming = (restarts + pausing.penalty) * self.work.chances
        # The last column at which a window that ends in each column may begin. The final one may be short.
        latest = marks.searchsorted(marks - pausing.least_run_s + pausing.restart_s, "right") - 1
        self.latest_column = np.append(np.minimum(latest, np.arange(len(marks)) - 1)[:-1], len(marks) - 2)
        # The last row from which a pause may lead to each row.
        self.latest_row = starts.searchsorted(starts - pausing.restart_s - pausing.least_pause_s, "right") - 1

        first[1:, :-1][:, marks[:-1] < pausing.least_run_s] = inf
        first[0, :-1][marks[:-1] < max(pausing.least_run_s - (pausing.ran_s or 0), 1)] = inf
        if pausing.ran_s is not None:
            may_pause = (self.latest_row[1:] >= 0) & (pausing.ran_s >= pausing.least_run_s)
            first[1:] += np.where(may_pause, resuming[1:, 0], inf)[:, None]
        while len(self.closed) < MAX_WINDOWS:
            paused = np.minimum.accumulate(self.closed[-1], axis=0)[self.latest_row]
            paused[self.latest_row < 0] = inf
            opens = paused + resuming - self.totals
            closes = np.minimum.accumulate(opens, axis=1)[:, self.latest_column] + self.totals
            closes[:, self.latest_column < 0] = inf
            if not closes[:, -1].min() < self.closed[-1][:, -1].min():
                break
            self.opened.append(opens)
            self.closed.append(closes)

    def best(self) -> Schedule:
        """Follow the cheapest path back from its end."""
        row, end = int(self.closed[-1][:, -1].argmin()), len(self.work.marks) - 1
        if (cost := float(self.closed[-1][row, end])) == inf:
            return Schedule(inf, ())
        windows = []
        for opens, before in zip(reversed(self.opened), reversed(self.closed[:-1]), strict=True):
            begin = int(opens[row, : self.latest_column[end] + 1].argmin())
            windows.append((self.times[row, begin] - self.restart_s, self.times[row, end]))
            row, end = int(before[: self.latest_row[row] + 1, begin].argmin()), begin
        restart_s = self.restart_s if row and self.is_running else 0
        windows.append((self.times[row, 0] - restart_s, self.times[row, end]))
        return Schedule(cost, tuple((float(start), float(end)) for start, end in reversed(windows)))
