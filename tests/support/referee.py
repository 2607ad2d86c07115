"""A replay, checked and scored by the shared data's independent referee."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from scheduling.replay.placements import placements_csv
from scheduling.replay.scenario import read_scenario
from scheduling.replay.simulation import simulate
from tests.support.installation import ROOT


def shared_folder():
    folder = Path(os.environ.get("TIDE_SHARED_DIR", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("needs the shared data: set TIDE_SHARED_DIR")
    return folder.resolve()


def judged(shared, folder, tmp_path):
    scenario, out = read_scenario(folder), tmp_path / "placements.csv"
    placements, summary = simulate(scenario, lambda done, total: None)
    out.write_text(placements_csv(placements))
    referee = subprocess.run(
        [sys.executable, "-B", shared / "referee/referee.py", folder, out], capture_output=True
    )
    assert referee.returncode == 0, referee.stdout
    return scenario, json.loads(referee.stdout), summary
