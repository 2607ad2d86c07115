"""The arithmetic of a receipt: runs, cut into clock hours and priced.

Each line is rounded once, and the next figure is worked out from the rounded one. Totals are sums of
lines, so whoever redoes the sums from what is shown gets the same digits.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from hardware.grid.series import HOUR, hour_of

SECOND_PLACES, KWH_PLACES, GRAM_PLACES = 3, 6, 3

Intensities = Mapping[int, Mapping[int, float]]  # g/kWh, by site and by the start of the hour


class Run(NamedTuple):
    """Some GPUs over a period, with the figures of the day. It is stored as a list, so only add at the end.

    A receipt from before inputs were kept has only the first five.
    """

    site: int
    start: float
    end: float
    stated_kwh: float | None  # None where energy follows from GPUs, watts and PUE
    stated_home_kwh: float | None
    attempt: int | None = None
    gpus: float | None = None  # negative for those that a reservation lent
    watts: float | None = None  # of one whole GPU
    pue: float | None = None
    home_watts: float | None = None
    home_pue: float | None = None
    restart_s: float = 0  # at its start, in which a resumed task made no progress
    lag_s: float = 0  # how far earlier pauses and restarts have put the rest behind an unbroken run

    @property
    def board_kwh(self) -> float:
        return (self.gpus or 0) * (self.watts or 0) * (self.end - self.start) / HOUR / 1000

    def at_home(self, home: int) -> "Run":
        return self._replace(
            site=home, stated_kwh=self.stated_home_kwh, watts=self.home_watts, pue=self.home_pue
        )

    def unshifted(self, added_wait_s: float) -> "Run":
        """With no wait, no pause before it and no restart."""
        kwh, earlier_s = self.stated_kwh, added_wait_s + self.lag_s
        if kwh and self.restart_s:
            kwh *= 1 - self.restart_s / (self.end - self.start)
        start, end = self.start + self.restart_s - earlier_s, self.end - earlier_s
        return self._replace(start=start, end=end, stated_kwh=kwh, restart_s=0, lag_s=0)


class Part(StrEnum):
    """The three ways of running that a receipt compares.

    unshifted  --time shifting-->  at home, when it ran  --region shifting-->  as it ran
    """

    RAN = "ran"
    AT_HOME = "at_home"
    UNSHIFTED = "unshifted"


class Line(NamedTuple):
    """What a run used within one clock hour."""

    run: Run
    start: float
    end: float
    is_restart: bool
    kwh: float
    grams_per_kwh: float | None

    @property
    def seconds(self) -> float:
        return round(self.end - self.start, SECOND_PLACES)

    @property
    def grams(self) -> float | None:
        return None if self.grams_per_kwh is None else round(self.kwh * self.grams_per_kwh, GRAM_PLACES)


def parts(runs: Sequence[Run], home: int | None, added_wait_s: float) -> dict[Part, Sequence[Run]]:
    """Work that was not shifted is compared with nothing, and work that stayed at home only in time."""
    found = {Part.RAN: runs}
    if home is not None:
        at_home = [run.at_home(home) for run in runs]
        if any(run.site != home for run in runs):
            found[Part.AT_HOME] = at_home
        found[Part.UNSHIFTED] = [run.unshifted(added_wait_s) for run in at_home]
    return found


def lines(runs: Iterable[Run], intensities: Intensities) -> list[Line]:
    return [line for run in runs for line in _lines(run, intensities.get(run.site, {}))]


def _lines(run: Run, hours: Mapping[int, float]) -> Iterator[Line]:
    start, resumed, end = (round(at, SECOND_PLACES) for at in (run.start, run.start + run.restart_s, run.end))
    inner = {resumed, *range(hour_of(start), math.ceil(end), HOUR)}
    stated_so_far = 0.0
    for left, right in pairwise([start, *sorted(at for at in inner if start < at < end), end]):
        if run.stated_kwh is None:
            watts = (run.gpus or 0) * (run.watts or 0) * (run.pue or 1)
            kwh = watts / 1000 * round(right - left, SECOND_PLACES) / HOUR
        else:  # from a running total, so that the lines add up to what was stated
            kwh = run.stated_kwh * ((right - start) / (end - start) if end > start else 1) - stated_so_far
            stated_so_far += round(kwh, KWH_PLACES)
        yield Line(run, left, right, left < resumed, round(kwh, KWH_PLACES), hours.get(hour_of(left)))


def emissions(priced: Mapping[Part, Sequence[Line]]) -> tuple[float | None, float | None, float | None]:
    """Grams emitted, saved by time and saved by region. A loss is negative, and None is not known yet."""
    totals = {part: total_grams(each) for part, each in priced.items()}
    ran = totals[Part.RAN]
    at_home = totals.get(Part.AT_HOME, ran)
    unshifted = totals.get(Part.UNSHIFTED, at_home)
    if ran is None or at_home is None or unshifted is None:
        return ran, None, None
    return ran, round(unshifted - at_home, GRAM_PLACES), round(at_home - ran, GRAM_PLACES)


def total_kwh(priced: Iterable[Line]) -> float:
    return round(math.fsum(line.kwh for line in priced), KWH_PLACES)


def total_grams(priced: Iterable[Line]) -> float | None:
    """None while any hour's intensity is missing."""
    each = [line.grams for line in priced]
    known = [grams for grams in each if grams is not None]
    return round(math.fsum(known), GRAM_PLACES) if len(known) == len(each) else None
