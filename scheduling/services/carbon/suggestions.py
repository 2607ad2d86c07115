"""For the request form: what a reservation would emit, and a cleaner period or pool that has room."""

from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np
from django.utils import timezone

from hardware.grid import store
from hardware.grid.series import DAY, HOUR, Floats
from hardware.models import Pool
from scheduling.core import snapshots
from scheduling.core.snapshots.carbon import grids, rules
from scheduling.engine import booking
from scheduling.engine.carbon import Grid
from scheduling.engine.carbon.grids import Curve
from scheduling.models import Scheduler, User
from scheduling.services.reservations import rules as pool_rules
from scheduling.services.reservations.allowance import Allowance
from scheduling.services.reservations.availability import open_pools
from scheduling.services.reservations.calendars import PoolCalendar
from scheduling.services.reservations.previews import Preview

SHIFTS_S = HOUR * np.array(sorted(range(-24, 25), key=abs))  # the first is no shift, and nearer ones win ties
LEAST_GAIN_PCT = 5  # less is not worth a person's change of plan
MAX_TRIES = 8


class Option(NamedTuple):
    pool: Pool
    start: datetime
    end: datetime
    gpu_model: str
    grams: float
    saved_pct: float


class Suggestions(NamedTuple):
    energy_kwh: float
    grams: float  # as asked
    other_period: Option | None  # as long, in the same pool, up to a day earlier or later
    other_pool: Option | None  # over the same period


def suggest(user: User, preview: Preview) -> Suggestions | None:
    """None if the request does not fit, has no GPUs, or starts beyond the forecast."""
    now, draft = timezone.now(), preview.wanted
    if not (preview.fit and draft.gpus):
        return None
    asked, known = snapshots.request(draft, now), grids(now.timestamp())
    if not ((home := known.get(draft.pool.site.name)) and asked.end > asked.start):
        return None
    length_s, starts = asked.end - asked.start, asked.start + SHIFTS_S
    # Every option is counted at the same board power: a slower GPU is not a cleaner grid.
    board_kwh = draft.gpus * store.power_table().rating(preview.fit.gpu_model).watts / 1000 * length_s / HOUR

    def grams_at(grid: Grid) -> Floats:
        usable = (starts >= now.timestamp()) & (starts < grid.outlook.end)
        curve = Curve(grid.outlook, now.timestamp(), min(asked.start, grid.outlook.end) + DAY + length_s)
        grams = np.full(len(starts), np.inf)
        grams[usable] = board_kwh * grid.pue * curve.means(starts[usable], length_s)
        return grams

    at_home = grams_at(home)
    if np.isinf(usual := float(at_home[0])):
        return None
    policy, allowance = rules(Scheduler.get()), Allowance(draft.group, now)
    worthwhile = usual - max(policy.min_gain_grams, usual * max(policy.min_gain_pct, LEAST_GAIN_PCT) / 100)

    @cache
    def at_any_shift() -> booking.Calendar:
        better = starts[at_home < worthwhile]
        return preview.calendar.as_is(better.min(), better.max() + length_s)

    def first_with_room(options: list[tuple[float, Pool, float]]) -> Option | None:
        cleanest = sorted(options, key=lambda option: option[0])[:MAX_TRIES]
        for grams, pool, start in (option for option in cleanest if option[0] < worthwhile):
            request = replace(asked, start=start, end=start + length_s)
            calendar = (
                at_any_shift() if pool == draft.pool else PoolCalendar(pool.pk).as_is(start, request.end)
            )
            period = snapshots.moment(request.start), snapshots.moment(request.end)
            there = copy(draft)
            there.pool, (there.start, there.end) = pool, period
            if pool_rules.refusal(there, now) or allowance.refusal(there):
                continue
            if fit := booking.fit_as_is(request, calendar):
                return Option(pool, *period, fit.gpu_model, grams, 100 * (1 - grams / usual))
        return None

    elsewhere = [
        (float(grams_at(grid)[0]), pool, asked.start)
        for pool in open_pools(user, draft.group)
        if pool.site_id != draft.pool.site_id
        if (grid := known.get(pool.site.name)) and (policy.across_bases or grid.basis == home.basis)
    ]
    shifted = [
        (grams, draft.pool, start) for grams, start in zip(at_home.tolist(), starts.tolist(), strict=True)
    ]
    return Suggestions(board_kwh * home.pue, usual, first_with_room(shifted), first_with_room(elsewhere))
