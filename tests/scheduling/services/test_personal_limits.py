"""A pool's limits on each person, on every path that gives GPUs."""

import random
from contextlib import suppress
from datetime import UTC, timedelta

import pytest

from hardware.models import Pool
from scheduling.core import events
from scheduling.engine import timeline
from scheduling.engine.queue import Cycle
from scheduling.errors import Conflict, Invalid, Refusal
from scheduling.models import Allocation, Approver, Reservation, Scheduler, Task
from scheduling.services import reservations
from scheduling.services.imports.bookings.plan import Collisions, Options, Outcome
from scheduling.services.imports.bookings.save import import_bookings
from scheduling.services.queue import extension
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.queue.snapshot import take_snapshot
from scheduling.services.queue.starts import record_starts
from scheduling.services.reservations import Action, Repeat
from tests.support import build
from tests.support.booking import asking, states
from tests.support.build import at
from tests.support.carbon import give_hours
from tests.support.queueing import end, reasons, run, started, submit


@pytest.fixture(autouse=True)
def lab(clock, project):
    rules = {"auto_approve_gpus": 2, "gpus_per_person": 4, "weekly_gpu_hours_per_person": 40}
    return build.pool("lab", nodes=[8, 8, 8, 8], backend="local", gpu_sharing=True, **rules)


def ask(user, gpus, start, end, **fields):
    return reservations.request(user, asking(gpus, start, end, pool="lab", **fields))


def test_asking_twelve_times_gets_no_more_than_the_limit(owner, teammate):
    for number in range(12):
        with suppress(Conflict):
            ask(owner, 2, at(9), at(10), project=f"project {number}")
    assert Reservation.objects.count() == 2
    with pytest.raises(Conflict, match="owner may hold at most 4 GPUs at once in lab, and already holds 4"):
        ask(owner, 0.25, at(9), at(10))
    assert states(ask(owner, 2, at(10), at(11)), ask(teammate, 2, at(9), at(10))) == ["approved"] * 2


def test_approval_counts_what_was_given_since_the_request(owner, admin):
    waiting = ask(owner, 3, at(9), at(10))
    ask(owner, 2, at(9), at(10))
    with pytest.raises(Conflict, match="at most 4 GPUs") as refused:
        reservations.act(admin, waiting.pk, Action.APPROVE)
    assert refused.value.facts["limit"] == "personal_quota"


def test_hours_are_counted_by_week_and_given_back(owner, clock):
    first = ask(owner, 2, at(9), at(24))
    preview = reservations.preview(owner, asking(2, at(9, day=6), at(15, day=6), pool="lab"))
    assert (preview.week.spent, preview.week.asked, preview.fits) == (30, 12, False)
    assert "owner has 10.0 left of the 40 that each person has in lab" in preview.sentence
    assert ask(owner, 2, at(19, day=6), at(15, day=7)).is_holding  # 10 hours this week, and 30 in the next
    reservations.act(owner, first.pk, Action.CANCEL)
    assert ask(owner, 2, at(9), at(24)).is_holding


def test_the_pools_page_and_the_request_form_show_the_limits(client, owner):
    ask(owner, 2, at(9), at(24))
    client.force_login(owner)
    assert "4 GPUs at once, and 40 GPU-hours a week" in client.get("/pools/lab/").text
    form = client.get("/reservations/new/?pool=lab").text
    assert "Budget of owner, week from 7 Jan" in form
    assert "30 of 40 GPU-hours taken, plus 4 for this" in form


def test_an_edit_or_an_extension_cannot_pass_a_limit_but_may_always_give_back(owner, admin):
    held = ask(owner, 2, at(9), at(19))
    ask(owner, 2, at(9), at(10))
    for change, said in [
        ({"gpus": 3}, "at once"),
        ({"end": at(5, day=1)}, "GPU-hours in the week from 7 Jan"),
    ]:
        with pytest.raises(Conflict, match=said):
            reservations.adjust_and_approve(admin, held.pk, change)
    Pool.objects.update(gpus_per_person=1, weekly_gpu_hours_per_person=1)
    assert reservations.edit(owner, held.pk, {"end": at(12)}).reservation.end == at(12)


def test_a_series_leaves_out_the_dates_that_the_week_cannot_pay_for(owner):
    spec, daily = asking(2, at(9), at(17), pool="lab"), Repeat("day", at(9, day=7).date())
    foreseen = [each.fits for each in reservations.preview_series(owner, spec, daily).dates]
    assert foreseen == [True, True, False, False, False, False, False, True]
    reservations.request_series(owner, spec, daily)
    assert Allocation.objects.count() == 3


def test_an_approvers_own_series_is_approved_as_it_is_requested(owner, teammate, admin, lab):
    Approver.objects.create(user=owner, pool=lab)
    spec, term = asking(3, at(14), at(17), pool="lab"), Repeat("week", at(14, day=84).date())
    assert [each.automatic for each in reservations.preview_series(owner, spec, term).dates] == [True] * 13

    def states_of(user, by=None):
        series = reservations.request_series(user, spec, term, by=by).series
        return list(series.reservations.values_list("state", flat=True))

    assert states_of(teammate) == states_of(owner, by=admin) == ["pending"] * 13
    assert states_of(owner) == ["approved"] * 13


