"""What a run would emit at a site, by when it starts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hardware.grid.gpu_power import PowerTable
from hardware.grid.series import HOUR, Basis, Floats, Hourly
from scheduling.engine.carbon.windows import Price
from scheduling.engine.fleet import Node, from_gpus


@dataclass(frozen=True, slots=True)
class Grid:
    pue: float
    basis: Basis
    outlook: Hourly  # g/kWh, from the present hour on
    error: float = 0  # g/kWh, the recent mean error of a day's forecast


def watts_by_node(nodes: Iterable[Node], table: PowerTable) -> dict[int, float]:
    """The mean rated power of each node's GPUs."""
    rated = from_gpus(nodes, lambda gpus: table.mean_watts([gpu.model for gpu in gpus]))
    return {node.id: watts for node, watts in rated}


class Curve:
    """An outlook as a running total, so that the mean over any run is one subtraction.

    A run may reach into hours that the outlook lacks. They are taken to be like the day before
    or, failing that, like the known hours' mean.
    """

    def __init__(self, outlook: Hourly, now: float, until: float) -> None:
        hours = outlook.between(now, until + HOUR)
        values, self.known = hours.values, ~np.isnan(hours.values)
        if self.known.any():
            usual = values[self.known].mean()
            for hour in np.flatnonzero(~self.known).tolist():
                values[hour] = values[hour - 24] if hour >= 24 else usual
        self.hours = hours
        self.price = Price.of(hours.start + HOUR * np.arange(len(values) + 1.0), values)

    def at(self, times: Floats) -> Floats:
        return self.hours.values[self._index(times)]

    def is_known(self, times: Floats) -> NDArray[np.bool_]:
        return self.known[self._index(times)]

    def means(self, starts: Floats, run_s: float) -> Floats:
        """Mean g/kWh over a run from each start; infinite for a start in an hour that is not known."""
        total = self.price.until(starts + run_s) - self.price.until(starts)
        return np.where(self.is_known(starts), total / run_s, np.inf)

    def _index(self, times: Floats) -> NDArray[np.intp]:
        return ((times - self.hours.start) / HOUR).astype(np.intp)
