import json
import shlex

import pytest

from scheduling.core import consistency
from scheduling.models import ExternalWorkload, ProjectNamespace, Replica
from scheduling.services.admin import cluster_setup
from scheduling.services.tasks import logs, results, stops
from scheduling.services.tasks.holds import release_held
from tests.support import kubernetes
from tests.support.attempts import sync_all
from tests.support.booking import book, states
from tests.support.clusters import hours, later, run_task, turn
from tests.support.servers import wait_for

TEMPLATE = """
metadata:
  annotations: {k8s.v1.cni.cncf.io/networks: rdma}
spec:
  imagePullSecrets: [{name: registry}]
  containers:
    - env: [{name: NCCL_DEBUG, value: WARN}]
"""


@pytest.fixture
def nodes(kube, cluster):
    for name in ("a", "b", "c"):
        kube.add_node(name)
    turn()


def only_pod(kube):
    (name,) = kube.pods()
    return name


def details(task):
    return [replica.detail for replica in Replica.objects.filter(attempt__task=task)]


def test_a_two_node_task_runs_in_its_reservation_from_discovery_to_clean_up(kube, nodes, pool, owner, admin):
    assert [(n.name, n.gpus.count(), n.cpus) for n in pool.nodes.all()] == [(n, 8, 62) for n in "abc"]
    booking = book(owner, admin, 16, hours(0), hours(2), node_count=2)
    task = run_task(owner, replicas=2, reservation=booking.pk)
    turn()

    replicas = list(Replica.objects.all())
    planned = {replica.pod.name: replica.allocation.node.name for replica in replicas}
    assert set(planned.values()) == set(booking.allocations.values_list("node__name", flat=True))
    assert {name: kube.run(name, f"hello from {name}") for name in kube.pods()} == planned
    turn()
    assert states(booking, task) == ["running", "running"]
    assert logs.read(owner, task, rank=1).text == f"hello from {replicas[1].pod.name}\n"

    for name in planned:
        kube.say(name, "done")
        kube.finish(name)
    turn()
    turn()
    assert states(task) == ["finished"]
    assert (kube.pods(), kube.services(), consistency.ledger_faults()) == ({}, [], [])
    assert logs.read(owner, task, rank=1).text == f"hello from {replicas[1].pod.name}\ndone\n"


def test_a_sweeps_runs_become_pods_in_turn_and_its_follower_comes_last(kube, nodes, owner):
    run_task(owner, name="grid", each=["$(HOME)", "b"], max_running=1)
    run_task(owner, name="pick", after=["grid"])
    told = []
    for _ in range(3):
        release_held()
        turn()
        ((name, pod),) = kube.pods().items()
        variables = {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}
        told.append((name.rsplit("-", 2)[0], variables.get("TIDE_INDEX"), variables.get("TIDE_ITEM")))
        kube.run(name, "")
        kube.finish(name)
        turn()
        turn()
    assert told == [("tide-grid-1", "1", "$$(HOME)"), ("tide-grid-2", "2", "b"), ("tide-pick", None, None)]


def test_the_api_server_accepts_a_pod_with_a_template_volumes_and_a_name_for_rank_0(
    kube, nodes, cluster, pool, project, owner, admin
):
    cluster_setup.connect_pool(admin, cluster, "main", pod_template=TEMPLATE)
    given = {"volumes": ["data:/data:ro"], "secrets": ["wandb", "keys:/keys"]}
    cluster_setup.save_namespace(admin, cluster, project, namespace="vision", **given)
    run_task(owner, replicas=2, name="训练_1.B")
    turn()

    first, second = (pod["spec"] for _, pod in sorted(kube.pods().items()))
    (service,) = kube.services()
    variables = {each["name"]: each["value"] for each in second["containers"][0]["env"]}
    assert variables["MASTER_ADDR"] == f"{first['hostname']}.{service['metadata']['name']}.vision.svc"
    assert (first["subdomain"], service["spec"]["clusterIP"]) == (service["metadata"]["name"], "None")
    assert (variables["PET_NODE_RANK"], variables["PET_NNODES"], variables["NCCL_DEBUG"]) == (
        "1",
        "2",
        "WARN",
    )
    # The API server would have mounted a token here, had the pod allowed it.
    assert [each["mountPath"] for each in first["containers"][0]["volumeMounts"]] == [
        "/dev/shm",
        "/data",
        "/keys",
    ]


def test_running_out_of_memory_fails_the_task_and_stops_its_gang(kube, nodes, owner):
    task = run_task(owner, replicas=2)
    turn()
    first, second = sorted(kube.pods())
    kube.run(first)
    kube.run(second, "loading")
    kube.finish(second, 137, "OOMKilled")
    turn()
    assert "deletionTimestamp" in kube.pods()[first]["metadata"]
    kube.remove(first)
    turn()
    assert (states(task), task.reason) == (["failed"], "Replica 1 exited with code 137.")
    assert details(task) == ["", "It ran out of memory."]


def test_gpus_are_reused_only_when_the_stopped_pod_is_really_gone(kube, cluster, owner):
    kube.add_node("a")
    turn()
    first = run_task(owner, grace_s=5)
    turn()
    kube.run(name := only_pod(kube))
    second = run_task(owner)
    stops.stop(owner, first)
    with later(minutes=5):
        turn()
        kube.say(name, "checkpoint saved")
        turn()
        assert (states(first, second), only_pod(kube)) == (["stopping", "pending"], name)
        kube.remove(name)
        turn()
        turn()
    assert states(first, second) == ["stopped", "starting"]
    assert kube.bound(only_pod(kube)) == "a"


