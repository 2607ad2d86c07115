"""How long tasks will run, going by how much of their limits similar tasks used.

A prediction orders, places and informs. What is held, and who may pass whom, goes by limits alone.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

RUNS_KEPT = 8  # of each class of tasks
OWNERS_RUNS_KEPT = 16

Classes = tuple[Hashable, ...]


class Traits(NamedTuple):
    """What makes one owner's tasks similar."""

    owner: int
    gpus: float
    limit_s: float
    name: str = ""
    sweep: int | None = None

    @property
    def classes(self) -> Classes:
        """From the broadest, which is all of the owner's tasks, to the narrowest."""
        _, gpus, limit_s, name, sweep = self
        if sweep is not None:
            return (), (gpus, limit_s), sweep
        return ((), (gpus, limit_s), (name, limit_s)) if name else ((), (gpus, limit_s))


@dataclass(slots=True, eq=False)
class Run:
    traits: Traits
    classes: Classes
    used: float = 1  # of its limit; all of it until the run has ended


class Prediction(NamedTuple):
    expected_s: float  # a cautious mean, for the order of the queue
    likely_s: float  # the median, for estimates


class History:
    """One owner's runs by class, and what has been worked out from the latest of them."""

    def __init__(self) -> None:
        self.begun: dict[Hashable, list[Run]] = defaultdict(list)
        self.ended: dict[Hashable, list[Run]] = defaultdict(list)
        self.predictions: dict[Traits, Prediction] = {}
        self._totals: dict[Hashable, tuple[float, int]] = {}  # of the begun runs: their use, and their number
        self._in_order: dict[Hashable, list[float]] = {}  # of the ended runs: their use

    def add(self, run: Run, to: dict[Hashable, list[Run]]) -> None:
        for key in run.classes:
            to[key].append(run)
        self.predictions, self._totals, self._in_order = {}, {}, {}

    def forget(self, run: Run) -> None:
        """One that has begun and not ended."""
        for key in run.classes:
            self.begun[key].remove(run)
        self.predictions, self._totals = {}, {}

    def mean_used(self, traits: Traits) -> float:
        """Each class counts the mean of the broader one as one more run, and the broadest counts the limit.

        Unfinished runs count in full. Short runs end first, and would otherwise speak for a whole batch.
        """
        mean = 1.0
        for key in traits.classes:
            if key in self.begun:
                if key not in self._totals:
                    used = _latest_use(self.begun, key)
                    self._totals[key] = sum(used), len(used)
                total, runs = self._totals[key]
                mean = (mean + total) / (1 + runs)
        return mean

    def median_used(self, traits: Traits, above: float) -> float | None:
        """Among the narrowest class's ended runs that used more than `above`."""
        for key in reversed(traits.classes):
            if key in self.ended:
                if key not in self._in_order:
                    self._in_order[key] = sorted(_latest_use(self.ended, key))
                used = self._in_order[key]
                if (first := bisect_right(used, above)) < len(used):
                    return used[(first + len(used)) // 2]
        return None


def _latest_use(runs: dict[Hashable, list[Run]], key: Hashable) -> list[float]:
    kept = OWNERS_RUNS_KEPT if key == () else RUNS_KEPT
    return [run.used for run in runs[key][-kept:]]


class RunTimes:
    """Tell it of starts in their order, and of ends in theirs."""

    def __init__(self) -> None:
        self.histories: dict[int, History] = defaultdict(History)

    def begin(self, traits: Traits) -> Run:
        history, run = self.histories[traits.owner], Run(traits, traits.classes)
        history.add(run, history.begun)
        return run

    def end(self, run: Run, ran_s: float) -> None:
        history = self.histories[run.traits.owner]
        run.used = max(1, ran_s) / run.traits.limit_s if ran_s + 1 < run.traits.limit_s else 1
        history.add(run, history.ended)

    def forget(self, run: Run) -> None:
        """In place of `end`, for a run that was cut short: it says nothing of how long its work takes."""
        self.histories[run.traits.owner].forget(run)

    def predict(self, traits: Traits) -> Prediction:
        history = self.histories[traits.owner]
        if traits not in history.predictions:
            expected_s = history.mean_used(traits) * traits.limit_s
            history.predictions[traits] = Prediction(expected_s, self.likely_s(traits, 0))
        return history.predictions[traits]

    def likely_s(self, traits: Traits, elapsed_s: float) -> float:
        """The whole length of a run that has lasted so far. If it has outlived all others, as long again."""
        history = self.histories[traits.owner]
        if not history.ended:
            return traits.limit_s
        used = history.median_used(traits, above=elapsed_s / traits.limit_s)
        likely_s = 2 * elapsed_s if used is None else used * traits.limit_s
        return min(traits.limit_s, max(likely_s, elapsed_s + 1))
