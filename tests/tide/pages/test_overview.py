import re
from datetime import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hardware.models import Node, Pool
from scheduling.services import reservations
from scheduling.services.admin import classes
from scheduling.services.notifications import channels
from scheduling.services.tick import tick
from tests.support import build
from tests.support.booking import ask, book
from tests.support.build import at
from tests.support.history import ran
from tests.support.queueing import submit
from tests.support.receivers import Mailbox, deliver_all

pytestmark = pytest.mark.usefixtures("clock")


def overview(client, user):
    client.force_login(user)
    return client.get("/")


def concerns(client, user):
    page = overview(client, user).context
    return [concern.title for concern in (*page["decisions"], *page["faults"])]


def test_an_empty_installation_shows_the_way_to_a_first_booking(client, admin, owner, clock):
    def next_step():
        return re.search(r'aria-current="step".*?<strong>(.*?)<', overview(client, admin).text, re.DOTALL)[1]

    page = overview(client, admin).text
    assert all(way in page for way in ("/workstations/add/", "/nodes/upload/", "/clusters/"))
    assert "Once an admin has added some" in overview(client, owner).text
    assert next_step() == "Add your machines"
    build.pool(nodes=[8])
    assert next_step() == "Request GPUs"
    request = ask(owner, 2, at(10), at(12))
    assert next_step() == "Approve the request"
    reservations.act(admin, request.pk, reservations.Action.APPROVE)
    assert next_step() == "See it start"
    clock.move_to(at(10))
    tick()
    assert "steps to a first booking" not in overview(client, admin).text


def test_each_viewer_sees_what_is_theirs_to_act_on(client, settings, admin, approver, owner, stranger, pool):
    book(owner, approver, 8, at(10), at(12))
    ask(owner, 1, at(10), at(12))
    ask(owner, 1, at(13), at(14))
    build.node(pool, "down", state=Node.State.OUT_OF_SERVICE)
    Mailbox().configure(settings)
    channels.send_test(admin, None)
    deliver_all()
    tick()
    for_approvers = ["1 request to decide", "1 request in conflict", "1 node out of service"]
    assert concerns(client, stranger) == ["1 node out of service"]
    assert concerns(client, owner) == ["1 of your requests in conflict", "1 node out of service"]
    assert concerns(client, approver) == for_approvers
    assert concerns(client, admin) == [*for_approvers, "1 notice not delivered"]


def test_a_stalled_scheduler_and_a_silent_backend_are_shown(client, owner, clock):
    build.pool("lab", nodes=[8], backend="local")
    submit(owner)
    tick()
    assert concerns(client, owner) == []
    clock.move_to(at(8, 5))
    assert concerns(client, owner) == ["The scheduler is stalled", "1 pool out of reach"]


def test_only_an_open_pool_with_a_free_gpu_has_a_button_to_book(client, owner, admin):
    for name in ("free", "full", "closed"):
        build.pool(name, nodes=[2])
    book(owner, admin, 2, at(8), at(12), pool="full")
    tick()
    Pool.objects.filter(pk="closed").update(status=Pool.Status.CLOSED)
    assert re.findall(r"/reservations/new/\?pool=(\w+)", overview(client, owner).text) == ["free"]


def test_my_work_is_my_projects_and_not_others(client, owner, teammate, stranger, approver):
    later, sooner = ask(teammate, 1, at(13), at(14)), book(owner, approver, 1, at(10), at(12))
    ask(stranger, 1, at(9), at(10), project="speech")
    assert list(overview(client, owner).context["reservations"]) == [sooner, later]


def test_a_series_takes_one_row_and_a_student_sees_only_their_share(client, owner, stranger):
    build.pool("lab", nodes=[4], backend="local", gpu_sharing=True, auto_approve_gpus=4)
    weekly = {"weekday": 1, "start": time(14), "end": time(17), "weeks": 2}
    course, repeats = classes.set_up(
        owner, classes.ClassSpec(name="ml", pool="lab", seats=8, gpus=2, **weekly)
    )
    classes.add_students(course, stranger.username, by=owner)
    assert list(overview(client, owner).context["reservations"]) == [repeats.dates[0].reservation]
    page = overview(client, stranger).text
    assert ("you get 0.25 GPUs" in page, "My GPUs" in page) == (True, False)


@pytest.mark.parametrize("path", ["/", "/notices/", "/reports/?by=pool", "/audit/"])
def test_queries_do_not_grow_with_the_data(client, admin, owner, project, path):
    def queries_after_adding(names):
        for name in names:
            pool = build.pool(name, nodes=[8], site=name, backend="local")
            book(owner, admin, 1, at(8), at(12), pool=name)
            ran(project, pool, 1, at(1), at(2))
            submit(owner, pools=[name])
        tick()
        client.get(path)
        with CaptureQueriesContext(connection) as seen:
            assert client.get(path).status_code == 200
        return len(seen)

    client.force_login(owner)
    assert queries_after_adding("a") == queries_after_adding("bcd")