def test_an_import_marks_the_rows_that_pass_a_limit(owner, admin):
    row = "owner,vision,lab,3,2030-01-08 {}:00,2030-01-08 12:00\n"
    sheet = ("user,project,pool,gpus,start,end\n" + row.format(10) + row.format(11)).encode()
    report = import_bookings(admin, sheet, "a.csv", Options(zone=UTC, collisions=Collisions.KEEP))
    assert [each.outcome for each in report.entries] == [Outcome.NEW, Outcome.COLLIDES]
    assert "at most 4 GPUs" in report.entries[1].detail
    assert sorted(Reservation.objects.values_list("state", flat=True)) == ["approved", "pending"]


def test_tasks_and_bookings_count_together_and_hold_up_nobody_else(owner, admin, clock):
    ask(owner, 2, at(9), at(12))
    first, second = (submit(owner, name, gpus=2, hours=2) for name in ("first", "second"))
    submit(admin, "other", gpus=4)
    plan_queue()
    assert (started(), reasons()) == ({"first", "other"}, {"second": "personal_quota"})
    second.refresh_from_db()
    assert "the 4 GPUs that one person may hold at once in lab" in second.reason
    assert second.estimated_start == at(10)
    with pytest.raises(Conflict, match="already holds 4"):
        ask(owner, 1, at(9), at(10))
    end(first)
    plan_queue()
    assert "second" in started()


def test_a_task_waits_for_the_next_weeks_hours(owner, clock):
    first, _ = (submit(owner, name, gpus=1, hours=30) for name in ("first", "second"))
    plan_queue()
    assert reasons() == {"second": "personal_budget"}
    clock.move_to(at(14, day=1))
    end(first)
    plan_queue()
    assert reasons() == {"second": "personal_budget"}
    clock.move_to(at(15, day=6))
    plan_queue()
    assert started() == {"second"}


def test_a_task_goes_to_another_of_its_pools(owner):
    build.pool("spare", nodes=[8], backend="local")
    for name, gpus in [("first", 4), ("second", 1), ("large", 6)]:
        submit(owner, name, gpus=gpus, pools=["lab", "spare"])
        plan_queue()
    where = dict(Allocation.objects.values_list("task__name", "pool"))
    assert (where["second"], where["large"], len(where)) == ("spare", "spare", 3)


def test_a_task_that_could_never_start_is_refused_and_a_default_limit_is_affordable(owner):
    with pytest.raises(Invalid, match="owner may hold at most 4 GPUs at once in lab"):
        submit(owner, gpus=5)
    with pytest.raises(Invalid, match="the weekly budget of owner in lab is 40"):
        submit(owner, gpus=4, hours=11)
    assert submit(owner, gpus=4, limit_s=None).limit_s == 5 * 3600


def test_a_task_of_several_weeks_needs_only_each_weeks_hours(owner):
    Pool.objects.update(weekly_gpu_hours_per_person=168)
    submit(owner, "long", gpus=1, hours=400)
    plan_queue()
    assert started() == {"long"}


def test_carbon_plans_do_not_put_more_of_a_persons_tasks_in_an_hour_than_can_start(owner, lab):
    give_hours(lab.site, at(8), [400, 400, 100, 200, *[400] * 30])
    for _ in range(2):
        submit(owner, gpus=4, deferrable=True)
    plan_queue()
    assert sorted(Task.objects.values_list("estimated_start", flat=True)) == [at(10), at(11)]


def test_a_notebook_is_not_extended_into_its_owners_booking(owner):
    notebook = run(submit(owner, kind="notebook", command="", gpus=3))
    ask(owner, 2, at(9, 30), at(12))
    with pytest.raises(Conflict, match="at most 4 GPUs"):
        extension.extend(owner, notebook, timedelta(hours=1))
    assert extension.extend(owner, notebook, timedelta(minutes=30)) == at(9, 30)


def test_a_start_that_was_planned_before_a_booking_is_not_recorded(owner):
    submit(owner, "train", gpus=4, hours=2)
    version, snapshot = events.latest(), take_snapshot(at(8))
    starts = Cycle(snapshot, Scheduler.get().policy).decide().starts
    ask(owner, 1, at(9), at(10), named_nodes=[snapshot.fleet.nodes[-1].id])
    record_starts(starts, snapshot, version)
    assert (len(starts), started()) == (1, set())


def test_no_mix_of_bookings_and_tasks_passes_either_limit(owner, clock):
    chance = random.Random(17)
    Pool.objects.update(weekly_gpu_hours_per_person=60)
    for hour in range(8, 40):
        clock.move_to(at(hour))
        for task in Task.objects.filter(state="starting", allocations__end__lte=at(hour)):
            end(task)
        gpus, after, hours = chance.choice([0.5, 1, 2, 2]), chance.randrange(3), chance.randrange(1, 6)
        with suppress(Refusal):
            if chance.random() < 0.5:
                ask(owner, gpus, at(hour + after), at(hour + after + hours))
            else:
                submit(owner, gpus=gpus, hours=hours)
        plan_queue()
    held = [(each.start.timestamp(), each.end.timestamp(), each.gpus) for each in Allocation.objects.all()]
    assert 3 < timeline.peak(held) <= 4
    assert 55 < sum((until - since) * gpus for since, until, gpus in held) / 3600 <= 60
