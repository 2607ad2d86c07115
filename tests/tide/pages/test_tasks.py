import html

import pytest

from scheduling.models import Scheduler, Task
from scheduling.services import tick
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.output import prints
from tests.support.queueing import submit

ROLE = {"roles-0-name": "main", "roles-0-command": "nvidia-smi", "roles-0-replicas": 1, "roles-0-gpus": 2}
FORM = {
    "roles-TOTAL_FORMS": 1,
    "roles-INITIAL_FORMS": 0,
    "project": "vision",
    "pool": "lab",
    "priority": "low",
} | ROLE


@pytest.fixture(autouse=True)
def lab(client, clock, owner):
    client.force_login(owner)
    return build.pool("lab", nodes=[8], backend="local")


def test_a_double_click_submits_one_task(client):
    form = FORM | {"idempotency_key": "k", "hours": 1.5, "environment": "A=b=c\r\n\r\nD="}
    assert client.post("/tasks/new/", form).url == client.post("/tasks/new/", form).url
    task = Task.objects.get()
    assert (task.gpus, task.limit_s, task.environment) == (2, 5400, {"A": "b=c", "D": ""})


def test_a_role_is_added_without_losing_what_was_typed(client):
    page = client.post("/tasks/new/", FORM | {"name": "typed", "add_role": ""}).text
    assert all(text in page for text in ("roles-1-command", "nvidia-smi", 'value="typed"'))
    second = {"roles-1-name": "server", "roles-1-command": "serve", "roles-1-replicas": 1, "roles-1-gpus": 0}
    client.post("/tasks/new/", FORM | second | {"roles-TOTAL_FORMS": 2})
    assert [role.name for role in Task.objects.get().roles.all()] == ["main", "server"]


def test_what_could_never_run_is_said_by_the_preview_and_on_submit(client):
    assert "It can run" in client.post("/tasks/new/preview/", FORM).text
    for path in ("/tasks/new/preview/", "/tasks/new/"):
        assert "largest" in client.post(path, FORM | {"roles-0-gpus": 9}).text
    assert not Task.objects.exists()


def test_a_task_goes_inside_the_reservation_that_the_address_names(client, owner, admin):
    reservation = book(owner, admin, 4, at(8), at(12), pool="lab")
    client.post(f"/tasks/new/?reservation={reservation.pk}", FORM)
    assert Task.objects.get().reservation == reservation


def test_an_outsider_sees_no_command_or_output_and_can_do_nothing(client, owner, stranger):
    task = submit(owner, command="echo secret", environment={"KEY": "secret"})
    tick.tick()
    prints(task, "secret")
    client.force_login(stranger)
    assert "secret" not in client.get(task.get_absolute_url()).text
    for path in (f"/tasks/{task.pk}/output/", f"/tasks/{task.pk}/output.txt", f"/tasks/new/?copy={task.pk}"):
        assert client.get(path).status_code == 403
    for action in ("stop", "run-now", "defer", "write-off", "pause", "resume"):
        assert client.post(f"/tasks/{task.pk}/act/", {"action": action}).status_code == 403


def test_running_again_starts_from_the_same_terms(client, owner):
    task = submit(owner, command="python train.py", environment={"SEED": "7"})
    page = client.get(f"/tasks/new/?copy={task.pk}").text
    assert "python train.py" in page
    assert "SEED=7" in page


def test_the_list_filters_and_the_queue_says_why(client, owner):
    submit(owner, "runs", gpus=8)
    waits = submit(owner, "waits", gpus=8)
    tick.tick()
    waits.refresh_from_db()
    assert listed(client, "state=pending&whose=mine") == ["waits"]
    assert waits.reason in html.unescape(client.get("/queue/").text)


def listed(client, query):
    return [row.task.name for row in client.get(f"/tasks/?{query}").context["rows"]]


def test_the_list_can_be_sorted(client, owner):
    for name, gpus in (("middle", 2), ("large", 4), ("small", 1)):
        submit(owner, name, gpus=gpus)
    assert listed(client, "") == ["small", "large", "middle"]
    assert listed(client, "sort=-gpus") == ["large", "middle", "small"]


def test_the_queue_counts_as_free_only_gpus_that_could_run_a_task(client, owner):
    build.pool("watched", nodes=[4])
    submit(owner, gpus=6)
    tick.tick()
    assert client.get("/queue/").context["free_gpus"] == 2


def test_only_an_admin_pauses_and_everyone_sees_it(client, admin):
    assert client.post("/scheduler/", {"action": "pause"}).status_code == 403
    client.force_login(admin)
    tick.tick()
    assert "The queue is paused" in client.post("/scheduler/", {"action": "pause"}, follow=True).text
    client.post("/scheduler/", {"max_starting": 3})
    assert Scheduler.get().max_starting == 3


@pytest.mark.parametrize("path", ["/tasks/", "/queue/", "/tasks/new/"])
def test_where_no_pool_runs_tasks_the_empty_pages_say_so(client, lab, path):
    assert "No pool runs tasks" not in client.get(path).text
    lab.backend = "manual"
    lab.save()
    assert "No pool runs tasks" in client.get(path).text
