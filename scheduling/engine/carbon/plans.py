"""What the planner is told about a task, and what it answers."""

from dataclasses import dataclass
from enum import StrEnum
from math import ceil
from typing import NamedTuple

from hardware.grid.series import HOUR
from scheduling.engine.carbon.windows import Window
from scheduling.engine.messages import Message
from scheduling.engine.queue import PendingTask, Priority

MAY_WAIT_S = {Priority.URGENT: 0, Priority.HIGH: 4 * HOUR, Priority.NORMAL: 8 * HOUR, Priority.LOW: 24 * HOUR}
DEADLINE_MARGIN_S = 600  # for the tick, the launch and a slow last occupant
RESUME_MARGIN = 0.01  # a further margin, as a fraction of the limit: a paused task must win its GPUs back


@dataclass(frozen=True, slots=True)
class Rules:
    min_gain_pct: float = 2
    min_gain_grams: float = 5
    urgent_room_pct: float = 10
    across_bases: bool = False


class Verdict(StrEnum):
    DEFERRED = "deferred"
    MOVED = "moved"
    PAUSES = "pauses"  # it runs now, and pauses later
    RUNS_ON = "runs_on"  # it is running, and will not pause
    NO_GAIN = "no_gain"
    NO_TIME = "no_time"
    NO_ROOM = "no_room"
    NO_DATA = "no_data"
    NO_ENERGY = "no_energy"
    OPTED_OUT = "opted_out"


class Plan(NamedTuple):
    """Run in `windows`, from `start`, at `site`. With no site, the queue treats it like any other task."""

    verdict: Verdict
    made_at: float
    start: float
    site: str | None = None
    grams: float | None = None  # forecast, over all that is left of its time limit
    grams_at_once: float | None = None
    home: str | None = None  # the first of its pools that could hold it
    passed_up_home: bool = False  # it could have started there when this was planned
    windows: tuple[Window, ...] = ()  # one, unless it pauses
    yielded: bool = False  # other work took room that its last plan had counted on

    @property
    def reason(self) -> str:
        if self.verdict in AT_ONCE:
            return AT_ONCE[self.verdict]
        if self.gives_way:
            return Message("plan_gives_way", site=self.site)
        if self.verdict is Verdict.PAUSES:
            return Message("plan_pauses", n=len(self.windows) - 1, site=self.site, gain=self._gain)
        return Message(f"plan_{self.verdict}", site=self.site, gain=self._gain)

    @property
    def advice(self) -> str:
        """The reason, for a plan that is not acted on."""
        if self.verdict in AT_ONCE:
            return AT_ONCE[self.verdict]
        if self.gives_way:
            return Message("advice_gives_way")
        if len(self.windows) > 1:
            return Message("advice_pauses", n=len(self.windows), site=self.site, gain=self._gain)
        delay_h = (self.start - self.made_at) / HOUR
        return Message(
            "advice_later" if delay_h else "advice", hours=delay_h, site=self.site, gain=self._gain
        )

    @property
    def gives_way(self) -> bool:
        return (self.grams or 0) >= (self.grams_at_once or 0)

    @property
    def _gain(self) -> str:
        grams, at_once = self.grams or 0, self.grams_at_once or 1
        return Message("carbon_gain", mass=mass(grams), at_once=mass(at_once), share=1 - grams / at_once)


SHIFTS = {Verdict.DEFERRED, Verdict.MOVED, Verdict.PAUSES}
AT_ONCE = {each: Message(f"at_once_{each}") for each in set(Verdict) - SHIFTS}


def mass(grams: float) -> str:
    return Message("grams", n=grams) if abs(grams) < 1000 else Message("kilograms", n=grams / 1000)


def is_urgent(task: PendingTask) -> bool:
    return task.priority is Priority.URGENT and task.reservation is None


class Progress(NamedTuple):
    """How far a resumable task has come."""

    left_s: float  # how long its present or next run may last before it reaches its time limit
    restart_s: float
    used_s: float | None = None  # of its limit, by earlier runs; None if there were none
    running_since: float | None = None
    paused_at: float | None = None  # when its last run ended


class Flexible(NamedTuple):
    """What makes a waiting task deferrable, or a running one able to pause."""

    deadline: float | None = None
    energy_kwh: float | None = None  # the submitter's figure for the whole run
    plan: Plan | None = None
    progress: Progress | None = None  # set if it is resumable

    @property
    def running_since(self) -> float | None:
        return self.progress.running_since if self.progress else None

    def whole_s(self, task: PendingTask) -> float:
        """Its time limit, over all of its runs."""
        return self.progress.left_s + (self.progress.used_s or 0) if self.progress else task.limit_s

    def work_s(self, task: PendingTask, now: float) -> float:
        """How much longer it may have to run."""
        if not self.progress:
            return task.limit_s
        ran_s = 0 if self.running_since is None else now - self.running_since
        return max(1, self.progress.left_s - ran_s)

    def latest_start(self, task: PendingTask, now: float) -> float:
        """The time from which the task must run without a pause.

        Its priority limits its total waiting, unless it is resumable and has a deadline to go by.
        """
        whole_s, work_s = self.whole_s(task), self.work_s(task, now)
        by_priority = task.submitted + MAY_WAIT_S[task.priority] + whole_s - work_s
        if self.deadline is None:
            return by_priority
        latest = self.deadline - work_s - DEADLINE_MARGIN_S
        if not self.progress or task.priority is Priority.URGENT:
            return min(by_priority, latest)
        forced_pauses = ceil(work_s / task.limit_s) - 1  # a run may not exceed its pool's longest task
        return latest - RESUME_MARGIN * whole_s - forced_pauses * self.progress.restart_s
