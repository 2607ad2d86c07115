from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardware.grid.series import HOUR, Basis, Hourly
from scheduling.engine.carbon import Flexible, Grid, Plan, Planner, Rules, Verdict, following, to_plan
from scheduling.engine.carbon.revision import MAX_REVISIONS, MOVE_TIMEOUT_S
from scheduling.engine.fleet import Allocation, Gpu, Kind, Node
from scheduling.engine.queue import Fleet, Group, PendingTask, Priority, Requirements, Role, Snapshot, Span

EIGHT = tuple(Gpu(index, "A100") for index in range(8))
FALLING = [900 - 20 * hour for hour in range(40)]


def task(id=1, hours=1, gpus=1, pools=("home",), priority=Priority.NORMAL, replicas=1, **needs):
    return PendingTask(
        id, 1, 0, hours * HOUR, (Role(replicas, gpus),), Requirements(pools, **needs), priority
    )


def grid(values, pue=1, basis=Basis.LIFECYCLE):
    return Grid(pue, basis, Hourly(0, np.array(values, float)))


def hold(start_h, end_h, gpus=8, node=0, kind=Kind.RESERVATION):
    return Allocation(1, kind, 1, node, 2**gpus - 1, 0, 0, start_h * HOUR, end_h * HOUR)


def plans(
    tasks,
    grids,
    *,
    terms=None,
    holds=(),
    now=0,
    rules=None,
    nodes=("home", "away"),
    watts=None,
    others=(),
    groups=None,
):
    """Each node has eight 1 kW GPUs, and its pool is named as its site."""
    fleet = Fleet(Node(n, f"n{n}", site, site, EIGHT) for n, site in enumerate(nodes))
    flexible = {each.id: Flexible() for each in tasks} | (terms or {})
    snapshot = Snapshot(now, fleet, holds, [*tasks, *others], groups or {})
    grids = grids if isinstance(grids, dict) else {"home": grid(grids)}
    power = dict.fromkeys(range(len(nodes)), 1000) | (watts or {})
    return Planner(snapshot, flexible, grids, power, rules or Rules()).plan(tasks)


def plan(one, grids, terms=None, **options):
    return plans([one], grids, terms=terms and {one.id: terms}, **options)[one.id]


def test_the_whole_run_counts_and_not_only_its_first_hour():
    chosen = plan(task(hours=2), [200, 120, 110, 400, 50, 400])
    assert (chosen.start, chosen.grams, chosen.grams_at_once) == (HOUR, 230, 320)
    assert (
        chosen.reason
        == "Waits for cleaner electricity at the site “home”: about 230 g of CO₂ instead of 320 g, 28% less."
    )


def test_three_hours_due_at_nine_start_by_six_though_noon_is_cleanest():
    chosen = plan(task(hours=3, priority=Priority.LOW), FALLING[:12] + [10] * 5, Flexible(deadline=9 * HOUR))
    assert 5.5 * HOUR < chosen.start <= 6 * HOUR


@pytest.mark.parametrize(("priority", "hours"), [("urgent", 0), ("high", 4), ("normal", 8), ("low", 24)])
def test_priority_bounds_the_wait(priority, hours):
    assert plan(task(priority=Priority(priority)), FALLING).start == hours * HOUR


def test_a_deadline_that_is_already_tight_means_at_once():
    assert plan(task(hours=3), FALLING, Flexible(deadline=HOUR)).verdict is Verdict.NO_TIME


@pytest.mark.parametrize(
    ("hours", "values"), [(1, [400, 395, 394]), (0.01, [400, 100]), (1, [100, 300, 300])]
)
def test_it_does_not_wait_for_a_trivial_gain(hours, values):
    chosen = plan(task(hours=hours), values)
    assert (chosen.verdict, chosen.start, chosen.site) == (Verdict.NO_GAIN, 0, None)


def test_a_task_that_is_already_waiting_sees_out_the_last_small_gain():
    waiting = Flexible(plan=Plan(Verdict.DEFERRED, -HOUR, HOUR, "home"))
    assert plan(task(), [400, 395, 500], waiting).start == HOUR


@pytest.mark.parametrize("grids", [{}, [], [np.nan, 100]])
def test_with_no_figure_for_this_hour_it_runs_at_once(grids):
    assert plan(task(), grids)[:4] == (Verdict.NO_DATA, 0, 0, None)


