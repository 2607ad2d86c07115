"""The times at which a task may begin and, if it is resumable, where it may pause."""

from collections.abc import Sequence
from math import inf

import numpy as np

from hardware.grid.forecast import LONG_RANGE_HOURS
from hardware.grid.series import HOUR, Floats
from scheduling.engine.carbon.load import SLOT_S
from scheduling.engine.carbon.plans import Flexible
from scheduling.engine.carbon.windows import Pausing, Work
from scheduling.engine.queue import PendingTask

HORIZON_S = LONG_RANGE_HOURS * HOUR
MAX_STEPS = 100
STEPS_S = (SLOT_S, 900, 1800, HOUR)  # a resumable task is planned in the finest that keeps to MAX_STEPS
EIGHTHS = np.linspace(0, 1, 9)  # each eighth of an unbroken run has its own chance of being needed
LEAST_PAUSE_S = 900
PAUSE_PENALTY_S = 240  # beyond its restart, a pause must save what this much running emits: forecasts err
RECENT_TASKS = 50
PRIOR_TASKS = 3  # the prior weighs as much as this many finished tasks


class Survival:
    """How much of their time limits tasks really use, learned from those that finished lately.

    Few use it all, so the cleanest hours should go to the early part of a run. The prior is that a task ends
    anywhere in the second half of its limit. No deadline relies on this estimate.
    """

    def __init__(self, limits_used: Sequence[float]) -> None:
        self.limits_used = np.sort(limits_used[-RECENT_TASKS:])

    def still_running(self, used: Floats) -> Floats:
        """The chance that a task outlasts each of these fractions of its limit."""
        seen = len(self.limits_used) - self.limits_used.searchsorted(used, "right")
        guessed = np.interp(used, [0.5, 1], [1, 0.1])
        return np.asarray((seen + PRIOR_TASKS * guessed) / (len(self.limits_used) + PRIOR_TASKS))


PRIOR = Survival(()).still_running(EIGHTHS)


class SearchSpace:
    """`starts` are the possible starts, and `end` is when the latest of them would finish.

    Only the first `divided_s` of the work may be cut by pauses. The rest lies beyond the forecast, and is
    left in one piece for later plans to divide.
    """

    def __init__(self, task: PendingTask, terms: Flexible, now: float) -> None:
        self.task, self.terms, self.now = task, terms, now
        self.work_s = work_s = terms.work_s(task, now)
        slack_s = max(0, terms.latest_start(task, now) - now)
        self.divided_s = min(work_s, HORIZON_S * max(1 / 3, work_s / (work_s + slack_s)))
        self.step_s = SLOT_S
        if terms.progress:
            slack_s = min(slack_s, HORIZON_S - self.divided_s)
            span_s = slack_s + self.divided_s
            self.step_s = next((each for each in STEPS_S if span_s <= MAX_STEPS * each), STEPS_S[-1])
        origin = now // self.step_s * self.step_s
        self.starts = origin + self.step_s * np.arange((now + slack_s - origin) // self.step_s + 1.0)
        self.starts[0] = now
        if terms.progress and now + slack_s > self.starts[-1] + SLOT_S:
            self.starts = np.append(self.starts, (now + slack_s) // SLOT_S * SLOT_S)
        self.end = float(self.starts[-1]) + work_s

    def work(self, survival: Survival) -> Work:
        if not self.terms.progress:
            return Work(EIGHTHS * self.work_s, PRIOR)
        marks = np.append(np.arange(0, self.divided_s, self.step_s), self.work_s)
        chances = survival.still_running(1 - (self.work_s - marks) / self.terms.whole_s(self.task))
        return Work(marks, chances / chances[0])

    def pausing(self, cost_per_s: float, at_any_time: bool = False) -> Pausing | None:
        """`at_any_time` lets a running task pause now, even within its least run."""
        task, progress, since = self.task, self.terms.progress, self.terms.running_since
        if not progress:
            return None
        return Pausing(
            progress.restart_s,
            PAUSE_PENALTY_S * cost_per_s,
            task.least_run_s or 1,
            max(LEAST_PAUSE_S, task.grace_s),
            None if since is None else inf if at_any_time else self.now - since,
        )
