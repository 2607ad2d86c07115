import pytest

from scheduling.models import Sweep, Task
from tests.support import build
from tests.support.queueing import exit_with, submit, turn

FORM = {
    "project": "vision",
    "pool": "lab",
    "priority": "normal",
    "roles-TOTAL_FORMS": 1,
    "roles-INITIAL_FORMS": 0,
    "roles-0-name": "main",
    "roles-0-command": "true",
    "roles-0-replicas": 1,
    "roles-0-gpus": 1,
}


@pytest.fixture(autouse=True)
def lab(client, clock, owner):
    client.force_login(owner)
    return build.pool("lab", nodes=[2], backend="local")


def test_the_form_submits_a_sweep_that_follows_a_task_and_can_run_it_again(client, owner):
    submit(owner, "prep")
    fields = {"name": "grid", "each": "a, b\r\n\r\n<c>\r\n", "max_running": 1, "after": "prep"}
    assert "2 runs" in client.post("/tasks/new/preview/", FORM | fields).text
    page = client.post("/tasks/new/", FORM | fields, follow=True)
    sweep = Sweep.objects.get()
    assert page.redirect_chain == [(sweep.get_absolute_url(), 302)]
    assert "It waits for prep to succeed." in page.text
    assert "&lt;c&gt;" in page.text
    form = client.get(f"/tasks/new/?copy={sweep.first_run_id}&all_runs").context["form"]
    assert (form["each"].value(), form["max_running"].value()) == ("a, b\n<c>", 1)


def test_running_an_array_again_names_its_indices(client, owner):
    first = submit(owner, array="1-3,7,9-10")
    arrays = [
        client.get(f"/tasks/new/?copy={first.pk}{which}").context["form"]["array"].value()
        for which in ("&all_runs", "")
    ]
    assert arrays == ["1-3,7,9-10", "1"]


@pytest.mark.parametrize("path", ["/", "/tasks/", "/tasks/?state=pending", "/queue/"])
def test_a_sweep_is_one_row(client, owner, path):
    sweep = submit(owner, "grid", array="1-5").sweep
    turn()
    text = client.get(path).text
    assert (text.count(f'href="{sweep.get_absolute_url()}"'), "grid:" in text) == (1, False)


def test_the_buttons_retry_a_sweep_and_a_run(client, owner):
    sweep = submit(owner, "grid", array="1-3").sweep
    turn()
    exit_with(1, "grid:1", "grid:2")
    act = f"{sweep.get_absolute_url()}act/"
    assert "Retry 2 failed" in client.post(act, {"action": "stop"}, follow=True).text
    assert "Retrying 2 runs of grid." in client.post(act, {"action": "retry-failed"}, follow=True).text
    stopped = Task.objects.get(state="stopped")
    assert 'value="retry"' in client.get(stopped.get_absolute_url()).text
    client.post(f"{stopped.get_absolute_url()}act/", {"action": "retry"})
    assert Task.objects.queued().count() == 3


def test_run_now_ends_the_wait_of_every_run(client, owner):
    page = submit(owner, array="1-3%1", deferrable=True).sweep.get_absolute_url()
    assert "Run now" in client.get(page).text
    assert "Run now" not in client.post(f"{page}act/", {"action": "run-now"}, follow=True).text
    assert not Task.objects.filter(deferrable=True).exists()