def test_missing_hours_are_never_taken_for_clean_ones():
    assert plan(task(hours=2), [300, 300, np.nan, np.nan, 300]).verdict is Verdict.NO_GAIN


def test_energy_is_the_submitters_figure_or_else_power_times_pue():
    grids = {"home": grid([100, 100], pue=1.5)}
    assert plan(task(hours=2, gpus=4), grids).grams == 4 * 2 * 1.5 * 100
    assert plan(task(hours=2, gpus=4), grids, Flexible(energy_kwh=3)).grams == 300
    assert plan(task(gpus=0), grids).verdict is Verdict.NO_ENERGY
    assert plan(task(gpus=0), [400, 100], Flexible(energy_kwh=3)).start == HOUR


BOTH = task(pools=("home", "away"))


def test_it_moves_only_among_the_sites_that_it_was_allowed():
    grids = {"home": grid([400] * 9), "away": grid([100] * 9)}
    assert plan(BOTH, grids)[:4] == (Verdict.MOVED, 0, 0, "away")
    assert plan(task(), grids).site is None


def test_a_cleaner_grid_is_no_gain_if_its_building_or_boards_use_more():
    assert plan(BOTH, {"home": grid([400]), "away": grid([300], pue=1.5)}).site is None
    assert plan(BOTH, {"home": grid([400]), "away": grid([300])}, watts={1: 1500}).site is None


def test_bases_are_ranked_together_only_if_allowed():
    grids = {"home": grid([400] * 9), "away": grid([100] * 9, basis=Basis.MARGINAL)}
    assert plan(BOTH, grids).site is None
    assert plan(BOTH, grids, rules=Rules(across_bases=True)).site == "away"


def test_a_site_that_could_never_hold_it_is_passed_over():
    gang = task(gpus=8, replicas=2, pools=("home", "away"))
    assert (
        plan(gang, {"home": grid([400]), "away": grid([9] * 9)}, nodes=("home", "home", "away")).site is None
    )


def test_an_hour_that_a_reservation_takes_is_not_planned_for():
    assert plan(task(), [400, 100, 400, 200, 400], holds=[hold(1, 2)]).start == 3 * HOUR
    assert plan(task(), [400, 100, 400], holds=[hold(0.9, 9)]).verdict is Verdict.NO_ROOM


def test_deferred_tasks_do_not_all_take_the_same_hour():
    chosen = plans([task(id, gpus=8) for id in (1, 2)], [400, 100, 400, 200, 400])
    assert [each.start / HOUR for each in chosen.values()] == [1, 3]


def test_a_plan_made_earlier_keeps_its_room():
    earlier = {2: Flexible(plan=Plan(Verdict.DEFERRED, 0, HOUR, "home"))}
    assert (
        plans([task()], [400, 100, 400, 200, 400], terms=earlier, others=[task(2, gpus=8)])[1].start
        == 3 * HOUR
    )


def test_work_that_is_queued_ahead_fills_the_hours_that_it_will_need():
    backlog = [task(id, gpus=8) for id in (2, 3)]
    assert plan(task(), [400, 100, 400, 200, 400], others=backlog).start == 3 * HOUR


def test_other_work_counts_for_its_predicted_run_time():
    values, running = [400, 100, 400, 200, 400], hold(0, 24, kind=Kind.TASK)
    assert plan(task(), values, holds=[running]).verdict is Verdict.NO_ROOM
    assert plan(task(), values, holds=[replace(running, likely_end=2 * HOUR)]).start == 3 * HOUR
    queued = replace(task(2, hours=24, gpus=8), expected_s=HOUR / 2)
    assert plan(task(), values, others=[queued]).start == HOUR


@pytest.mark.parametrize(("booked_gpus", "start_h"), [(7, 1), (8, 3)])
def test_a_plan_yields_to_work_that_needs_its_gpus_but_not_to_the_room_for_urgent_tasks(booked_gpus, start_h):
    earlier = Flexible(plan=Plan(Verdict.DEFERRED, 0, HOUR, "home"))
    chosen = plan(task(), [400, 100, 400, 200, 400], earlier, holds=[hold(1, 2, booked_gpus)])
    assert (chosen.start / HOUR, chosen.yielded) == (start_h, start_h != 1)


