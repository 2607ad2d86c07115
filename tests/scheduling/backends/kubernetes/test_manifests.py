import pytest
import time_machine

from hardware.models import Policy
from scheduling.backends.kubernetes import manifests, template
from scheduling.models import Project, Task
from scheduling.services.admin import cluster_setup
from scheduling.services.queue.cycle import plan_queue
from tests.support import kubernetes
from tests.support.backends import first_launch
from tests.support.build import at
from tests.support.clusters import connected, run_task


@pytest.fixture
def cluster(clock, admin, project):
    return connected(admin, project, kubernetes.node("a", resource="amd.com/gpu"), open_taints=["spot"])


def spec_of(cluster):
    plan_queue()
    parts = (cluster.pools.get(), cluster.namespaces.get(), cluster.nodes.get())
    with time_machine.travel(at(8, 10), tick=False):
        return manifests.pod(*first_launch("kubernetes"), *parts)["spec"]


def test_a_pod_is_pinned_unprivileged_limited_and_has_shared_memory(cluster, owner):
    run_task(owner, gpus=2)
    spec = spec_of(cluster)
    (container,) = spec["containers"]
    assert (spec["affinity"], "nodeName" in spec) == (manifests.affinity(["a"]), False)
    assert (spec["activeDeadlineSeconds"], spec["automountServiceAccountToken"]) == (50 * 60, False)
    assert container["resources"]["limits"] == {"amd.com/gpu": "2", "cpu": "4", "memory": "16Gi"}
    assert container["securityContext"]["allowPrivilegeEscalation"] is False
    assert spec["volumes"][0]["emptyDir"] == {"medium": "Memory", "sizeLimit": "16Gi"}


def test_a_template_that_adds_a_capability_still_drops_the_rest(cluster, owner, admin):
    adding = "spec: {containers: [{securityContext: {capabilities: {add: [IPC_LOCK]}}}]}"
    cluster_setup.connect_pool(admin, cluster, "main", pod_template=adding)
    run_task(owner)
    (container,) = spec_of(cluster)["containers"]
    assert container["securityContext"]["capabilities"] == {"add": ["IPC_LOCK"], "drop": ["ALL"]}


@pytest.mark.parametrize("role", ["member", "student", "former student"])
def test_a_student_gets_only_a_folder_of_their_own_in_a_writable_volume(cluster, owner, project, role):
    cluster.namespaces.update(volumes=["work:/work", "data:/data:ro"])
    Project.objects.update(student_gpus=8)
    run_task(owner)
    if role == "student":
        project.students.add(owner)
    elif role == "former student":
        project.members.remove(owner)
    (container,) = spec_of(cluster)["containers"]
    folders = {each["mountPath"]: each.get("subPath") for each in container["volumeMounts"]}
    own = None if role == "member" else f"students/owner-{owner.pk}"
    assert folders == {"/dev/shm": None, "/work": own, "/data": None}


def test_variables_stay_literal_and_cannot_reach_for_devices(cluster, owner):
    run_task(owner, gpus=0)
    Task.objects.update(environment={"A": "$(B) costs $$5", "AMD_VISIBLE_DEVICES": "all"})
    (container,) = spec_of(cluster)["containers"]
    variables = {each["name"]: each["value"] for each in container["env"]}
    assert variables["A"] == "$$(B) costs $$$$5"
    assert {name: variables[name] for name in variables if "DEVICES" in name} == {
        "NVIDIA_VISIBLE_DEVICES": "void"
    }


def test_a_taint_that_was_closed_after_submission_is_not_tolerated(cluster, owner, admin):
    Policy.objects.create(pool_id="main", name="booked", taint="booked=main")
    run_task(owner, tolerations=["spot"])
    assert [each["key"] for each in spec_of(cluster)["tolerations"]] == ["booked", "spot"]
    cluster_setup.connect_pool(admin, cluster, "main")
    assert [each["key"] for each in spec_of(cluster)["tolerations"]] == ["booked"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("spec: {hostPID: true}", "spec may not set 'hostPID'"),
        ("spec: {nodeName: a}", "may not set 'nodeName'"),
        ("spec: {containers: [{}, {}]}", "one container"),
        ("spec: {containers: [{securityContext: {privileged: true}}]}", "unprivileged"),
        (
            "spec: {volumes: [{projected: {sources: [{serviceAccountToken: {}}]}}]}",
            "no service-account token",
        ),
        ("spec: {imagePullSecrets: [registry]}", "must be a list of mappings"),
        ("spec: {tolerations: [{operator: Gt}]}", "Equal or Exists"),
        ("metadata: {labels: {compute-tide/reservation: '1'}}", "Compute Tide's own"),
        ("metadata: {labels: {gpu: true}}", "in quotes"),
        ("a: &a [1]\nb: *a", "aliases"),
        ("[" * 5000, "nest"),
        ("spec:\n\tvolumes: []", "line 2"),
        ("spec: \0", "control character"),
        ("just words", "must be a mapping"),
        ("#" * 20_001, "at most 20,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_template_is_refused_with_its_cause(text, problem):
    with pytest.raises(ValueError, match=problem):
        template.parse(text)
