"""A replay, checked and scored by the shared data's independent referee."""

import json
import subprocess
import sys

from scheduling.replay.placements import placements_csv
from scheduling.replay.scenario import read_scenario
from scheduling.replay.simulation import simulate


def judged(shared, folder, tmp_path):
    scenario, out = read_scenario(folder), tmp_path / "placements.csv"
    placements, summary = simulate(scenario, lambda done, total: None)
    out.write_text(placements_csv(placements))
    referee = subprocess.run(
        [sys.executable, "-B", shared / "referee/referee.py", folder, out], capture_output=True
    )
    assert referee.returncode == 0, referee.stdout
    return scenario, json.loads(referee.stdout), summary
