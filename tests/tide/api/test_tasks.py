import pytest

from scheduling.backends.state import ReplicaStatus
from scheduling.models import Replica, ReplicaState, Scheduler, Task
from scheduling.services import tick
from scheduling.services.tasks import statuses
from tests.support import build
from tests.support.api import api, problem
from tests.support.output import prints
from tests.support.queueing import submit

TASKS = "/api/v1/tasks"
NEW = {"project": "vision", "pools": ["lab"], "roles": [{"command": "echo secret", "replicas": 2, "gpus": 4}]}


@pytest.fixture(autouse=True)
def lab(db, clock):
    return build.pool("lab", nodes=[8], backend="local")


def test_a_task_is_submitted_once_and_says_why_it_waits(owner):
    first, again = (api(owner).post(TASKS, NEW, headers={"Idempotency-Key": "k"}).json() for _ in range(2))
    second = api(owner).post(TASKS, NEW | {"name": "second"}).json()
    tick.tick()
    assert (first["id"], Task.objects.count()) == (again["id"], 2)
    replicas = api(owner).get(f"{TASKS}/{first['id']}").json()["attempts"][0]["replicas"]
    assert [replica["gpus"] for replica in replicas] == [[0, 1, 2, 3], [4, 5, 6, 7]]
    [waiting] = api(owner).get(f"{TASKS}?state=pending&mine=true&pool=lab").json()["results"]
    assert (waiting["id"], waiting["estimated_start"]) == (second["id"], "2030-01-08T08:00:00+00:00")
    assert waiting["reason"]
    assert waiting["reason_code"]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"roles": [{"command": "true", "gpus": 9}]}, "roles"),
        ({"roles": [{"command": "true", "gpus": "1"}]}, "roles.0.gpus"),
        ({"roles": []}, "roles"),
        ({"environment": {"A": 1}}, "environment.A"),
        ({"limit_s": 10**30}, "limit_s"),
        ({"pools": ["nowhere"]}, "pools"),
    ],
)
def test_a_bad_task_is_refused_on_its_field(owner, changes, field):
    for route in (TASKS, f"{TASKS}/preview"):
        assert list(problem(api(owner).post(route, NEW | changes), 400)["errors"]) == [field]


def test_outsiders_see_that_it_runs_but_not_what_and_cannot_touch_it(owner, teammate, stranger):
    task = submit(owner, command="echo secret", environment={"KEY": "secret"})
    tick.tick()
    prints(task, "secret output")
    for route in (TASKS, f"{TASKS}/{task.pk}"):
        assert task.name in api(stranger).get(route).text
        assert "secret" not in api(stranger).get(route).text
        assert "secret" in api(teammate).get(route).text
    assert problem(api(stranger).get(f"{TASKS}/{task.pk}/logs"), 403)
    for action in ("stop", "run-now", "write-off", "pause", "resume"):
        assert problem(api(stranger).post(f"{TASKS}/{task.pk}/{action}"), 403)
    assert api(teammate).get(f"{TASKS}/{task.pk}/logs?offset=7").json()["text"] == "output"
    assert api(teammate).post(f"{TASKS}/{task.pk}/stop").json()["state"] == "stopping"


def test_the_exit_code_is_that_of_the_replica_that_failed(owner):
    task = submit(owner, replicas=2)
    tick.tick()
    for rank, sighting in [
        (1, ReplicaStatus(ReplicaState.GONE, 3)),
        (0, ReplicaStatus(ReplicaState.GONE, 143, interrupted=True)),
    ]:
        statuses.record({Replica.objects.get(rank=rank): sighting})
    assert api(owner).get(f"{TASKS}/{task.pk}").json()["exit_code"] == 3


def test_only_admins_work_the_switches_and_a_bad_one_changes_nothing(owner, admin):
    assert problem(api(owner).patch("/api/v1/scheduler", {"paused": True}), 403)
    assert problem(api(admin).patch("/api/v1/scheduler", {"paused": True, "max_starting": 0}), 400)
    assert not Scheduler.get().paused
    state = api(admin).patch("/api/v1/scheduler", {"paused": True, "max_starting": 5}).json()
    assert (state["paused"], state["max_starting"]) == (True, 5)


def test_the_summary_the_queues_and_the_shares_agree(owner):
    running, waiting = submit(owner, gpus=6, cpus=4, memory_gib=64), submit(owner, gpus=6)
    tick.tick()
    state = api(owner).get("/api/v1/scheduler").json()
    assert (state["used_gpus"], state["free_gpus"], state["starting_tasks"]) == (6, 2, [running.name])
    [queue] = api(owner).get("/api/v1/scheduler/queues").json()
    held = [queue[name] for name in ("gpus", "gpu_memory_gib", "cpus", "memory_gib", "next_task")]
    assert held == [6, 480, 4, 64, waiting.name]
    [share] = api(owner).get("/api/v1/scheduler/shares?hours=1").json()
    assert (share["held_gpus"][-1], share["entitled_gpus"][-1]) == (6, 8)
