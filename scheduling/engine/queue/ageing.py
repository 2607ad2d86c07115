"""Which tasks have waited so long that they go before their group's turn.

Turns alone would keep a large task waiting for as long as its group's other work runs. Age alone would hand
the fleet to whoever submitted most, earliest. So an overdue task goes first only while that is not what
keeps a lighter group waiting, and a backlog gains nothing by being old.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from scheduling.engine.queue.eligibility import Fleet, Zone
from scheduling.engine.queue.order import RANKS, rank
from scheduling.engine.queue.shares import Shares
from scheduling.engine.queue.snapshot import Waiting

HOUR = 3600

# A task of 8 GPUs with a limit of 4 hours is overdue after 12.
NODE_GPUS = 8
USUAL_LIMIT_S = 4 * HOUR
OVERDUE_AFTER_S = 12 * HOUR

GATHERING_S = HOUR  # how long lighter groups may be kept waiting, for each node's worth after the first
OVERTAKEN_BY_S = 2 * HOUR
SERVED_WITHIN_S = HOUR  # what `Group.served_wait_s` looks back over

MOST_PER_GROUP = 3
MOST_PER_CYCLE = 100


def overdueness(task: Waiting, now: float) -> float:
    """It is overdue from 1.

    Large tasks age faster, since they seldom find room by chance. So do short ones, which soon give it back.
    """
    pace = (max(task.gpus, 1) / NODE_GPUS) ** 0.5 * (USUAL_LIMIT_S / task.limit_s) ** 0.25
    return (now - task.submitted) * pace / OVERDUE_AFTER_S


class Ageing:
    """`tasks` are those that could start if there were room."""

    def __init__(self, tasks: list[Waiting], fleet: Fleet, shares: Shares, now: float) -> None:
        self.fleet, self.shares, self.now = fleet, shares, now
        self.best_rank = defaultdict[int, int](lambda: len(RANKS))
        self.oldest: dict[tuple[int, tuple[Zone, ...]], list[Waiting]] = {}
        for task in sorted(tasks, key=lambda task: task.submitted, reverse=True):
            self.best_rank[task.group] = min(RANKS[task.priority], self.best_rank[task.group])
            self.oldest.setdefault((task.group, fleet.zones(task)), []).append(task)

    def out_of_turn(self, overdue: list[Waiting], settled: set[int]) -> Iterator[Waiting]:
        """The most overdue first. Starts and promises made between two answers count at once."""
        for task in self._shortlist(overdue):
            if self._is_starving(task) or not self._keeps_lighter_group_waiting(task, settled):
                yield task

    def _shortlist(self, overdue: list[Waiting]) -> list[Waiting]:
        taken, shortlist = Counter[int](), []
        for task in sorted(overdue, key=lambda task: (-overdueness(task, self.now), task.id)):
            if taken[task.group] < MOST_PER_GROUP and rank(task, self.now) <= self.best_rank[task.group]:
                taken[task.group] += 1
                shortlist.append(task)
        return shortlist[:MOST_PER_CYCLE]

    def _keeps_lighter_group_waiting(self, task: Waiting, settled: set[int]) -> bool:
        since = self.now - GATHERING_S * max(0, task.gpus / NODE_GPUS - 1)
        use, zones = self.shares.use(task.group), self.fleet.zones(task)
        for (group, theirs), queue in self.oldest.items():
            while queue and queue[-1].id in settled:
                queue.pop()
            if (
                queue
                and queue[-1].submitted <= since
                and self.shares.use(group) < use
                and meet(zones, theirs)
            ):
                return True
        return False

    def _is_starving(self, task: Waiting) -> bool:
        """It has waited far longer than what its group runs now did, so it is not just in a long queue."""
        served_s = self.shares.groups[task.group].served_wait_s
        return self.now - task.submitted >= max(OVERDUE_AFTER_S, served_s + OVERTAKEN_BY_S)


def meet(ours: tuple[Zone, ...], theirs: tuple[Zone, ...]) -> bool:
    return any(one is other or not one.gpus.keys().isdisjoint(other.gpus) for one in ours for other in theirs)
