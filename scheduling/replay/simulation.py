"""Replay a scenario with whichever engines it calls for."""

from scheduling.replay.carbon import CarbonDeferral, RecordedGrids, carbon_summary
from scheduling.replay.learning import Estimator
from scheduling.replay.placements import Placement
from scheduling.replay.scenario import Scenario
from scheduling.replay.summary import Summary, task_summary
from scheduling.replay.tasks import Progress, TaskReplay


def simulate(
    scenario: Scenario, progress: Progress, estimator: Estimator | None = None
) -> tuple[list[Placement], Summary]:
    has_carbon = scenario.tasks and any(site.carbon_file for site in scenario.sites.values())
    grids = RecordedGrids(scenario) if has_carbon else None
    replay = TaskReplay(scenario, CarbonDeferral(grids) if grids else None, estimator=estimator)
    ran, booked = replay.run(progress), replay.bookings.placements()
    summary = [("GPUs", f"{sum(len(node.gpus) for node in scenario.nodes):,}")]
    if scenario.tasks:
        summary += task_summary(scenario, ran, booked)
    if grids:
        summary += carbon_summary(grids, ran)
    if scenario.requests:
        summary += replay.bookings.summary()
    return ran + booked, summary
