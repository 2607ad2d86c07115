"""A task's options are declared on its model, and every way of submitting one follows that."""

import pytest

from scheduling.errors import Invalid
from scheduling.services.tasks.spec import TASK_OPTIONS, bounds
from tests.support import build
from tests.support.api import api
from tests.support.queueing import submit
from tide.client.cli.arguments import parser
from tide.client.tasks import TaskOptions
from tide.pages.tasks.forms import RoleForm


@pytest.fixture
def lab(client, clock, owner):
    client.force_login(owner)
    return build.pool("lab", nodes=[8], backend="local")


def test_the_python_client_offers_every_option():
    not_on_the_task = {"node", "submitted_from", "captured_environment", "umask"}  # stored in another form
    not_on_the_task |= {"after", "after_any", "array", "each", "max_running"}
    assert set(TaskOptions.__annotations__) | {"limit_s"} == set(TASK_OPTIONS) | not_on_the_task


def test_tidectl_run_takes_every_field_of_the_form(client, lab):
    build.pool("desks", nodes=[2], backend="agent")
    page = client.get("/tasks/new/").context
    fields = set(page["form"].fields) | set(TASK_OPTIONS) | set(RoleForm().fields)
    # `run.submit` sends these itself, and any other whose name is a key of TaskOptions.
    translated = {
        "pool": "pool",
        "other_pools": "pool",
        "project": "project",
        "directory": "chdir",
        "hours": "duration",
        "limit_s": "duration",
        "environment": "env",
        "node_labels": "label",
        "sbatch_options": "sbatch",
        "command": "words",
        "replicas": "replicas",
        "gpus": "gpus",
        "cpus": "cpus",
        "memory_gib": "memory",
    }
    options = {each.dest for each in parser().commands["run"].arguments}
    sent = (options & set(TaskOptions.__annotations__)) | {
        name for name in translated if translated[name] in options
    }
    assert fields - sent == {"idempotency_key"}


@pytest.mark.parametrize("name", ["retries", "grace_s", "energy_kwh"])
def test_the_service_the_api_and_the_form_share_the_models_limit(client, owner, lab, name):
    _, most = bounds(TASK_OPTIONS[name])
    with pytest.raises(Invalid, match=f"from 0 to {most:,}"):
        submit(owner, **{name: most + 1})
    body = {"roles": [{"command": "true"}], "project": "vision", "pools": ["lab"]}
    assert list(api(owner).post("/api/v1/tasks", body | {name: most + 1}).json()["errors"]) == [name]
    assert api(owner).post("/api/v1/tasks", body | {name: most}).json()[name] == most
    assert client.get("/tasks/new/").context["form"].fields[name].max_value == most


def test_running_again_copies_options_even_a_grace_period_of_zero(client, owner, lab):
    options = {"grace_s": 0, "retries": 3, "energy_kwh": 1.5, "priority": "low", "preemptible": True}
    form = client.get("/tasks/new/", {"copy": submit(owner, "first", **options).pk}).context["form"]
    assert {name: form[name].value() for name in options} == options
    assert not form["name"].value()
