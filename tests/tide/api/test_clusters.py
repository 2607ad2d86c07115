import pytest

from hardware.models import Pool
from tests.support import kubernetes
from tests.support.api import api, problem
from tests.support.clusters import connected, see_pods

CLUSTERS = "/api/v1/clusters"


def test_an_admin_connects_enforces_and_removes_a_cluster(admin, project):
    client = api(admin)
    made = client.post(CLUSTERS, {"name": "lab", "site": "north", "context": "lab"}).json()
    assert (made["observe_only"], made["health"]) == (True, "unchecked")
    url = f"{CLUSTERS}/{made['id']}"
    client.put(f"{url}/pools/训练", {"node_selector": {"gpu": "yes"}, "open_taints": ["spot"]})
    client.put(f"{url}/projects/{project.pk}", {"namespace": "vision", "volumes": ["data:/data"]})
    shown = client.patch(url, {"observe_only": False}).json()
    assert (shown["observe_only"], shown["pools"][0]["pool"]) == (False, "训练")
    assert shown["projects"][0]["volumes"] == ["data:/data"]

    assert "训练" in problem(client.delete(url), 409)["detail"]
    for path in (f"{url}/projects/{project.pk}", f"{url}/pools/训练", url):
        assert client.delete(path).status_code == 204
    assert Pool.objects.get().backend == "manual"


@pytest.mark.parametrize(
    "body",
    [{}, {"context": "a", "in_cluster": True}, {"context": "a", "observe_only": False}, {"context": "lab"}],
)
def test_a_new_cluster_needs_one_way_in_of_its_own_and_cannot_skip_observing(admin, project, body):
    connected(admin, project)
    problem(api(admin).post(CLUSTERS, {"name": "second", "site": "north"} | body), 400)


def test_its_nodes_and_other_pods_are_for_admins_only(admin, project, owner):
    cluster = connected(admin, project, kubernetes.node("a"))
    see_pods(cluster, kubernetes.pod("stranger", 3, nodeName="a"))
    url = f"{CLUSTERS}/{cluster.pk}"
    assert api(admin).get(f"{url}/nodes").json()["results"][0]["gpu_resource"] == "nvidia.com/gpu"
    assert api(admin).get(f"{url}/pods").json()["results"][0]["verdict"] == "unbooked"
    for path in (CLUSTERS, url, f"{url}/nodes", f"{url}/pods"):
        problem(api(owner).get(path), 403)
        problem(api(None).get(path), 401)
    problem(api(owner).put(f"{url}/pools/main", {"open_taints": ["*"]}), 403)
