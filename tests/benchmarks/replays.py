"""The whole scenarios that take too long for CI, scored by the shared data's referee."""

import tempfile
from pathlib import Path

import pytest

from tests.benchmarks.table import Row
from tests.support.referee import judged, shared_folder


def rows():
    try:
        shared = shared_folder()
    except pytest.skip.Exception as missing:
        yield Row("Replays", f"skipped: {missing}")
        return
    scorers = {"packing": packing, "green-hours": deferral, "green-regions": deferral, "green-pauses": pauses}
    for name, scorer in scorers.items():
        with tempfile.TemporaryDirectory() as folder:
            scenario, verdict, summary = judged(shared, shared / "scenarios" / name, Path(folder))
        yield Row(f"Replay of {name}", *scorer(scenario, verdict["schedule"], dict(summary)))


def packing(scenario, score, summary):
    return f"{score['gpus_held_pct']:.1f}% of GPUs held", "95% or more", score["gpus_held_pct"] >= 95


def deferral(scenario, score, summary):
    is_punctual = (
        score["started_late"] <= 0.005 * len(scenario.tasks)
        and score["urgent_late"] <= 5
        and score["worst_late_h"] <= 2
    )
    agrees = summary["Estimated operational emissions"] == f"{score['kg']:,.1f} kg"
    return (
        f"{_savings(score)}; {score['started_late']} late",
        "90% or more; few late; the referee's emissions",
        score["share_of_ceiling_pct"] >= 90 and is_punctual and agrees,
    )


def pauses(scenario, score, summary):
    return (
        f"{_savings(score)}; {score['ended_late']} late; {score['mean_pauses']:.1f} pauses",
        "78% or more; none late; at most 4 pauses",
        score["share_of_ceiling_pct"] >= 78 and not score["ended_late"] and score["mean_pauses"] <= 4,
    )


def _savings(score):
    return f"{score['saved_pct']:.1f}% saved, {score['share_of_ceiling_pct']:.1f}% of the possible"
