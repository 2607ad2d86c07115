import pytest
from django.utils import timezone

from hardware.grid.series import Basis
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Deferral, Event, EventKind, Group, Task
from scheduling.services import tasks, tick
from scheduling.services.carbon import deadlines, deferrals, options, planning, sources
from scheduling.services.carbon.preview import preview
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.queue.snapshot import take_snapshot
from tests.support.booking import book
from tests.support.build import at
from tests.support.carbon import give_hours
from tests.support.queueing import end, spec, started, submit

CLEAN_AT_TEN = [400, 300, 100, 400, 400]


@pytest.fixture
def held(lab, owner):
    give_hours(lab.site, at(8), CLEAN_AT_TEN)
    task = submit(owner, "train")
    plan_queue()
    return Task.objects.get(pk=task.pk)


def test_a_task_waits_for_the_cleanest_hour_and_says_where_when_and_why(held, clock):
    assert (held.deferral.site.name, held.deferral.start, held.estimated_start) == ("home", at(10), at(10))
    assert held.reason == held.deferral.reason
    assert "at the site “home”: about 100 g of CO₂ instead of 400 g" in held.reason
    for moment, expected in [(at(9), set()), (at(9, 59), set()), (at(10), {"train"})]:
        clock.move_to(moment)
        plan_queue()
        assert started() == expected
    assert held.events.filter(kind__startswith="task.defer").count() == 1


def test_a_new_forecast_changes_the_plan(held, lab, clock):
    clock.move_to(at(8, 20))
    give_hours(lab.site, at(12), [20])
    plan_queue()
    assert Deferral.objects.get().start == at(12)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda admin, site: give_hours(site, at(8), [90]), "cancelled. Starts as soon as it can: no other"),
        (sources.disconnect, "cancelled. Starts as soon as it can: its site has no recent carbon data"),
        (lambda admin, site: options.set_options(admin, carbon_advise_only=True), "cancelled: the planner"),
        (lambda admin, site: give_hours(site, at(12), [20]), "Planned 2.0 h later than before"),
    ],
    ids=["cleaner now", "no source", "advise only", "moved"],
)
def test_a_plan_that_is_cancelled_or_moved_is_in_the_tasks_history(held, lab, admin, clock, change, said):
    clock.move_to(at(8, 1))
    change(admin, lab.site)
    plan_queue()
    assert said in held.events.get(kind=EventKind.TASK_DEFERRAL_CHANGED).message


def test_a_reservation_approved_later_moves_the_plan(held, owner, admin, clock):
    book(owner, admin, 8, at(10), at(11), pool="lab")
    clock.move_to(at(9))
    plan_queue()
    assert started() == {"train"}


def test_a_tick_with_nothing_to_replan_only_reads(held, clock, django_assert_num_queries):
    clock.move_to(at(8, 30))
    snapshot = take_snapshot(timezone.now())
    with django_assert_num_queries(3):
        assert planning.defer(snapshot)[0].pending[0].not_before == at(10).timestamp()


def test_run_now_starts_it_and_is_not_for_strangers(held, teammate, stranger):
    with pytest.raises(Forbidden):
        deferrals.run_now(stranger, held)
    deferrals.run_now(teammate, held)
    plan_queue()
    assert started() == {"train"}
    assert "told not to wait" in Deferral.objects.get().reason
    with pytest.raises(Conflict, match="no longer waiting"):
        deferrals.set_deferrable(teammate, held, True)


def test_an_owner_may_change_their_mind_back(held, owner):
    deferrals.run_now(owner, held)
    deferrals.set_deferrable(owner, held, True)
    plan_queue()
    assert (started(), Deferral.objects.get().start) == (set(), at(10))


def test_run_now_pressed_while_the_planner_thinks_is_not_overwritten(lab, owner, monkeypatch):
    give_hours(lab.site, at(8), CLEAN_AT_TEN)
    task, grids = submit(owner, "train"), planning.grids
    monkeypatch.setattr(planning, "grids", lambda *span: deferrals.run_now(owner, task) or grids(*span))
    plan_queue()
    assert (started(), Deferral.objects.count()) == ({"train"}, 0)


def test_tasks_that_opt_out_or_are_inside_a_reservation_do_not_wait(lab, owner, admin):
    give_hours(lab.site, at(8), CLEAN_AT_TEN)
    reservation = book(owner, admin, 2, at(8), at(12), pool="lab")
    tick.start_reservations()
    inside = submit(owner, "inside", reservation=reservation.pk, deferrable=True)
    submit(owner, "hurried", deferrable=False)
    with pytest.raises(Invalid):
        deferrals.set_deferrable(owner, inside, True)
    plan_queue()
    assert started() == {"inside", "hurried"}


