"""Replay a scenario with whichever engines it calls for."""

from scheduling.replay.carbon import CarbonDeferral, RecordedGrids, carbon_summary
from scheduling.replay.learning import Estimator
from scheduling.replay.placements import Placement
from scheduling.replay.scenario import Scenario
from scheduling.replay.summary import Summary, packing_summary, task_summary
from scheduling.replay.tasks import Progress, TaskReplay


def grids_of(scenario: Scenario) -> RecordedGrids | None:
    has_carbon = scenario.tasks and any(site.has_grid for site in scenario.sites.values())
    return RecordedGrids(scenario) if has_carbon else None


def replay_of(
    scenario: Scenario, grids: RecordedGrids | None, estimator: Estimator | None = None
) -> TaskReplay:
    defers = grids and any(task.deferrable for task in scenario.tasks)
    defer = CarbonDeferral(grids, scenario.tasks) if grids and defers else None
    return TaskReplay(scenario, defer, estimator=estimator)


def simulate(
    scenario: Scenario, progress: Progress, estimator: Estimator | None = None
) -> tuple[list[Placement], Summary]:
    replay = replay_of(scenario, grids := grids_of(scenario), estimator)
    ran, booked = replay.run(progress), replay.bookings.placements()
    summary = [("GPUs", f"{scenario.gpus:,}")]
    if any(task.wait_s is not None for task in scenario.tasks):
        summary += packing_summary(scenario, ran)
    if ran:
        summary += task_summary(scenario, ran, booked)
    if grids and ran:
        summary += carbon_summary(grids, ran)
    if scenario.requests:
        summary += replay.bookings.summary()
    return ran + booked, summary