def test_a_plan_for_some_of_a_pools_gpus_counts_against_all_of_them():
    chosen = plans([task(1, gpus=8, gpu_model="a100"), task(2, gpus=8)], [400, 100, 400, 200, 400])
    assert chosen[1].start != chosen[2].start


def test_shifted_work_leaves_room_for_urgent_arrivals():
    chosen = plans([task(id) for id in range(8)], [900, 100, 900], rules=Rules(urgent_room_pct=25))
    assert sum(each.start == HOUR for each in chosen.values()) == 6


def test_a_task_that_did_not_start_where_it_was_sent_may_go_anywhere():
    sent = {1: Flexible(plan=Plan(Verdict.MOVED, 0, 0, "away"))}
    assert to_plan([BOTH], sent, MOVE_TIMEOUT_S - 1) == []
    assert to_plan([BOTH], sent, MOVE_TIMEOUT_S) == [BOTH]
    again = plan(BOTH, {"home": grid([400]), "away": grid([100])}, sent[1], now=MOVE_TIMEOUT_S)
    assert following(replace(BOTH, site="away"), again).site is None


def test_a_plan_is_revised_for_a_new_forecast_at_its_time_and_if_its_terms_tighten():
    held = Flexible(plan=Plan(Verdict.DEFERRED, 10, 3000, "home"))
    assert not to_plan([task()], {1: held}, 100)
    assert to_plan([task()], {1: held}, 100, forecast_at=50)
    assert to_plan([task()], {1: held}, 3000)
    assert to_plan([task(priority=Priority.URGENT)], {1: held}, 100)


def test_one_pass_revises_a_bounded_number_of_plans_and_makes_every_new_one():
    tasks = [task(id) for id in range(2000)]
    terms = {each.id: Flexible(plan=Plan(Verdict.DEFERRED, 0, 2 * HOUR, "home")) for each in tasks}
    assert len(to_plan(tasks, terms | dict.fromkeys(range(500), Flexible()), HOUR)) == 500 + MAX_REVISIONS


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([np.nan, 0, 50, 300, 800]), max_size=30),
    st.lists(st.tuples(st.integers(1, 8), st.integers(1, 20), st.sampled_from(Priority), st.integers(1, 60))),
    st.integers(0, HOUR - 1),
)
def test_no_plan_is_late_dirtier_than_now_or_in_an_overfull_hour(values, shapes, now):
    tasks = [
        task(n, length / 4, gpus, priority=priority) for n, (gpus, length, priority, _) in enumerate(shapes)
    ]
    terms = {n: Flexible(deadline=shape[3] * HOUR / 2) for n, shape in enumerate(shapes)}
    chosen = plans(tasks, values, terms=terms, now=now, holds=[hold(3, 5, gpus=4)])
    held = [(chosen[each.id], each) for each in tasks if chosen[each.id].verdict is Verdict.DEFERRED]
    for its, each in held:
        assert now < its.start <= terms[each.id].latest_start(each)
        assert its.grams < its.grams_at_once
        beside = sum(other.gpus for at, other in held if at.start <= its.start < at.start + other.limit_s)
        assert beside + 4 * (3 * HOUR <= its.start < 5 * HOUR) <= 8


@pytest.mark.parametrize("deferrable", [False, True])
def test_a_long_queue_behind_another_groups_quota_leaves_room_to_defer_into(deferrable):
    backlog = [replace(task(n, hours=2, gpus=2), group=2) for n in range(2, 200)]
    planned, others = (backlog, []) if deferrable else ([], backlog)
    chosen = plans([task(), *planned], [400, 400, 100, 400], others=others, groups={2: Group(quota_gpus=2)})
    assert chosen[1].start == 2 * HOUR


def test_tasks_are_not_sent_to_an_hour_that_their_quota_would_keep_them_waiting_in():
    group = Group(quota_gpus=1, spans=[Span(3 * HOUR, 4 * HOUR, 1)])
    chosen = plans([task(1), task(2)], [400, 200, 100, 50, 400], groups={1: group})
    assert [each.start for each in chosen.values()] == [2 * HOUR, HOUR]


def test_a_wait_that_its_quota_imposed_is_not_one_that_it_chose():
    group = Group(quota_gpus=1, spans=[Span(0, HOUR, 1)])
    assert plan(task(), [400, 400, 100]).passed_up_home
    assert not plan(task(), [400, 400, 100], groups={1: group}).passed_up_home