@pytest.mark.parametrize("hours", [None, (at(0, day=-3), [300, 100] * 12)], ids=["none", "stale"])
def test_with_no_usable_data_it_runs_at_once(lab, owner, hours):
    if hours:
        give_hours(lab.site, *hours)
    submit(owner, "train")
    plan_queue()
    assert started() == {"train"}
    assert "no recent carbon data" in Deferral.objects.get().reason


@pytest.mark.parametrize(
    ("start", "values"),
    [(at(8), [500, 400, 300]), (at(0, day=-2), [*range(900, 180, -30)] * 2)],
    ids=["half a horizon", "yesterday's data"],
)
def test_a_deadline_holds_on_poor_data(lab, owner, clock, start, values):
    give_hours(lab.site, start, values)
    task = submit(owner, "train", hours=3, priority="low", deadline=at(13))
    plan_queue()
    assert at(8) < task.deferral.start <= at(10)
    clock.move_to(at(9, 55))
    plan_queue()
    assert started() == {"train"}


def test_it_goes_to_a_cleaner_site_on_another_basis_only_once_an_admin_allows_it(lab, far, owner, admin):
    give_hours(lab.site, at(8), [400] * 12)
    give_hours(far.site, at(8), [100] * 12, Basis.MARGINAL)
    before = submit(owner, pools=["lab", "far"])
    plan_queue()
    options.set_options(admin, carbon_across_bases=True)
    after = submit(owner, pools=["lab", "far"])
    plan_queue()
    assert [task.allocations.get().pool_id for task in (before, after)] == ["lab", "far"]


def test_advise_only_releases_what_waits_and_only_advises_what_comes(held, owner, admin):
    options.set_options(admin, carbon_advise_only=True)
    new = submit(owner, "new")
    plan_queue()
    assert started() == {"train", "new"}
    assert new.deferral.reason.startswith("Advice only: starting 2.0 h later at the site “home”")
    assert not new.deferral.shifted


def test_a_missed_deadline_is_marked_and_told_once(lab, owner, clock):
    names = ("in-time", "ended-late", "running")
    in_time, ended_late, _ = (submit(owner, name, hours=3, deadline=at(9)) for name in names)
    submit(owner, "waiting", gpus=8, deadline=at(9))
    plan_queue()
    for task, moment in [(in_time, at(9)), (ended_late, at(9, 1))]:
        clock.move_to(moment)
        end(task)
        Task.objects.filter(pk=task.pk).update(ended_at=moment)
    deadlines.mark_missed_deadlines()
    deadlines.mark_missed_deadlines()
    told = Event.objects.filter(kind=EventKind.TASK_MISSED_DEADLINE, task__missed_deadline=True)
    assert sorted(told.values_list("task__name", flat=True)) == ["ended-late", "running", "waiting"]


def test_the_preview_compares_now_with_later_and_saves_nothing(lab, owner):
    give_hours(lab.site, at(8), CLEAN_AT_TEN)
    seen = preview(tasks.draft(owner, spec(gpus=2, deferrable=False)))
    assert (seen.grams_now, seen.grams_later, seen.saved_pct) == (800, 200, 75)
    assert (seen.site, seen.start, seen.delay_h) == ("home", at(10), 2)
    assert not Deferral.objects.exists()


def test_the_preview_counts_the_room_that_others_plan_to_take(held, owner):
    assert preview(tasks.draft(owner, spec(gpus=8))).start == at(9)


def test_the_preview_keeps_to_the_groups_quota(held, owner):
    Group.objects.update(gpu_quota=1)
    assert preview(tasks.draft(owner, spec(gpus=1))).start == at(9)


def test_advice_is_planned_afresh_before_it_holds_a_task_back(lab, owner, admin, clock):
    give_hours(lab.site, at(8), CLEAN_AT_TEN)
    options.set_options(admin, carbon_advise_only=True)
    submit(owner, "first", gpus=8, deferrable=False)
    plan_queue()
    task = submit(owner, "next", gpus=8)
    plan_queue()
    Task.objects.filter(pk=task.pk).update(backfill_since=at(8))
    clock.move_to(at(8, 10))
    options.set_options(admin, carbon_advise_only=False)
    plan_queue()
    assert (task.deferral.start, task.deferral.holds_back, task.deferral.shifted) == (at(10), True, True)
