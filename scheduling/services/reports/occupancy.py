"""How many GPUs were held in the last days, and are booked for the next."""

from datetime import datetime
from typing import NamedTuple

from hardware.grid.series import HOUR
from scheduling.core import snapshots
from scheduling.services.reports import summary
from scheduling.services.reports.sources import LEDGER


class Occupancy(NamedTuple):
    times: list[datetime]
    gpus: dict[str, list[float]]  # by kind of holder, the mean over the hour from each time


def around(now: datetime, hours_back: int, hours_ahead: int) -> Occupancy:
    """`hours_back` is at most a week."""
    first, count = int(now.timestamp() // HOUR) - hours_back, hours_back + hours_ahead + 1
    times = [snapshots.moment((first + hour) * HOUR) for hour in range(count + 1)]
    past = summary.current(now, "hours")
    gpus = summary.mean_gpus(summary.unsettled(past, LEDGER).filter(start__lt=times[-1]), first, count)
    for kind, values in gpus.items():
        for hour, settled in enumerate(past.hours[kind][first - summary.first_hour(past) :]):
            values[hour] += settled
    return Occupancy(
        times[:-1], {kind: [round(value, 2) + 0.0 for value in row] for kind, row in gpus.items()}
    )
