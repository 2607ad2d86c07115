import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduling.errors import Invalid
from scheduling.models import Group, Notice, Task
from scheduling.services import tasks
from scheduling.services.admin import groups
from scheduling.services.queue import cycle
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.queue.snapshot import take_snapshot
from scheduling.services.reservations import Allowance
from scheduling.services.tasks import ignored
from scheduling.services.tasks.spec import RoleSpec, TaskSpec
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.queueing import end, reasons, started, submit


@pytest.fixture(autouse=True)
def lab(clock, project):
    Group.objects.update(monthly_gpu_hours=10)
    return build.pool("lab", nodes=[8, 8], backend="local")


def test_waiting_tasks_start_only_while_the_budget_covers_them(owner, clock):
    first, _, third = (submit(owner, name, gpus=2, hours=2) for name in ("first", "second", "third"))
    submit(owner, "no-gpus", gpus=0, hours=2)
    plan_queue()
    assert (started(), reasons()) == ({"first", "second", "no-gpus"}, {"third": "budget"})
    assert Task.objects.get(pk=third.pk).estimated_start is None
    clock.move_to(at(9))
    end(first)
    plan_queue()
    assert "third" in started()
    assert Allowance(Group.objects.get(), at(9)).balance().left == 0


def test_a_task_that_reaches_into_next_month_needs_hours_there_too(owner, admin, clock):
    book(owner, admin, 5, at(12, day=25), at(14, day=25), pool="lab")  # all of February's
    clock.move_to(at(23, day=24))
    submit(owner, "long", hours=2)
    submit(owner, "short", hours=1)
    plan_queue()
    assert (started(), reasons()) == ({"short"}, {"long": "budget"})


def test_a_task_larger_than_the_whole_budget_is_refused(owner):
    with pytest.raises(Invalid, match=r"needs 12.0 GPU-hours, and the monthly budget of default is 10"):
        submit(owner, gpus=4, hours=3)


@pytest.mark.parametrize("change", ["booking", "quota"])
def test_a_limit_reached_while_the_queue_is_planned_stops_the_start(owner, admin, monkeypatch, change):
    def meanwhile(snapshot):
        if change == "booking":
            book(owner, admin, 8, at(12), at(13), pool="lab")
        else:
            groups.save(
                Group.default(), by=admin, name="default", weight=1, gpu_quota=1, monthly_gpu_hours=10
            )
        return snapshot, {}

    submit(owner, gpus=2, hours=2)
    monkeypatch.setattr(cycle, "defer", meanwhile)
    plan_queue()
    assert started() == set()


def test_tasks_that_name_no_limit_get_one_that_the_budget_covers(owner):
    spec = TaskSpec(roles=[RoleSpec(command="true", gpus=2)], project="vision", pools=["lab"])
    first, second = tasks.submit(owner, spec), tasks.submit(owner, spec)
    plan_queue()
    assert started() == {first.name, second.name}
    assert first.limit_s == 2.5 * 3600
    assert "Its time limit is 2.5 h" in ignored.warnings_of(first)[0]


def test_a_groups_projects_are_told_of_a_new_quota_or_budget(owner, admin):
    def told(**limits):
        Notice.objects.all().delete()
        groups.save(Group.default(), by=admin, name="default", weight=2, **limits)
        return [notice.event.message for notice in Notice.objects.filter(user=owner)]

    assert told(gpu_quota=None, monthly_gpu_hours=10) == []
    assert told(gpu_quota=4, monthly_gpu_hours=10) == [
        "Its group, default, has new limits: at most 4 GPUs, 10 GPU-hours a month."
    ]


def test_more_groups_with_budgets_cost_no_more_queries(owner, admin):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            budgets = {key: group.budgets for key, group in take_snapshot(at(8)).groups.items()}
        return len(captured), budgets

    first = submit(owner, gpus=2, hours=2)
    plan_queue()
    submit(owner)
    for_one, _ = queries()
    physics = Group.objects.create(name="physics", monthly_gpu_hours=7)
    Task.objects.filter(pk=submit(owner).pk).update(group=physics)
    for_two, budgets = queries()
    assert for_two == for_one
    assert [budgets[group][0][-1] / 3600 for group in (first.group_id, physics.pk)] == [6, 7]