def test_a_pod_that_someone_else_deletes_fails_its_task_and_is_not_made_again(kube, nodes, owner):
    task = run_task(owner)
    turn()
    kube.remove(only_pod(kube))
    turn()
    assert (states(task), details(task)) == (["failed"], ["Its pod was deleted by someone else."])
    assert kube.pods() == {}


def test_a_pod_stripped_of_our_labels_is_still_followed_and_stopped(kube, nodes, owner):
    task = run_task(owner)
    turn()
    kube.run(name := only_pod(kube))
    kube.call("PATCH", f"namespaces/vision/pods/{name}", {"metadata": {"labels": None}})
    turn()
    assert states(task) == ["running"]
    stops.stop(owner, task)
    turn()
    assert "deletionTimestamp" in kube.pods()[name]["metadata"]


def test_a_larger_pod_put_in_the_place_of_ours_is_not_taken_for_it(kube, nodes, owner):
    task = run_task(owner, gpus=1)
    turn()
    node = kube.run(name := only_pod(kube))
    labels = kube.pods()[name]["metadata"]["labels"]
    kube.remove(name)
    kube.create(kubernetes.pod(name, 8, labels=labels, nodeName=node))
    turn()
    assert (states(task), ExternalWorkload.objects.get().gpus) == (["failed"], 8)


def test_a_task_waits_for_room_in_its_namespaces_quota(kube, nodes, owner):
    full = {"hard": {"pods": "0"}, "used": {"pods": "0"}}
    quota = "namespaces/vision/resourcequotas"
    kube.call("POST", quota, {"metadata": {"name": "few"}, "spec": {"hard": full["hard"]}})
    kube.call("PATCH", f"{quota}/few/status", {"status": full})
    probe = f"{kube.url}/api/v1/namespaces/vision/pods?dryRun=All"
    wait_for(lambda: "exceeded" in kube.session.post(probe, json=kubernetes.pod("p")).text, "the quota")
    task = run_task(owner)
    turn()
    assert (states(task), "exceeded quota" in details(task)[0]) == (["starting"], True)
    kube.call("DELETE", quota)
    wait_for(lambda: turn() or kube.pods(), "the pod")
    assert task.attempts.get().stop_cause == ""


def test_an_image_that_does_not_exist_fails_the_task(kube, nodes, owner):
    task = run_task(owner)
    turn()
    kube.bound(name := only_pod(kube))
    kube.set_status(name, "Pending", waiting={"reason": "ErrImagePull", "message": "pytorch: not found"})
    turn()
    kube.remove(name)
    turn()
    assert states(task) == ["failed"]
    assert "Its image could not be pulled: pytorch: not found." in task.events.first().note


def test_a_gang_that_cannot_fully_start_is_rolled_back(kube, nodes, cluster, pool, owner, admin):
    cluster_setup.connect_pool(
        admin, cluster, "main", pod_template="spec: {containers: [{resources: {limits: {rdma/ib: 1}}}]}"
    )
    kube.call("PATCH", "nodes/a/status", {"status": {"allocatable": {"rdma/ib": "1"}}})
    task = run_task(owner, replicas=3)
    turn()
    planned = {replica.allocation.node.name: replica.pod.name for replica in Replica.objects.all()}
    started = planned.pop("a")
    assert all(kube.refused(name, "Insufficient rdma/ib") for name in planned.values())
    kube.run(started)
    for seconds in range(0, 201, 50):
        with later(seconds=seconds):
            turn()
    with later(seconds=210):
        turn()
        assert (states(task), only_pod(kube)) == (["stopping"], started)
        kube.remove(started)
        sync_all()
    assert states(task) == ["pending"]
    assert "Insufficient rdma/ib" in task.events.filter(kind="task.stopping").get().note


def test_a_namespace_without_the_role_binding_is_named_as_the_cause(
    kube, nodes, cluster, project, owner, admin
):
    cluster_setup.save_namespace(admin, cluster, project, namespace="outsiders")
    task = run_task(owner)
    turn()
    turn()
    assert states(task) == ["failed"]
    assert 'cannot create resource "pods"' in task.events.first().note


@pytest.mark.parametrize("spec", ["{securityContext: {runAsUsr: 1}}", "{securityContext: {runAsUser: me}}"])
def test_a_mistake_deep_in_the_template_is_named_and_not_dropped(kube, nodes, cluster, owner, admin, spec):
    cluster_setup.connect_pool(admin, cluster, "main", pod_template=f"spec: {spec}")
    task = run_task(owner)
    turn()
    assert (states(task), kube.pods()) == (["failed"], {})
    assert "runAsUs" in task.events.first().note


def test_the_pod_that_reads_an_ended_tasks_volume_is_one_that_the_cluster_accepts(kube, nodes, owner):
    task = run_task(owner)
    turn()
    kube.run(name := only_pod(kube))
    kube.finish(name)
    turn()
    ProjectNamespace.objects.update(volumes=["runs:/data"])
    (place,) = results.locations(task)
    manifest = json.loads(shlex.split(place.copy)[2])
    kube.create(manifest | {"metadata": manifest["metadata"] | {"namespace": "vision"}})
    (volume, *_) = kube.pods()[f"copy-task-{task.pk}"]["spec"]["volumes"]
    assert volume["persistentVolumeClaim"]["claimName"] == "runs"
