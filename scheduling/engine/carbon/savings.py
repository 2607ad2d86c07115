"""What a run emitted, and how much of the difference from not shifting it is owed to time and to place.

at home, when it first could have  --time shifting-->  at home, when it ran  --region shifting-->  as it ran
"""

from typing import NamedTuple

from hardware.grid.series import Hourly


class Run(NamedTuple):
    intensity: Hourly
    kwh: float
    start: float


class Emissions(NamedTuple):
    """Grams. A saving is negative if the shift turned out worse, and None while its hours are missing."""

    emitted: float | None
    saved_by_time: float | None
    saved_by_region: float | None

    @classmethod
    def of(cls, emitted: float | None, at_home: float | None, baseline: float | None) -> "Emissions":
        if emitted is None or at_home is None or baseline is None:
            return cls(emitted, None, None)
        return cls(emitted, baseline - at_home, at_home - emitted)


def emissions(ran: Run, unshifted: Run, run_s: float) -> Emissions:
    def grams(run: Run, start: float) -> float | None:
        mean = run.intensity.mean(start, start + run_s)
        return None if mean is None else mean * run.kwh

    return Emissions.of(grams(ran, ran.start), grams(unshifted, ran.start), grams(unshifted, unshifted.start))
