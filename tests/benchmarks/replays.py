"""The whole carbon scenarios, which take too long for CI. pytest collects them only if given this file."""

import subprocess
import sys

import pytest

from tests.benchmarks.table import Row
from tests.support.installation import ROOT
from tests.support.referee import judged


@pytest.mark.parametrize("name", ["green-hours", "green-regions"])
def test_the_referee_finds_most_of_the_possible_saving_and_few_late_starts(shared, tmp_path, name):
    scenario, verdict, summary = judged(shared, shared / "scenarios" / name, tmp_path)
    score = verdict["schedule"]
    assert score["share_of_ceiling_pct"] >= 90
    assert score["started_late"] <= 0.005 * len(scenario.tasks)
    assert score["urgent_late"] <= 5
    assert score["worst_late_h"] <= 2
    assert dict(summary)["Estimated operational emissions"] == f"{score['kg']:,.1f} kg"


def row():
    done = subprocess.run(
        [sys.executable, "-m", "pytest", __file__], cwd=ROOT, capture_output=True, text=True
    )
    work, target = "Replays of green-hours and green-regions", "90% of the ceiling, with no fault"
    if done.returncode:
        print(done.stdout, file=sys.stderr)
        return Row(work, "failed", target, False)
    if "skipped" in done.stdout:
        return Row(work, "skipped: it needs the shared data")
    return Row(work, "passed", target, True)
