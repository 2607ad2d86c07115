"""Defer a scenario's tasks with production's planner and forecast, which see only hours that have ended."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from hardware.grid.files import read_intensities
from hardware.grid.forecast import long_range, measure
from hardware.grid.gpu_power import COMMON_BOARDS, PowerTable
from hardware.grid.series import DAY, HOUR, Hourly, hour_of
from hardware.tables import read_file
from scheduling.engine.carbon import (
    MAY_WAIT_S,
    Flexible,
    Grid,
    Plan,
    Planner,
    Rules,
    following,
    next_look,
    to_plan,
)
from scheduling.engine.carbon.grids import watts_by_node
from scheduling.engine.carbon.plans import mass
from scheduling.engine.queue import PendingTask, Snapshot
from scheduling.replay.placements import Placement
from scheduling.replay.resumables import Resumables
from scheduling.replay.scenario import Scenario, Task
from scheduling.replay.summary import Summary

LATE_AFTER_S = 60
WEEK = 7 * DAY


class RecordedGrids:
    """A scenario's carbon files, which hold the future too."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.watts = watts_by_node(scenario.nodes, PowerTable(COMMON_BOARDS)) | dict(scenario.gpu_watts)
        files = {name: site.carbon_file for name, site in scenario.sites.items() if site.carbon_file}
        readings = {name: read_intensities(read_file(file), file.name) for name, file in files.items()}
        readings |= {name: site.readings for name, site in scenario.sites.items() if site.readings}
        self.bases = {name: each.basis for name, each in readings.items()}
        self.actual = {name: Hourly.of(each.actual) for name, each in readings.items()}
        self._errors: dict[tuple[str, float], float] = {}

    def grams(self, site: str, watts: float, start: float, run_s: float) -> float:
        """NaN if an hour of it has no figure."""
        mean = self.actual[site].mean(start, start + run_s) if site in self.actual else None
        return np.nan if mean is None else mean * watts / 1000 * run_s / HOUR * self.scenario.sites[site].pue

    def as_seen_at(self, now: float) -> dict[str, Grid]:
        return {
            site: Grid(
                self.scenario.sites[site].pue,
                self.bases[site],
                long_range(actual.ended_by(now), now),
                self._error(site, now),
            )
            for site, actual in self.actual.items()
        }

    def _error(self, site: str, now: float) -> float:
        """Measured once a week, as that is slow and the figure changes little."""
        if (key := (site, now // WEEK)) not in self._errors:
            accuracy = measure(self.actual[site].ended_by(now))
            self._errors[key] = accuracy.ours if accuracy else 0
        return self._errors[key]


class CarbonDeferral:
    def __init__(self, recorded: RecordedGrids, tasks: Sequence[Task]) -> None:
        self.recorded, self.tasks = recorded, tasks
        self.plans: dict[int, Plan] = {}
        self.grids: dict[str, Grid] = {}
        self.hour: int | None = None

    def __call__(
        self, snapshot: Snapshot, resumables: Resumables
    ) -> tuple[Sequence[PendingTask], set[int], float]:
        now, truths = snapshot.now, self.tasks
        running = [task for task in resumables.running.values() if truths[task.id].deferrable]
        tasks = [*(task for task in snapshot.pending if truths[task.id].deferrable), *running]
        flexible = {
            key: Flexible(truths[key].deadline, None, self.plans.get(key), resumables.progress(key))
            for key in (task.id for task in tasks)
        }
        if due := to_plan(tasks, flexible, now):
            if self.hour != hour_of(now):
                self.hour, self.grids = hour_of(now), self.recorded.as_seen_at(now)
            known = self.grids, self.recorded.watts, Rules()
            plans = Planner(snapshot, flexible, *known, running, resumables.limits_used).plan(due)
            self.plans |= plans
            flexible |= {key: flexible[key]._replace(plan=plan) for key, plan in plans.items()}
        # The queue would pass over the others, and there are many.
        ready = [
            following(task, plan)
            for task in snapshot.pending
            if not (plan := self.plans.get(task.id)) or plan.start <= now
        ]
        pausing = {task.id for task in running if self.plans[task.id].start > now}
        return ready, pausing, next_look(flexible.values(), now)


def emitted_grams(recorded: RecordedGrids, placements: Sequence[Placement]) -> float | None:
    """Runs that lack a figure are priced like the others, or a delay could pass for a saving.

    None if that would be most of the energy.
    """
    nodes, runs = {node.name: node for node in recorded.scenario.nodes}, []
    for each in placements:
        node, run_s = nodes[each.node], each.end - each.start
        watts = each.gpus * recorded.watts[node.id]
        runs.append((watts * run_s, recorded.grams(node.site, watts, each.start, run_s)))
    energy, grams = np.array(runs).T
    priced = energy[~np.isnan(grams)].sum()
    return float(np.nansum(grams) * energy.sum() / priced) if priced > energy.sum() / 2 else None


def carbon_summary(recorded: RecordedGrids, placements: Sequence[Placement]) -> Summary:
    """Compared with every task starting at home on submission."""
    scenario, replicas = recorded.scenario, defaultdict(list)
    nodes = {node.name: node for node in scenario.nodes}
    home_watts = {
        site: np.mean(
            [recorded.watts[node.id] for node in scenario.nodes if node.site == site and node.gpus] or 0
        )
        for site in scenario.sites
    }
    for placement in placements:
        replicas[placement.name].append(placement)

    grams = recorded.grams

    def compare(task: Task, runs: list[list[Placement]]) -> tuple[float, float, float] | None:
        """Grams emitted, and saved by time and by region. Restarts count against the saving."""
        home, parts, work_s = task.sites[0], [], -(task.resume_cost_s or 0) * (len(runs) - 1)
        usual_watts = task.gpus * home_watts[home]
        for together in runs:
            start, run_s = together[0].start, together[0].end - together[0].start
            watts = sum(each.gpus * recorded.watts[nodes[each.node].id] for each in together)
            site = nodes[together[0].node].site
            parts.append((grams(site, watts, start, run_s), grams(home, usual_watts, start, run_s)))
            work_s += run_s
        (emitted, at_home), baseline = np.sum(parts, axis=0), grams(home, usual_watts, task.submit, work_s)
        return (
            None
            if np.isnan(emitted + at_home + baseline)
            else (emitted, baseline - at_home, at_home - emitted)
        )

    results, late, overdue, pauses = [], 0, [], []
    for task in (each for each in scenario.tasks if each.name in replicas):  # the others gave up
        runs = [list(together) for _, together in groupby(replicas[task.name], attrgetter("start"))]
        if result := compare(task, runs):
            results.append(result)
        if task.deadline is not None:
            overdue.append(runs[-1][0].end > task.deadline + LATE_AFTER_S)
        if task.resume_cost_s is not None:
            pauses.append(len(runs) - 1)
        if task.deadline is None or task.resume_cost_s is None:
            late += runs[0][0].start - task.submit > MAY_WAIT_S[task.priority] + LATE_AFTER_S
    emitted, by_time, by_region = np.array(results, float).reshape(-1, 3).sum(axis=0)
    baseline = emitted + by_time + by_region or 1
    lines = [
        ("Estimated operational emissions", mass(emitted)),
        ("Saved by shifting in time", f"{mass(by_time)} ({by_time / baseline:.1%})"),
        ("Saved by shifting in region", f"{mass(by_region)} ({by_region / baseline:.1%})"),
        ("Started later than their priority allows", f"{late:,}"),
    ]
    if overdue:
        lines.append(("Ended after their deadline", f"{sum(overdue):,}"))
    if pauses:
        lines.append(("Mean pauses of a resumable task", f"{np.mean(pauses):.1f}"))
    if uncounted := len(scenario.tasks) - len(results):
        lines.append(("Left out for lack of carbon data", f"{uncounted:,}"))
    if len(set(recorded.bases.values())) > 1:
        lines.append(
            ("Bases, which are not ranked together", ", ".join(sorted(set(recorded.bases.values()))))
        )
    return lines
