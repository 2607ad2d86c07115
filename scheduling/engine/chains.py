"""When the steps of a chain must end, for later steps to meet their deadlines."""

from collections.abc import Hashable, Mapping, Sequence
from math import ceil, inf
from typing import NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)


class Work(NamedTuple):
    """What is left of a task or a sweep."""

    deadline: float | None
    run_s: float  # the longest that one run takes, from its release to its end
    held_runs: int = 1
    max_running: int | None = None

    @property
    def held_s(self) -> float:
        """The time that its held runs need, if each finds GPUs at once."""
        return self.run_s * ceil(self.held_runs / (self.max_running or max(self.held_runs, 1)))


def latest_ends(steps: Mapping[K, Work], links: Sequence[tuple[K, K]]) -> dict[K, float]:
    """For each step that has one. `links` are (predecessor, follower), in the order they were made."""
    ends = {key: work.deadline for key, work in steps.items() if work.deadline is not None}
    for predecessor, follower in reversed(links):  # so a follower's own followers have been seen
        if follower in ends and predecessor in steps:
            ends[predecessor] = min(ends.get(predecessor, inf), ends[follower] - steps[follower].held_s)
    return ends
