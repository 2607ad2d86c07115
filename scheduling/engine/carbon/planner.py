"""Give each flexible task the site and start with the least forecast emissions that has room.

Tasks are planned one at a time, and each takes its room from those after it. A plan is made again
when the forecast changes, and once more when its time comes. The queue then sees only `not_before`
and `site`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from hardware.grid.series import DAY, HOUR, Floats, hour_of
from scheduling.engine.carbon.grids import Curve, Grid
from scheduling.engine.carbon.load import SLOT_S, Booking, Load
from scheduling.engine.carbon.plans import Flexible, Plan, Rules, Verdict
from scheduling.engine.queue import Role, Snapshot, Waiting
from scheduling.engine.queue.capacity import Capacity
from scheduling.engine.queue.cycle import top_level_claims
from scheduling.engine.queue.eligibility import Zone

PATIENCE_S = 30  # how long a due task is kept to its planned site before it may take any of its own
MOST_REVISIONS = 300  # in one pass; the rest keep their plans until the next
IMPATIENCE_PER_HOUR = 0.0005  # of two starts that are almost as clean, the earlier wins
# A nearly full hour counts as this much dirtier. Work that gains little from the very best hours
# then leaves them to later arrivals that gain more.
CROWDING = 0.25


def to_plan(
    waiting: Iterable[Waiting], flexible: Mapping[int, Flexible], now: float, forecast_at: float = 0
) -> list[Waiting]:
    """The tasks that need a new plan. `forecast_at` is when the outlooks or the rules last changed."""
    needed, stale, changed_at = [], [], max(forecast_at, hour_of(now))
    for task in waiting:
        if (terms := flexible.get(task.id)) is None:
            continue
        if (plan := terms.plan) is None or (plan.site is not None and now >= _review_at(plan)):
            needed.append(task)
        elif plan.start > max(now, latest := terms.latest_start(task)):
            needed.append(task)  # its priority or deadline has changed
        elif plan.made_at < changed_at and now < latest and task.promised_since is None:
            stale.append((plan.start, task.id, task))
    return needed + [task for *_, task in sorted(stale)[:MOST_REVISIONS]]


def _review_at(plan: Plan) -> float:
    return plan.start + (PATIENCE_S if plan.verdict is Verdict.MOVED else 0)


def next_look(plans: Iterable[Plan], now: float) -> float:
    """When `to_plan` will next have something to say, if nothing else happens."""
    return min([hour_of(now) + HOUR, *(_review_at(plan) for plan in plans if plan.site is not None)])


def following(task: Waiting, plan: Plan | None) -> Waiting:
    """The task as the queue should see it."""
    not_before, site = (plan.start, plan.site) if plan and plan.site is not None else (None, None)
    if (task.not_before, task.site) == (not_before, site):
        return task
    return replace(task, not_before=not_before, site=site)


class Choice(NamedTuple):
    score: float
    zone: Zone
    start: float
    grams: float


class Planner:
    """`grids` is by site, and `watts` gives the power of one of each node's GPUs, by node id."""

    def __init__(
        self,
        snapshot: Snapshot,
        flexible: Mapping[int, Flexible],
        grids: Mapping[str, Grid],
        watts: Mapping[int, float],
        rules: Rules,
    ) -> None:
        self.snapshot, self.fleet, self.now = snapshot, snapshot.fleet, snapshot.now
        self.flexible, self.grids, self.watts, self.rules = flexible, grids, watts, rules
        self._zone_watts: dict[Zone, float] = {}
        self._large_enough: dict[tuple[tuple[Zone, ...], tuple[Role, ...]], list[Zone]] = {}
        self._fits: dict[tuple[int, Zone], bool] = {}
        self._means: dict[tuple[str, float], Floats] = {}

    def plan(self, tasks: Sequence[Waiting]) -> dict[int, Plan]:
        """Those out of time go first, then the longest, which have the fewest gaps to choose from."""
        until = self.now + DAY + max((task.limit_s for task in tasks), default=0)
        self.curves = {site: Curve(grid.outlook, self.now, until) for site, grid in self.grids.items()}
        self.load = Load(self.snapshot, until, self._expected({task.id for task in tasks}))
        self.starts = np.maximum(self.now, self.load.origin + SLOT_S * np.arange(DAY // SLOT_S + 1))

        def order(task: Waiting) -> tuple[bool, float, int]:
            return self.flexible[task.id].latest_start(task) > self.now + 2 * SLOT_S, -task.limit_s, task.id

        return {task.id: self._plan(following(task, None)) for task in sorted(tasks, key=order)}

    def _plan(self, task: Waiting) -> Plan:
        terms, zones = self.flexible[task.id], self._zones(task)
        if not (task.gpus or terms.energy_kwh):
            return Plan(Verdict.NO_ENERGY, self.now, self.now)
        if not zones or not self._has_data(zones[0]):
            return self._at_once(task, zones, Verdict.NO_DATA)

        count = max(0, int((terms.latest_start(task) - self.load.origin) // SLOT_S)) + 1
        grams = {zone: self._grams(task, zone)[:count] for zone in zones if self._compares(zone, zones[0])}
        usual = next((zone for zone in grams if self._fits_now(task, zone)), zones[0])
        at_once = float(grams[usual][0])
        if terms.plan and terms.plan.verdict is Verdict.MOVED:
            # It was sent there and did not start: a quota, or a task ahead of it, is in the way.
            return self._at_once(task, zones, Verdict.NO_ROOM, at_once)

        worthwhile = at_once - self._least_gain(terms, at_once)
        cleaner = [zone for zone in grams if grams[zone].min() < worthwhile]
        if not cleaner:
            return self._at_once(task, zones, Verdict.NO_GAIN if count > 1 else Verdict.NO_TIME, at_once)
        choices = [self._best_in(zone, task, grams[zone], worthwhile, zone is usual) for zone in cleaner]
        best = min(choices, key=lambda choice: choice.score)
        if best.score == inf:
            return self._at_once(task, zones, Verdict.NO_ROOM, at_once)
        if best.zone is usual and best.start == self.now:
            return self._at_once(task, zones, Verdict.NO_GAIN, at_once)
        self._take(task, best.zone, best.start)
        verdict = Verdict.DEFERRED if best.start > self.now else Verdict.MOVED
        return Plan(
            verdict,
            self.now,
            best.start,
            self._site(best.zone),
            best.grams,
            at_once,
            self._fits_now(task, zones[0]),
        )

    def _least_gain(self, terms: Flexible, at_once: float) -> float:
        """Asking as much of a task that is already waiting would let it go just short of the best hour."""
        if terms.plan and terms.plan.verdict is Verdict.DEFERRED:
            return at_once * IMPATIENCE_PER_HOUR
        return max(self.rules.min_gain_grams, at_once * self.rules.min_gain_pct / 100)

    def _best_in(self, zone: Zone, task: Waiting, grams: Floats, worthwhile: float, usual: bool) -> Choice:
        count, length = len(grams), ceil(task.limit_s / SLOT_S)
        size, taken = self.load.size(zone), self.load.taken(zone)[: count + length]
        # A task too large to leave room for urgent work may still have the zone to itself.
        most = max(0, size - ceil(size * self.rules.urgent_room_pct / 100) - task.gpus)
        full = (
            np.concatenate([[0], (taken > most + 1e-6).cumsum()]) if task.gpus else np.zeros(len(taken) + 1)
        )
        crowd = np.concatenate([[0], np.square(np.square(taken / max(1, size))).cumsum()])
        scores = grams * (
            1
            + CROWDING * (crowd[length : length + count] - crowd[:count]) / length
            + IMPATIENCE_PER_HOUR * (self.starts[:count] - self.now) / HOUR
        )
        allowed = grams < worthwhile
        allowed[0] = (allowed[0] or usual) and self._fits_now(task, zone)
        scores[~allowed | (full[length : length + count] > full[:count])] = inf
        best = int(scores.argmin())
        return Choice(float(scores[best]), zone, float(self.starts[best]), float(grams[best]))

    def _at_once(
        self, task: Waiting, zones: list[Zone], verdict: Verdict, grams: float | None = None
    ) -> Plan:
        if zones:
            self._take(task, next((zone for zone in zones if self._fits_now(task, zone)), zones[0]), self.now)
        return Plan(verdict, self.now, self.now, None, grams, grams)

    def _take(self, task: Waiting, zone: Zone, start: float) -> None:
        self.load.book(zone, start, start + task.limit_s, task.gpus)
        if start == self.now and (parts := self._present.fit(self._at(task, zone))):
            self._present.take(parts, start, start + task.limit_s)

    def _expected(self, replanned: set[int]) -> Iterator[Booking]:
        for task in self.snapshot.waiting:
            if task.id in replanned or task.reservation is not None:
                continue
            plan = terms.plan if (terms := self.flexible.get(task.id)) else None
            start = max(self.now, plan.start) if plan else self.now
            for zone in self.fleet.zones(following(task, plan))[:1]:
                yield zone, start, start + task.limit_s, task.gpus

    def _zones(self, task: Waiting) -> list[Zone]:
        """Those that could hold it if they were empty. The first is its home."""
        zones = self.fleet.zones(task)
        if (key := (zones, task.roles)) not in self._large_enough:
            self._large_enough[key] = [zone for zone in zones if self._empty.fit(self._at(task, zone))]
        return self._large_enough[key]

    def _grams(self, task: Waiting, zone: Zone) -> Floats:
        """What the whole run would emit, from each start."""
        site = self._site(zone)
        if (site, task.limit_s) not in self._means:
            self._means[site, task.limit_s] = self.curves[site].means(self.starts, task.limit_s)
        if zone not in self._zone_watts:
            self._zone_watts[zone] = float(np.mean([self.watts[self.fleet.nodes[at].id] for at in zone.gpus]))
        rated_kwh = task.gpus * self._zone_watts[zone] / 1000 * task.limit_s / HOUR * self.grids[site].pue
        return (self.flexible[task.id].energy_kwh or rated_kwh) * self._means[site, task.limit_s]

    def _site(self, zone: Zone) -> str:
        return self.fleet.nodes[zone.places[0]].site

    def _has_data(self, zone: Zone) -> bool:
        return (curve := self.curves.get(self._site(zone))) is not None and bool(curve.known[0])

    def _compares(self, zone: Zone, home: Zone) -> bool:
        return self._has_data(zone) and (
            self.rules.across_bases
            or self.grids[self._site(zone)].basis == self.grids[self._site(home)].basis
        )

    def _fits_now(self, task: Waiting, zone: Zone) -> bool:
        if (key := (task.id, zone)) not in self._fits:
            self._fits[key] = self._present.fit(self._at(task, zone)) is not None
        return self._fits[key]

    def _at(self, task: Waiting, zone: Zone) -> Waiting:
        return task if len(self.fleet.zones(task)) == 1 else replace(task, site=self._site(zone))

    @cached_property
    def _present(self) -> Capacity:
        return Capacity(self.fleet, self.now, top_level_claims(self.snapshot))

    @cached_property
    def _empty(self) -> Capacity:
        return Capacity(self.fleet, self.now, ())
