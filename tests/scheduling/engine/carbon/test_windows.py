from dataclasses import replace
from itertools import combinations, pairwise
from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardware.grid.forecast import long_range
from hardware.grid.series import DAY, HOUR, Hourly
from scheduling.engine.carbon import Flexible, Progress, Verdict
from scheduling.engine.carbon.windows import Pausing, Price, Work, cheapest
from scheduling.engine.queue import Group, Priority, Span
from tests.scheduling.engine.carbon.test_planner import hold, plan, plans, task

SUNNY = ([500] * 10 + [100] * 4 + [500] * 10) * 14


def resumable(hours, due_h, *, id=1, restart_s=0, least_h=1, **shape):
    one = replace(task(id, hours, **shape), least_run_s=least_h * HOUR)
    return one, Flexible(deadline=due_h and due_h * HOUR, progress=Progress(hours * HOUR, restart_s))


def hours_of(chosen):
    return [(start / HOUR, end / HOUR) for start, end in chosen.windows]


def windows(values, *terms, holds=(), groups=None, **options):
    one, flexible = resumable(*terms, **options)
    return hours_of(plan(one, values, flexible, holds=holds, groups=groups))


@settings(max_examples=60)
@given(st.lists(st.integers(0, 9), min_size=5, max_size=9), st.integers(1, 4), st.integers(0, 5))
def test_the_search_never_costs_more_than_any_one_or_two_windows_and_counts_its_cost_truly(
    rates, work, penalty
):
    price = Price.of(np.arange(len(rates) + 1.0), np.array(rates, float))
    starts, marks = np.arange(len(rates) - work + 1.0), np.arange(work + 1.0)
    pausing = Pausing(0, penalty, 1, 1)
    cost, found = cheapest(price, starts, np.ones(len(starts), bool), Work(marks, np.ones(work + 1)), pausing)

    def pauses(hours):
        return sum(later > hour + 1 for hour, later in pairwise(hours))

    every = [each for each in combinations(range(len(rates)), work) if pauses(each) < 2]
    assert cost <= min(sum(rates[hour] for hour in each) + penalty * pauses(each) for each in every)
    assert cost == price.over(found) + penalty * (len(found) - 1)
    assert sum(end - start for start, end in found) == work


def test_it_takes_the_clean_hours_of_as_many_days_as_its_deadline_allows():
    assert windows(SUNNY, 16, 240) == [(day + 10, day + 14) for day in (0, 24, 48, 72)]


def test_a_restart_is_planned_for_and_a_dear_one_is_not_worth_a_short_pause():
    values = [100, 100, 130, 100, 100, 900, 900, 900]
    assert windows(values, 4, 7, restart_s=60) == [(0, 2), (3 - 1 / 60, 5)]
    assert windows(values, 4, 7, restart_s=1800) == [(0, 4)]


def test_no_run_but_the_last_is_below_its_least():
    assert all(end - start >= 6 for start, end in windows(SUNNY, 16, 240, least_h=6)[:-1])


def test_it_plans_round_bookings_and_its_quota():
    group = Group(quota_gpus=1, spans=[Span(24 * HOUR, 48 * HOUR, 1)])
    assert windows(SUNNY, 8, 240, holds=[hold(0, 24)], groups={1: group}) == [(58, 62), (82, 86)]


def test_two_tasks_that_each_need_the_whole_pool_take_turns():
    (one, first), (other, second) = (resumable(8, 240, id=id, gpus=8) for id in (1, 2))
    chosen = plans([one, other], SUNNY, terms={1: first, 2: second})
    assert [hours_of(each) for each in chosen.values()] == [[(10, 14), (34, 38)], [(58, 62), (82, 86)]]


def test_without_a_deadline_its_priority_bounds_its_waiting_and_an_urgent_task_never_pauses():
    assert windows(SUNNY, 16, None, priority=Priority.LOW)[-1][1] <= 16 + 24
    assert windows(SUNNY, 16, 240, priority=Priority.URGENT) == [(0, 16)]


def test_a_task_of_months_is_planned_as_far_as_the_forecast_reaches():
    found = windows(SUNNY, 60 * 24, 180 * 24)
    assert len(found) > 5
    assert sum(end - start for start, end in found) == pytest.approx(60 * 24)


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([np.nan, 0, 50, 300, 800]), min_size=1, max_size=40),
    st.integers(1, 30),
    st.integers(1, 60),
    st.sampled_from([0, 300, HOUR]),
    st.integers(0, HOUR - 1),
)
def test_windows_are_in_order_do_all_the_work_and_meet_the_deadline(values, hours, due_h, restart_s, now):
    one, terms = resumable(hours, due_h, restart_s=restart_s, least_h=2)
    chosen = plan(one, values, terms, now=now, holds=[hold(3, 5)])
    found = chosen.windows
    assert all(earlier < later for earlier, later in pairwise([-inf, *np.ravel(found)]))
    assert found[0][0] >= now
    assert np.diff(found).sum() == pytest.approx(hours * HOUR + restart_s * (len(found) - 1))
    if chosen.verdict in (Verdict.DEFERRED, Verdict.PAUSES):
        assert found[-1][1] <= terms.deadline
        assert all(end <= 3 * HOUR or start >= 5 * HOUR for start, end in found)


def test_the_long_range_forecast_knows_the_day_and_the_weekend():
    week = np.array(SUNNY[:168], float) * np.repeat([1, 1, 1, 1, 1, 0.5, 0.5], 24)
    now = 84 * DAY
    days = long_range(Hourly(0, np.tile(week, 12)), now).between(now + 7 * DAY, now + 14 * DAY).values
    assert np.abs(days / week - 1).max() < 0.25
