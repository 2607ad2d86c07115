"""The pod of a replica, and the service by which replicas find each other."""

import math
from collections.abc import Iterable, Mapping

from django.utils import timezone

from scheduling.backends.environment import rendezvous
from scheduling.backends.kubernetes import mounts, names, shell, template, tolerations
from scheduling.backends.kubernetes.client import Object
from scheduling.backends.replicas import PermanentError
from scheduling.backends.state import DesiredAttempt, DesiredReplica, Launch
from scheduling.models import Cluster, ClusterNode, ClusterPool, ProjectNamespace, Task
from scheduling.models.task import MAX_SESSION_S, TaskKind

MASTER_PORT = 29500  # each pod has an address of its own, so all can use torchrun's default
# Container runtimes obey these, so a task that set one could reach GPUs that it was not given.
DEVICE_VARIABLES = ("NVIDIA_VISIBLE_DEVICES", "AMD_VISIBLE_DEVICES", "ASCEND_VISIBLE_DEVICES")


def pod(
    attempt: DesiredAttempt,
    replica: DesiredReplica,
    launch: Launch,
    link: ClusterPool,
    project_namespace: ProjectNamespace,
    node: ClusterNode,
) -> Object:
    base, name = template.parse(link.pod_template), names.of_replica(attempt, replica)
    labels = _labels(link.cluster, attempt) | {names.REPLICA: str(replica.id)}
    task = Task.objects.select_related("owner", "project").get(attempts=attempt.id)
    volumes, volume_mounts, variable_sources = _storage(task, project_namespace, launch.memory_gib)
    master = names.first_host(attempt, project_namespace.namespace) if launch.replicas > 1 else "localhost"
    environment = {**launch.environment, **rendezvous(master, MASTER_PORT)}
    command = f"({launch.command}) &\n{shell.HOLD}" if launch.kind == TaskKind.SHELL else launch.command
    container = base.container | {
        "name": names.CONTAINER,
        "image": launch.image,
        "command": [_literal(word) for word in shell.command_line(command)],
        "env": _variables(base, environment, len(launch.devices)),
        "envFrom": base.container.get("envFrom", []) + variable_sources,
        "resources": _resources(base, launch, node),
        "volumeMounts": base.container.get("volumeMounts", []) + volume_mounts,
        "securityContext": _security(base),
    }
    spec = base.spec | {
        "containers": [container],
        "volumes": base.spec.get("volumes", []) + volumes,
        # Not nodeName, which would bypass the cluster's own check of taints and capacity.
        "affinity": affinity([node.name]),
        "tolerations": base.spec.get("tolerations", []) + tolerations.granted(launch.tolerations, link),
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}
        | base.spec.get("securityContext", {}),
        "hostname": name,
        "subdomain": names.of_attempt(attempt),
        "restartPolicy": "Never",
        "activeDeadlineSeconds": _deadline_s(replica, launch),
        "terminationGracePeriodSeconds": max(attempt.grace_s, 1),  # with 0, nobody waits for the node
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
    }
    metadata = base.metadata | {
        "name": name,
        "namespace": project_namespace.namespace,
        "labels": base.metadata.get("labels", {}) | labels,
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def service(attempt: DesiredAttempt, cluster: Cluster, namespace: str) -> Object:
    labels = _labels(cluster, attempt)
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": names.of_attempt(attempt), "namespace": namespace, "labels": labels},
        "spec": {"clusterIP": "None", "selector": labels, "publishNotReadyAddresses": True},
    }


def affinity(nodes: Iterable[str]) -> Object:
    """A term per node, since a field selector takes one value. The hostname label need not be the name."""
    terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [n]}]} for n in nodes]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def _deadline_s(replica: DesiredReplica, launch: Launch) -> int:
    """A pod's deadline cannot be put off, so a session's allows for every extension. We stop it sooner."""
    least_s = 1 if launch.kind == TaskKind.BATCH else MAX_SESSION_S
    return max(math.ceil((replica.deadline - timezone.now()).total_seconds()), least_s)


def _labels(cluster: Cluster, attempt: DesiredAttempt) -> dict[str, str]:
    return {
        "app.kubernetes.io/managed-by": "compute-tide",
        names.INSTALLATION: cluster.stamp,
        names.ATTEMPT: str(attempt.id),
    }


def _literal(text: str) -> str:
    """The kubelet expands $(NAME), and halves $$, in commands and variables."""
    return text.replace("$", "$$")


def _variables(base: template.Template, environment: Mapping[str, str], gpus: int) -> list[Object]:
    given = {name: value for name, value in environment.items() if name not in DEVICE_VARIABLES}
    if not gpus:
        given["NVIDIA_VISIBLE_DEVICES"] = "void"  # CUDA images set it to `all`
    defaults = [variable for variable in base.container.get("env", []) if variable["name"] not in given]
    return defaults + [{"name": name, "value": _literal(value)} for name, value in given.items()]


def _resources(base: template.Template, launch: Launch, node: ClusterNode) -> Object:
    gpus, defaults = len(launch.devices), base.container.get("resources", {})
    resource = node.gpu_resource
    if launch.mig_profile:
        resource = node.node.specification.get("gpu_resources", {}).get(launch.mig_profile, "")
    if gpus and not resource:
        raise PermanentError(f"The cluster offers no GPUs on {node}.")
    amounts = [("cpu", launch.cpus, ""), ("memory", launch.memory_gib, "Gi"), (resource, gpus, "")]
    asked = {name: f"{amount}{unit}" for name, amount, unit in amounts if amount}
    return {
        side: {name: str(amount) for name, amount in defaults.get(side, {}).items()} | asked
        for side in ("requests", "limits")
    }


def _security(base: template.Template) -> Object:
    given = base.container.get("securityContext", {})
    capabilities = {"drop": ["ALL"]} | given.get("capabilities", {})
    return given | {"capabilities": capabilities, "privileged": False, "allowPrivilegeEscalation": False}


def _storage(
    task: Task, project_namespace: ProjectNamespace, memory_gib: int
) -> tuple[list[Object], list[Object], list[Object]]:
    """The pod's volumes, the container's mounts, and the Secrets that become its variables."""
    shared_memory = {"medium": "Memory"} | ({"sizeLimit": f"{memory_gib}Gi"} if memory_gib else {})
    sources: list[tuple[Object, mounts.Mount]] = [
        ({"emptyDir": shared_memory}, mounts.Mount("", mounts.SHARED_MEMORY, read_only=False))
    ]
    for claim in mounts.volumes_of(task, project_namespace):
        sources.append(({"persistentVolumeClaim": {"claimName": claim.source}}, claim))
    secrets = list(map(mounts.parse_secret, project_namespace.secrets))
    sources += [({"secret": {"secretName": secret.source}}, secret) for secret in secrets if secret.path]
    return (
        [{"name": f"tide-{number}"} | source for number, (source, _) in enumerate(sources)],
        [mount.as_mount(f"tide-{number}") for number, (_, mount) in enumerate(sources)],
        [{"secretRef": {"name": secret.source}} for secret in secrets if not secret.path],
    )
