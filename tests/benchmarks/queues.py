"""Compares the queue with fair-share backfill on real histories, each averaged over jittered copies.

It needs the histories and their referee in TIDE_SHARED_DIR, and exits with 1 if a target is missed.
"""

import argparse
import importlib
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean, geometric_mean

from scheduling.engine.queue.estimates import accuracy
from scheduling.engine.resources import indices_of
from scheduling.replay.learning import starts_of
from scheduling.replay.scenario import read_scenario
from scheduling.replay.tasks import TaskReplay
from scheduling.replay.variants import jittered
from tests.benchmarks.histories import write_large_jobs

REAL = ("busy-queue", "habit-queue", "philly-queue")
LARGE = "large-jobs"
COPIES = 5
BY_LIMITS_EVERY = 5  # arrivals, which is enough to score and spares minutes
AT_MOST = {"mean_wait_h": 0.9, "longest_wait_h": 1.1, "largest_mean_wait_h": 1.1}
GEOMETRIC_MEAN_AT_MOST, LARGEST_MAY_WAIT_H, GOOD_ESTIMATES_PCT = 0.75, 4, 50


class Copy:
    """A history with its arrivals moved by seconds, on this part of its nodes."""

    def __init__(self, referee, folder, seed, fleet=1):
        self.referee, self.theirs = referee, referee.Scenario(folder)
        ours, tasks = jittered(read_scenario(folder), seed), {task.name: task for task in self.theirs.tasks}
        nodes = ours.nodes[: round(fleet * len(ours.nodes))]
        self.theirs.nodes = {node.name: self.theirs.nodes[node.name] for node in nodes}
        self.theirs.tasks = [replace(tasks[each.name], submit=each.submit) for each in ours.tasks]
        self.ours = replace(ours, nodes=nodes)

    def score(self, estimator=None):
        referee, ran = self.referee, TaskReplay(self.ours, estimator=estimator).run()
        self.starts = {each.name: each.start for each in ran}
        placements = [
            referee.Placement(p.name, p.node, tuple(indices_of(p.devices)), p.start, p.end, p.expected_start)
            for p in ran
        ]
        assert referee.faults(self.theirs, placements) == []
        return referee.queue_score(self.theirs, placements) | referee.estimate_score(self.theirs, placements)

    def score_estimates(self):
        """The percentages of good likely starts, and of good starts by limits."""
        told = {}

        def both(cycle, arrived):
            if sampled := [task for task in arrived if task % BY_LIMITS_EVERY == 0]:
                starts = starts_of(cycle, sampled, likely=False)
                told.update({self.ours.tasks[task]: starts[task] for task in sampled})
            return starts_of(cycle, arrived)

        likely = self.score(both)["estimate_within_2x_pct"]
        waits = [(start - task.submit, self.starts[task.name] - task.submit) for task, start in told.items()]
        return likely, 100 * accuracy(waits)[1]

    def baseline(self):
        baselines = self.referee.baselines
        return self.referee.queue_score(self.theirs, baselines.replay(self.theirs, baselines.fair_backfill))


def means(scores):
    return {key: fmean(score[key] for score in scores) for key in scores[0]}


def missed(ours, theirs):
    """The measures that are over their targets."""
    over = {key for key, most in AT_MOST.items() if ours[key] > most * theirs[key]}
    return over - {"largest_mean_wait_h"} if ours["largest_mean_wait_h"] < LARGEST_MAY_WAIT_H else over


def compare_waits(histories):
    print(
        "| History | Mean wait | Longest | Largest tasks' mean | Median group's mean |\n" + "|---" * 5 + "|"
    )
    ratios, holds = {}, True
    for name, copies in histories.items():
        ours, theirs = means([c.score() for c in copies]), means([c.baseline() for c in copies])
        cells = (f"{ours[k]:.2f} h, {ours[k] / theirs[k]:.2f} ×" for k in (*AT_MOST, "median_group_wait_h"))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        ratios[name] = ours["mean_wait_h"] / theirs["mean_wait_h"]
        holds &= name not in REAL or not missed(ours, theirs)
    if ratios.keys() >= set(REAL):
        overall = geometric_mean(ratios[name] for name in REAL)
        print(f"\nGeometric mean of the real histories' mean waits: {overall:.2f} ×")
        holds &= overall <= GEOMETRIC_MEAN_AT_MOST
    return holds


def score_estimates(histories):
    print("| History | Likely starts within a factor of two | Starts by limits |\n|---|---|---|")
    holds = True
    for name, (copy, *_) in histories.items():
        likely, by_limits = copy.score_estimates()
        print(f"| {name} | {likely:.0f}% | {by_limits:.0f}% |", flush=True)
        holds &= likely >= GOOD_ESTIMATES_PCT
    return holds


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.queues", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="HISTORY", help=f"some of {', '.join((*REAL, LARGE))}")
    parser.add_argument("--fleet", type=float, default=1, help="the part of a real history's nodes to use")
    parser.add_argument("--estimates", action="store_true", help="score estimates, on one copy of each")
    chosen = parser.parse_args()
    if unknown := set(chosen.names) - {*REAL, LARGE}:
        parser.error(f"there is no history {unknown.pop()!r}")
    shared = Path(os.environ.get("TIDE_SHARED_DIR", "../shared"))
    sys.path.insert(0, str(shared / "referee"))
    referee = importlib.import_module("referee")
    with tempfile.TemporaryDirectory() as folder:

        def copy(name, seed):
            if name == LARGE:  # each copy is another draw
                return Copy(referee, write_large_jobs(Path(folder, str(seed)), seed), seed)
            return Copy(referee, shared / "scenarios" / name, seed, chosen.fleet)

        seeds = range(1 if chosen.estimates else COPIES)
        histories = {name: [copy(name, seed) for seed in seeds] for name in chosen.names or (*REAL, LARGE)}
    sys.exit(not (score_estimates if chosen.estimates else compare_waits)(histories))


if __name__ == "__main__":
    main()
