"""Replay a scenario with whichever engines it calls for."""

from scheduling.replay.bookings import replay_requests
from scheduling.replay.carbon import CarbonDeferral, RecordedGrids, carbon_summary
from scheduling.replay.placements import Placement
from scheduling.replay.scenario import Scenario
from scheduling.replay.summary import Summary, task_summary
from scheduling.replay.tasks import Progress, TaskReplay


def simulate(scenario: Scenario, progress: Progress) -> tuple[list[Placement], Summary]:
    if scenario.requests:
        return replay_requests(scenario, progress)
    if not any(site.carbon_file for site in scenario.sites.values()):
        placements = TaskReplay(scenario).run(progress)
        return placements, task_summary(scenario, placements)
    grids = RecordedGrids(scenario)
    placements = TaskReplay(scenario, CarbonDeferral(grids)).run(progress)
    return placements, task_summary(scenario, placements) + carbon_summary(grids, placements)
