from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.errors import Invalid
from scheduling.models import Group, Role, StopCause, Task, TaskState
from scheduling.services import tasks
from scheduling.services.admin import groups
from scheduling.services.queue import overview, shares
from scheduling.services.queue.cycle import plan_queue
from tests.support import build
from tests.support.queueing import exit_with, reasons, run, started, submit


@pytest.fixture
def rival(lab):
    build.project("speech", person := build.user("rival", trusted=True), in_group="speech")
    return person


def standings():
    """By group: what it holds, is due and waits for."""
    [pool] = shares.by_pool(overview.summary().task_pools)
    return {group.name: (row.held, row.due, row.waiting) for group, row in pool.groups}


def test_a_borrower_is_told_why_it_must_go_and_its_gpus_pass_on_once_it_has(admin, owner, rival):
    groups.save(Group.default(), by=admin, gpu_quota=1, gpu_ceiling=8)
    with pytest.raises(Invalid, match="at most 1 GPU"):
        submit(owner, gpus=8)
    borrower = run(submit(owner, "borrower", gpus=8, preemptible=True, grace_s=20))
    assert "beyond its group's quota" in borrower.events.get(kind="task.started").message
    submit(rival, "due", gpus=4, project="speech")
    plan_queue()
    assert standings() == {"default": (8, 4, 0), "speech": (0, 4, 4)}
    attempt = borrower.attempts.get()
    assert (attempt.stop_cause, reasons()) == (StopCause.PREEMPTED, {"due": "evicting"})
    assert attempt.reason == "It was borrowing GPUs, and due of the group speech is due them."
    assert borrower.allocations.get().end == timezone.now() + timedelta(seconds=20)
    exit_with(143, "borrower")
    plan_queue()
    borrower.refresh_from_db()
    assert (started(), borrower.state) == ({"due"}, TaskState.PENDING)
    assert "waits for idle GPUs to borrow" in borrower.reason


def test_tasks_that_start_are_held_and_those_that_could_never_run_do_not_wait(lab, owner):
    for name in "abcdefgh":
        submit(owner, name, gpus=2)
    Role.objects.filter(task__name="a").update(gpus=16)
    Task.objects.filter(name="b").update(gpu_model="retired")
    plan_queue()
    assert standings() == {"default": (8, 8, 4)}


def test_once_nothing_waits_a_group_is_due_what_it_holds(lab, owner, rival):
    run(submit(owner, "first", gpus=8))
    waiting = submit(rival, "second", gpus=4, project="speech")
    plan_queue()
    assert standings() == {"default": (8, 4, 0), "speech": (0, 4, 4)}
    tasks.stop(rival, waiting)
    plan_queue()
    assert standings() == {"default": (8, 8, 0)}


def test_a_task_that_cannot_be_evicted_leaves_another_group_its_guarantee(admin, owner, rival):
    groups.save(Group.named("speech"), by=admin, guaranteed_gpus=4)
    for name, preemptible in (("first", False), ("second", False), ("loose", True)):
        submit(owner, name, gpus=2 if preemptible else 3, preemptible=preemptible)
    plan_queue()
    assert (started(), reasons()) == ({"first", "loose"}, {"second": "guaranteed"})


@pytest.mark.parametrize(
    ("terms", "field"),
    [
        ({"gpu_ceiling": 8}, "gpu_ceiling"),
        ({"gpu_quota": 8, "gpu_ceiling": 4}, "gpu_ceiling"),
        ({"gpu_quota": 2, "guaranteed_gpus": 4}, "guaranteed_gpus"),
    ],
)
def test_marks_that_are_out_of_order_are_refused(admin, terms, field):
    with pytest.raises(Invalid) as refusal:
        groups.save(Group.default(), by=admin, **terms)
    assert list(refusal.value.fields) == [field]
