from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.models import Approver
from tests.support import build
from tests.support.booking import ask
from tests.support.mig import divide
from tide.client import Forbidden, NotFound


def test_a_class_is_set_up_joined_and_used(connect, tidectl, owner, stranger):
    lab = build.pool("lab", nodes=[2], backend="local", gpu_sharing=True, auto_approve_gpus=1)
    Approver.objects.create(user=owner, pool=lab)
    teacher, student, now = connect(owner), build.user("ann", trusted=True), timezone.now()
    when = {
        "weekday": "Tuesday",
        "start": "14:00",
        "end": "17:00",
        "not_before": now.date() + timedelta(days=7),
    }
    course = teacher.set_up_class("course", pool="lab", seats=8, gpus=2, weeks=2, **when)
    assert (course.student_gpus, [each["automatic"] for each in course.raw["dates"]]) == (0.25, [True, True])
    assert teacher.add_students("course", "stranger\nnobody").unknown == ["nobody"]
    link = teacher.make_join_link(course, uses=2)
    assert "You are in course" in tidectl(student, f"join {link.url}").out
    assert [each.uses_left for each in teacher.join_links(course)] == [1]
    teacher.revoke_join_link(course, link)
    with pytest.raises(NotFound):
        connect(stranger).join(link.url)
    with pytest.raises(Forbidden):
        connect(student).set_share(course, 2)
    assert sorted(teacher.set_share(course, 0.5).students) == ["ann", "stranger"]

    ask(owner, 1, now, now + timedelta(hours=1), pool="lab", project="course")
    assert tidectl(student, "run -- true").status == 0
    connect(student).open_notebook(course)
    assert [task.gpus for task in student.tasks.all()] == [0.5, 0.5]
    assert [(each.student, len(each.tasks)) for each in teacher.seats(course)] == [
        ("ann", 2),
        ("stranger", 0),
    ]


def test_a_mig_task_passes_over_a_reservation_that_could_not_hold_it(tidectl, owner):
    divide(build.pool("lab", nodes=[], backend="local", gpu_sharing=True, auto_approve_gpus=1), "3g.40gb", "")
    assert "0.25 of one A100 GPU" in tidectl(owner, "book --gpus 0.25 --for 1h").out
    assert tidectl(owner, "run --mig 3g.40gb -- true").status == 0
    assert owner.tasks.get().reservation is None


def test_a_slice_is_shown_as_its_memory_and_overrides_a_part(tidectl, owner):
    build.pool("lab", nodes=[1], backend="local", gpu_sharing=True)
    assert "--gpus 0.5 is ignored" in tidectl(owner, "run --gpus 0.5 --gpu-slice 10G --name fit -- true").err
    assert "<=0.125" in tidectl(owner, "list").out.split()
    assert "1 replica with 10 GiB of a GPU" in tidectl(owner, "show fit").out
