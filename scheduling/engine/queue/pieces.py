"""A resumable task that does not fit whole runs for as long as there is room, and pauses there."""

from bisect import bisect_left
from dataclasses import replace

from scheduling.engine.queue.backfill import Backfill
from scheduling.engine.queue.quotas import Quotas
from scheduling.engine.queue.snapshot import PendingTask

DEFAULT_LEAST_RUN_S = 3600


def least_run_s(overhead_s: float, stated_s: float | None = None) -> float:
    """Never so short that restarting and saving would take over half of it."""
    return max(stated_s or DEFAULT_LEAST_RUN_S, 2 * overhead_s)


def longest_piece(task: PendingTask, backfill: Backfill, quotas: Quotas) -> PendingTask | None:
    """The task with its limit cut to the longest gap that is open now, unless that is below its least run."""
    capacity, now = backfill.capacity, backfill.capacity.now

    def fits(length_s: float) -> bool:
        piece = replace(task, limit_s=length_s)
        return quotas.allow(piece, now) and bool(backfill.fit(piece))

    if task.least_run_s is None or task.least_run_s >= task.limit_s or not fits(task.least_run_s):
        return None
    indexes = {index for nodes in capacity.fleet.node_sets(task) for index in nodes.candidates}
    ends = {each.start for index in indexes for each in capacity.timelines[index]}
    if quota := quotas.of(task):
        ends.update(quota.times)
    lengths = sorted(end - now for end in ends if task.least_run_s <= end - now < task.limit_s)
    fitting = bisect_left(lengths, True, key=lambda length_s: not fits(length_s))
    return replace(task, limit_s=lengths[fitting - 1]) if fitting else None
