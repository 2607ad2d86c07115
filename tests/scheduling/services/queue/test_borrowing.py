from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.errors import Invalid
from scheduling.models import Group, Role, StopCause, Task, TaskState
from scheduling.services.admin import groups
from scheduling.services.queue import shares
from scheduling.services.queue.cycle import plan_queue
from tests.support import build
from tests.support.queueing import exit_with, reasons, run, started, submit


@pytest.fixture
def rival(lab):
    build.project("speech", person := build.user("rival", trusted=True), in_group="speech")
    return person


def test_a_borrower_is_told_why_it_must_go_and_its_gpus_pass_on_once_it_has(admin, owner, rival):
    groups.save(Group.default(), by=admin, gpu_quota=1, gpu_ceiling=8)
    with pytest.raises(Invalid, match="at most 1 GPU"):
        submit(owner, gpus=8)
    borrower = run(submit(owner, "borrower", gpus=8, preemptible=True, grace_s=20))
    assert "beyond its group's quota" in borrower.events.get(kind="task.started").message
    submit(rival, "due", gpus=4, project="speech")
    ((_, standings),) = [(each.pool, each.groups) for each in shares.by_pool()]
    assert [(group.name, row.held, row.due) for group, row in standings] == [
        ("default", 8, 4),
        ("speech", 0, 4),
    ]
    plan_queue()
    attempt = borrower.attempts.get()
    assert (attempt.stop_cause, reasons()) == (StopCause.PREEMPTED, {"due": "evicting"})
    assert attempt.reason == "It was borrowing GPUs, and due of the group speech is due them."
    assert borrower.allocations.get().end == timezone.now() + timedelta(seconds=20)
    exit_with(143, "borrower")
    plan_queue()
    borrower.refresh_from_db()
    assert (started(), borrower.state) == ({"due"}, TaskState.PENDING)
    assert "waits for idle GPUs to borrow" in borrower.reason


def test_like_tasks_each_count_as_waiting_but_not_those_that_could_never_run(lab, owner):
    for name in "abcd":
        submit(owner, name, gpus=2)
    Role.objects.filter(task__name="a").update(gpus=16)
    Task.objects.filter(name="b").update(gpu_model="retired")
    [pool] = shares.by_pool()
    assert [row.waiting for _, row in pool.groups] == [4]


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
