import json
import shlex

import pytest

from hardware.models import Pool
from scheduling.backends.kubernetes import shell
from scheduling.errors import Invalid
from scheduling.services import tasks
from scheduling.services.sync.usage.idle_sessions import follow_logs
from scheduling.services.tasks import sessions
from tests.support.api import api
from tests.support.booking import states
from tests.support.clusters import later, turn
from tests.support.queueing import spec


@pytest.fixture
def node(kube, cluster):
    kube.add_node("a")
    turn()
    Pool.objects.update(session_image="quay.io/jupyter/base-notebook")


def start(kube, owner, kind, output=""):
    task = tasks.submit(owner, spec(kind=kind, command="", pools=["main"]))
    turn()
    ((name, pod),) = kube.pods().items()
    kube.run(name, output)
    turn()
    task.refresh_from_db()
    return task, name, pod


def test_a_notebooks_pod_has_no_token_and_is_reached_by_port_forward(kube, node, owner):
    task, name, pod = start(kube, owner, "notebook", "Compute Tide: JupyterLab listens on 127.0.0.1:18001")
    found = sessions.access(owner, task, local_port=9000)
    assert shlex.join(found.route.tunnel) == f"kubectl -n vision port-forward {name} 9000:18001"
    address, _, token = found.url.partition("?token=")
    assert address == "http://127.0.0.1:9000/lab"
    assert token not in json.dumps(pod)
    assert pod["spec"]["containers"][0]["image"] == "quay.io/jupyter/base-notebook"


def test_on_a_trusted_network_the_link_names_the_pod(kube, node, owner):
    Pool.objects.update(trusted_network=True)
    task, _, pod = start(kube, owner, "notebook", "Compute Tide: JupyterLab listens on 10.1.2.3:18001")
    found = sessions.access(owner, task)
    assert (found.url.partition("?")[0], found.route.tunnel) == ("http://10.1.2.3:18001/lab", [])
    assert "--ip=0.0.0.0" in pod["spec"]["containers"][0]["command"][-1]


def test_a_shells_pod_outlasts_its_first_limit_when_extended_and_goes_at_the_second(kube, node, owner):
    task, name, pod = start(kube, owner, "shell")
    prompt = ["kubectl", "-n", "vision", "exec", "-it", name, "-c", "main", "--", "sh", "-c", shell.PROMPT]
    assert sessions.access(owner, task).route.shell == prompt
    assert api(owner).post(f"/api/v1/tasks/{task.pk}/extend", {"seconds": 3600}).json()["limit_s"] == 7200
    assert pod["spec"]["activeDeadlineSeconds"] > 7200
    with later(minutes=90):
        turn()
        assert states(task) == ["running"]
    with later(minutes=120):
        turn()
        assert "deletionTimestamp" in kube.pods()[name]["metadata"]


def test_an_idle_shell_in_a_pod_warns_its_owner(kube, node, owner):
    Pool.objects.update(idle_warn_minutes=10, idle_release_minutes=5)
    task, _, pod = start(kube, owner, "shell", "Compute Tide: it is idle, and ends soon unless used.\n")
    assert "Compute Tide: it is idle" in pod["spec"]["containers"][0]["command"][-1]
    follow_logs()
    assert owner.notices.filter(event__kind="task.idle", event__task=task).count() == 1


def test_a_pool_without_a_default_image_asks_for_one(node, owner):
    Pool.objects.update(session_image="")
    with pytest.raises(Invalid, match="name an image"):
        tasks.submit(owner, spec(kind="shell", command="", pools=["main"]))
