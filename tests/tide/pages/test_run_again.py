"""The forms that "Run again" and "Request again" open."""

import pytest

from hardware.models import Pool
from scheduling.services import reservations, tasks
from scheduling.services.reservations import Action
from tests.support import build
from tests.support.booking import ask, book
from tests.support.build import at
from tests.support.forms import form_of


@pytest.fixture
def opened(client, owner, clock):
    client.force_login(owner)
    build.pool("alpha", nodes=[8], backend="local")
    build.pool("main", nodes=[8], backend="local")
    return lambda task: client.get("/tasks/new/", {"copy": task.pk})


def submit(owner, **fields):
    return tasks.submit(
        owner, tasks.TaskSpec(roles=[tasks.RoleSpec(command="true")], project="vision", **fields)
    )


def test_the_pool_and_a_deadline_that_is_still_ahead_are_kept(opened, owner):
    page = opened(submit(owner, pools=["main"], deadline=at(20)))
    sent = form_of(page).data
    assert (sent["pool"], sent["deadline"]) == (["main"], ["2030-01-07T20:00"])
    assert "as it ran before" not in page.text


def test_a_closed_pool_and_a_passed_deadline_are_named_and_no_pool_is_chosen(opened, owner, clock):
    task = submit(owner, pools=["main"], deadline=at(9))
    clock.move_to(at(10))
    Pool.objects.filter(pk="main").update(status=next(s for s in Pool.Status if s != Pool.Status.ACTIVE))
    page = opened(task)
    assert ("main takes no tasks now" in page.text, "has passed" in page.text) == (True, True)
    assert str(page.context["form"]["pool"]).split("<option")[1].startswith(' value=""')


def test_leaving_a_reservation_for_the_queue_is_said(opened, owner, admin):
    held = book(owner, admin, 1, at(8), at(10))
    task = submit(owner, reservation=held.pk)
    reservations.act(owner, held.pk, Action.END)
    assert "joins the queue instead" in opened(task).text


def test_a_request_is_repeated_in_full_and_only_for_insiders(client, opened, owner, stranger):
    node = Pool.find("main").nodes.get()
    earlier = ask(owner, 2, at(9), at(10), cpus=8, named_nodes=[node.pk], purpose="Ablations")
    link = f"/reservations/new/?pool=main&copy={earlier.pk}"
    wanted = client.get(link).context["preview"].wanted
    assert (wanted.gpus, wanted.cpus, wanted.named_nodes, wanted.purpose) == (2, 8, [node.pk], "Ablations")
    client.force_login(stranger)
    assert client.get(link).status_code == 403
