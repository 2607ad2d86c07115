import random
from datetime import UTC, datetime

import numpy as np
import pytest

from hardware.grid.series import DAY, HOUR
from scheduling.engine.fleet import Gpu, Node
from scheduling.engine.queue import Priority
from scheduling.replay.scenario import Scenario, Site, Task
from scheduling.replay.simulation import simulate
from tests.support.carbon import hours_csv

BEGINNING = datetime(2030, 1, 1, tzinfo=UTC)
FIRST = BEGINNING.timestamp() + 10 * DAY
SUN = 400 + 250 * np.cos(np.arange(15 * 24) / 24 * 2 * np.pi)
GRIDS = {"east": SUN, "west": np.roll(SUN, 7)}


def replay(folder, grids):
    """Two days of work at two small sites, after ten days of history."""
    rng, sites = random.Random(1), {}
    for name, values in grids.items():
        (path := folder / f"{name}.csv").write_bytes(hours_csv(BEGINNING, values))
        sites[name] = Site(name, 1.2, path)
    gpus = tuple(Gpu(index, "V100") for index in range(8))
    nodes = [Node(n, f"n{n}", site, site, gpus) for n, site in enumerate([*sites] * 5)]
    tasks = [
        Task(f"t{n}", "g", FIRST + n * 2900, run_s, 1.3 * run_s, 1, rng.choice([1, 4, 8]),
             tuple(rng.sample([*sites], rng.randint(1, 2))), rng.choice(list(Priority)))
        for n, run_s in enumerate(rng.randint(600, 4 * HOUR) for _ in range(60))
    ]  # fmt: skip
    placements, summary = simulate(Scenario(sites, nodes, tasks), lambda done, total: None)
    return placements, dict(summary)


def test_a_replay_saves_in_time_and_in_region_and_starts_nothing_late(tmp_path):
    _, summary = replay(tmp_path, GRIDS)
    for kind in ("time", "region"):
        assert float(summary[f"Saved by shifting in {kind}"].split("(")[1].rstrip("%)")) > 3
    assert summary["Started later than their priority allows"] == "0"


@pytest.mark.parametrize("hour", [10 * 24 + 9, 11 * 24 + 2])
def test_changing_carbon_data_after_a_moment_changes_no_decision_before_it(tmp_path, hour):
    changed = {name: np.concatenate([values[:hour], 800 - values[hour:]]) for name, values in GRIDS.items()}
    one, other = replay(tmp_path, GRIDS)[0], replay(tmp_path, changed)[0]
    first_seen = BEGINNING.timestamp() + (hour + 1) * HOUR  # when the first changed hour ends
    before = [each for each in one if each.start < first_seen]
    assert before == [each for each in other if each.start < first_seen]
    assert before
    assert one != other


def test_resumable_tasks_that_need_their_whole_limit_pause_and_still_end_in_time(tmp_path):
    (path := tmp_path / "east.csv").write_bytes(hours_csv(BEGINNING, SUN))
    gpus = tuple(Gpu(index, "V100") for index in range(8))
    nodes = [Node(n, f"n{n}", "east", "east", gpus) for n in range(2)]
    tasks = [
        Task(f"t{n}", "g", submit, DAY, DAY, 1, size, ("east",), resume_cost_s=300, deadline=submit + 3 * DAY)
        for n, size in enumerate([8, 1, 8, 4, 8, 2])
        for submit in [FIRST + n * 5 * HOUR]
    ]
    placements, lines = simulate(Scenario({"east": Site("east", 1, path)}, nodes, tasks), lambda *_: None)
    for task in tasks:
        runs = [each for each in placements if each.name == task.name]
        assert sum(each.end - each.start for each in runs) == pytest.approx(DAY + 300 * (len(runs) - 1))
        assert runs[-1].end <= task.deadline
    assert float(dict(lines)["Mean pauses of a resumable task"]) > 1
