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
    scorers = {"bookings": booking, "busy-queue": queue, "packing": packing}
    scorers |= {"green-hours": deferral, "green-regions": deferral, "green-pauses": pauses}
    for name, scorer in scorers.items():
        with tempfile.TemporaryDirectory() as folder:
            scenario, verdict, summary = judged(shared, shared / "scenarios" / name, Path(folder))
        yield Row(f"Replay of {name}", *scorer(scenario, verdict, dict(summary)))


def booking(scenario, verdict, summary):
    ours, pinned = verdict["schedule"], verdict["pinned"]
    gain = ours["gpu_hours"] / pinned["gpu_hours"]
    return (
        f"{gain:.3f} × the GPU-hours of pinning; {ours['needless_refusals']} needless refusals",
        f"1.05 × or more; at most half of its {pinned['needless_refusals']}",
        gain >= 1.05 and ours["needless_refusals"] <= pinned["needless_refusals"] / 2,
    )


def queue(scenario, verdict, summary):
    ours, theirs = (verdict[name]["mean_wait_h"] for name in ("schedule", "fair_backfill"))
    return f"a mean wait of {ours:.2f} h", f"under fair-share backfill's {theirs:.2f} h", ours < theirs


def packing(scenario, verdict, summary):
    held_pct = verdict["schedule"]["gpus_held_pct"]
    return f"{held_pct:.1f}% of GPUs held", "95% or more", held_pct >= 95


def deferral(scenario, verdict, summary):
    score = verdict["schedule"]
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


def pauses(scenario, verdict, summary):
    score = verdict["schedule"]
    is_punctual = not score["ended_late"] and score["mean_pauses"] <= 4
    beats_unbroken = score["saved_pct"] > verdict["unbroken_ceiling"]["saved_pct"]
    return (
        f"{_savings(score)}; {score['ended_late']} late; {score['mean_pauses']:.1f} pauses",
        "78% or more, and more than unbroken runs could; none late; at most 4 pauses",
        score["share_of_ceiling_pct"] >= 78 and beats_unbroken and is_punctual,
    )


def _savings(score):
    return f"{score['saved_pct']:.1f}% saved, {score['share_of_ceiling_pct']:.1f}% of the possible"
