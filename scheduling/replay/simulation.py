"""Replay a scenario with whichever engines it calls for."""

from dataclasses import replace

from scheduling.replay.carbon import CarbonDeferral, RecordedGrids, carbon_summary
from scheduling.replay.learning import Estimator
from scheduling.replay.placements import Placement
from scheduling.replay.scenario import Scenario
from scheduling.replay.summary import Summary, packing_summary, task_summary
from scheduling.replay.tasks import Progress, TaskReplay


def simulate(
    scenario: Scenario, progress: Progress, estimator: Estimator | None = None
) -> tuple[list[Placement], Summary]:
    has_carbon = scenario.tasks and any(site.carbon_file for site in scenario.sites.values())
    grids = RecordedGrids(scenario) if has_carbon else None
    replay = TaskReplay(scenario, CarbonDeferral(grids) if grids else None, estimator=estimator)
    ran, booked = replay.run(progress), replay.bookings.placements()
    summary = [("GPUs", f"{sum(len(node.gpus) for node in scenario.nodes):,}")]
    if any(task.wait_s is not None for task in scenario.tasks):
        summary += packing_summary(scenario, ran)
    if ran:
        names = {each.name for each in ran}
        summary += task_summary(
            replace(scenario, tasks=[t for t in scenario.tasks if t.name in names]), ran, booked
        )
    if grids and ran:
        summary += carbon_summary(grids, ran)
    if scenario.requests:
        summary += replay.bookings.summary()
    return ran + booked, summary
