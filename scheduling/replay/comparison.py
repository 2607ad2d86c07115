"""Variants of a scenario side by side, each over the same jittered copies."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from hardware.phrases import Phrase
from scheduling.engine.carbon.plans import mass
from scheduling.replay.carbon import emitted_grams
from scheduling.replay.placements import Placement
from scheduling.replay.scenario import Scenario
from scheduling.replay.simulation import grids_of, replay_of
from scheduling.replay.submissions import runnable
from scheduling.replay.summary import Waits
from scheduling.replay.tasks import Progress
from scheduling.replay.variants import BadChange, Change, changed, jittered, name_of, with_pool_named

COPIES, MAX_COPIES, MAX_VARIANTS = 5, 20, 8
POINTS = 120  # in the course of the queue
LARGEST_PART = 0.01  # of the tasks


def _hours(value: float) -> str:
    return Phrase("{n} h", n=f"{value:,.2f}")


MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "gpus": (Phrase("GPUs"), "{:,.0f}".format),
    "tasks": (Phrase("Tasks that ran"), "{:,.0f}".format),
    "mean_wait_h": (Phrase("Mean wait"), _hours),
    "p95_wait_h": (Phrase("95th percentile wait"), _hours),
    "longest_wait_h": (Phrase("Longest wait"), _hours),
    "largest_wait_h": (Phrase("Largest tasks' mean wait"), _hours),
    "median_group_wait_h": (Phrase("Median group's mean wait"), _hours),
    "started_at_once": (Phrase("Started at once"), "{:.0%}".format),
    "in_use": (Phrase("GPUs in use until the last start"), "{:.0%}".format),
    "grams": (Phrase("Estimated operational emissions"), mass),
}
PERCENTAGES = ("started_at_once", "in_use")  # a change in percent of these would be misread


class Cell(NamedTuple):
    mean: str
    spread: str  # the least and the most of the copies, unless they read the same
    change: str  # against the first variant


@dataclass(frozen=True)
class Comparison:
    """Plain values, which are stored as JSON. Each list is by variant, and the first is unchanged."""

    names: list[str]
    copies: int
    measures: dict[str, list[list[float]]]  # by key of MEASURES, with a figure for each copy
    groups: list[tuple[str, list[float | None]]]  # with their mean waits in hours; those that used most first
    times: list[float]
    waiting_gpus: list[list[float]]  # the mean from each of the times to the next
    notes: list[str]

    def rows(self) -> Iterator[tuple[str, list[Cell]]]:
        for key, (label, written) in MEASURES.items():
            if by_variant := self.measures.get(key):
                first = 0 if key in PERCENTAGES else fmean(by_variant[0])
                yield label, [_cell(figures, first, written) for figures in by_variant]


def _cell(figures: list[float], first: float, written: Callable[[float], str]) -> Cell:
    mean, least, most = fmean(figures), written(min(figures)), written(max(figures))
    change = f"{mean / first - 1:+.0%}" if first and abs(mean / first - 1) >= 0.005 else ""
    return Cell(
        written(mean), "" if least == most else Phrase("{least} to {most}", least=least, most=most), change
    )


def compare(
    scenario: Scenario,
    variants: Sequence[Sequence[Change]],
    copies: int = COPIES,
    progress: Progress = lambda done, total: None,
) -> Comparison:
    """The scenario as it is, and then each variant. Raises BadChange before it replays anything."""
    if not 1 <= copies <= MAX_COPIES or len(variants) > MAX_VARIANTS:
        raise BadChange(
            Phrase(
                "Compare at most {most} variants, over 1 to {copies} copies.",
                most=MAX_VARIANTS,
                copies=MAX_COPIES,
            )
        )
    variants = [[with_pool_named(scenario, each) for each in changes] for changes in variants]
    names = [name_of(changes) for changes in ((), *variants)]
    scenarios, causes = zip(*(runnable(changed(scenario, each)) for each in ((), *variants)), strict=True)
    notes, done = list(scenario.notes), 0
    for name, variant, cause in zip(names, scenarios, causes, strict=True):
        if not variant.tasks:
            raise BadChange(Phrase("{name}: no task could run.", name=name))
        if lost := len(scenario.tasks) - len(variant.tasks):
            notes.append(
                Phrase("{name}: tasks that could never run are left out: {lost:,}.", name=name, lost=lost)
            )
            notes += cause
    total = copies * sum(len(variant.tasks) + len(variant.requests) for variant in scenarios)
    edges = np.linspace(scenario.tasks[0].submit, _earliest_end(scenarios[0]), POINTS)
    outcomes: list[list[Outcome]] = [[] for _ in scenarios]
    for variant, results in zip(scenarios, outcomes, strict=True):
        grids = grids_of(variant)
        for seed in range(copies):
            replay = replay_of(copy := jittered(variant, seed), grids)
            ran = replay.run(lambda so_far, _, before=done: progress(before + so_far, total))  # type: ignore[misc]
            results.append(Outcome(copy, ran, replay.bookings.placements(), edges))
            if grids and (grams := emitted_grams(grids, ran)) is not None:
                results[-1].measures["grams"] = grams
            done += len(variant.tasks) + len(variant.requests)
    keys = [key for key in MEASURES if all(key in each.measures for results in outcomes for each in results)]
    if "grams" not in keys:
        notes.append(Phrase("Emissions are left out, for lack of carbon intensities for most of this work."))
    return Comparison(
        names,
        copies,
        {key: [[each.measures[key] for each in results] for results in outcomes] for key in keys},
        [(group, [_mean_wait_h(group, results) for results in outcomes]) for group in _by_use(scenario)],
        edges.tolist(),
        [np.mean([each.waiting_gpus for each in results], axis=0).round(2).tolist() for results in outcomes],
        notes,
    )


def _earliest_end(scenario: Scenario) -> float:
    """The earliest that all of the work could be over."""
    gpus, end = max(1, scenario.gpus), 0.0
    for task in scenario.tasks:
        end = max(end, task.submit) + task.gpus * task.duration_s / gpus
    return max(end, *(task.submit + task.duration_s for task in scenario.tasks)) + 1


class Outcome:
    """The figures of one replay."""

    def __init__(
        self, scenario: Scenario, ran: Sequence[Placement], booked: Sequence[Placement], edges: np.ndarray
    ) -> None:
        if not ran:
            raise BadChange(Phrase("Every task gave up waiting, so there is nothing to compare."))
        waits = Waits(scenario, ran, booked)
        hours, gpus = waits.hours, np.array([task.gpus for task in waits.tasks])
        self.group_waits_h = waits.group_means_h
        waited = [gpus @ (np.clip(edge, waits.submits, waits.starts) - waits.submits) for edge in edges]
        self.waiting_gpus = np.diff(waited, append=2 * waited[-1] - waited[-2]) / (edges[1] - edges[0])
        figures = {
            "gpus": scenario.gpus,
            "tasks": len(waits.tasks),
            "mean_wait_h": hours.mean(),
            "p95_wait_h": np.percentile(hours, 95),
            "longest_wait_h": hours.max(),
            "largest_wait_h": hours[gpus >= np.quantile(gpus, 1 - LARGEST_PART)].mean(),
            "median_group_wait_h": np.median(list(self.group_waits_h.values())),
            "started_at_once": (hours == 0).mean(),
            "in_use": waits.in_use,
        }
        self.measures = {key: float(value) for key, value in figures.items()}


def _mean_wait_h(group: str, results: list[Outcome]) -> float | None:
    waits = [each.group_waits_h[group] for each in results if group in each.group_waits_h]
    return fmean(waits) if waits else None


def _by_use(scenario: Scenario) -> list[str]:
    used = defaultdict[str, float](float)
    for task in scenario.tasks:
        used[task.group] += task.gpus * task.duration_s
    return sorted(used, key=lambda group: -used[group])
