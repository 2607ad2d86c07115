"""What the planner is told about a task, and what it answers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from hardware.grid.series import HOUR
from scheduling.engine.messages import Message
from scheduling.engine.queue import PendingTask, Priority

MAY_WAIT_S = {Priority.URGENT: 0, Priority.HIGH: 4 * HOUR, Priority.NORMAL: 8 * HOUR, Priority.LOW: 24 * HOUR}
DEADLINE_MARGIN_S = 600  # for the tick, the launch and a slow last occupant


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
    """Start no sooner than `start`, at `site`. With no site, the queue treats it like any other task."""

    verdict: Verdict
    made_at: float
    start: float
    site: str | None = None
    grams: float | None = None  # forecast, over the whole time limit
    grams_at_once: float | None = None
    home: str | None = None  # the first of its pools that could hold it
    passed_up_home: bool = False  # it could have started there when this was planned

    @property
    def reason(self) -> str:
        if self.verdict in AT_ONCE:
            return AT_ONCE[self.verdict]
        if self._gives_way:
            return Message("plan_gives_way", site=self.site)
        return Message(f"plan_{self.verdict}", site=self.site, gain=self._gain)

    @property
    def advice(self) -> str:
        """The reason, for a plan that is not acted on."""
        if self.verdict in AT_ONCE:
            return AT_ONCE[self.verdict]
        if self._gives_way:
            return Message("advice_gives_way")
        delay_h = (self.start - self.made_at) / HOUR
        return Message(
            "advice_later" if delay_h else "advice", hours=delay_h, site=self.site, gain=self._gain
        )

    @property
    def _gives_way(self) -> bool:
        return (self.grams or 0) >= (self.grams_at_once or 0)

    @property
    def _gain(self) -> str:
        grams, at_once = self.grams or 0, self.grams_at_once or 1
        return Message("carbon_gain", mass=mass(grams), at_once=mass(at_once), share=1 - grams / at_once)


SHIFTS = {Verdict.DEFERRED, Verdict.MOVED, Verdict.PAUSES}
AT_ONCE = {each: Message(f"at_once_{each}") for each in set(Verdict) - SHIFTS}


def mass(grams: float) -> str:
    return Message("grams", n=grams) if abs(grams) < 1000 else Message("kilograms", n=grams / 1000)


class Flexible(NamedTuple):
    """What makes a waiting task deferrable."""

    deadline: float | None = None
    energy_kwh: float | None = None  # the submitter's figure for the whole run
    plan: Plan | None = None

    def latest_start(self, task: PendingTask) -> float:
        latest = task.submitted + MAY_WAIT_S[task.priority]
        if self.deadline is None:
            return latest
        return min(latest, self.deadline - task.limit_s - DEADLINE_MARGIN_S)
