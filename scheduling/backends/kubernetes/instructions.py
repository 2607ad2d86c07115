"""What people need in order to reach their work in a cluster with their own tools."""

import shlex
from typing import Any

import yaml

from hardware.models import Pool
from scheduling.backends.kubernetes import manifests, names, pool_setup, shell, template, tolerations
from scheduling.backends.routes import Ports, Route
from scheduling.models import ClusterNode, ExternalWorkload, Pod, ReplicaState, Reservation, Task

EXAMPLE_PORT = 8888
MAX_PODS = 50


class _Compact(yaml.SafeDumper):
    """One line per node, where block style takes five."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        return super().represent_mapping(tag, mapping, flow_style="operator" in mapping)


def for_pool(pool: Pool) -> dict[str, Any]:
    link = pool_setup.link_of(pool)
    pods = ExternalWorkload.objects.filter(node__pool=pool).exclude(verdict=ExternalWorkload.Verdict.USE)
    return {
        "pool": pool,
        "link": link,
        "halted": pool_setup.setup(pool, link).halted,
        "pods": pods.select_related("node").prefetch_related("conflicts_with")[:MAX_PODS],
    }


def for_task(task: Task) -> dict[str, Any]:
    """`kubectl` lines for each running replica. They use the reader's own context and rights."""
    pods = Pod.objects.filter(replica__attempt__task=task, replica__state=ReplicaState.RUNNING)
    replicas = [
        {
            "rank": pod.replica.rank,
            "role": pod.replica.role.name,
            "shell": shlex.join(_exec(pod, "sh")),
            "port_forward": shlex.join(_kubectl(pod, "port-forward", pod.name, str(EXAMPLE_PORT))),
        }
        for pod in pods.select_related("replica__role").order_by("replica__rank")[:MAX_PODS]
    ]
    return {"replicas": replicas} if replicas and not task.is_interactive else {}


def route(pod: Pod, ports: Ports | None) -> Route:
    tunnel = _kubectl(pod, "port-forward", pod.name, f"{ports.local}:{ports.remote}") if ports else []
    return Route(shell=_exec(pod, "sh", "-c", shell.PROMPT), tunnel=tunnel)


def _exec(pod: Pod, *command: str) -> list[str]:
    return _kubectl(pod, "exec", "-it", pod.name, "-c", names.CONTAINER, "--", *command)


def _kubectl(pod: Pod, *arguments: str) -> list[str]:
    return ["kubectl", "-n", pod.namespace, *arguments]


def for_reservation(reservation: Reservation) -> dict[str, Any]:
    """What to put in a pod of one's own so that it runs in the reservation, and the pods seen there."""
    if not reservation.is_holding or not (link := pool_setup.link_of(reservation.pool)):
        return {}
    held = reservation.allocations.filter(end__gte=reservation.end)
    nodes = ClusterNode.objects.filter(node__in=held.values("node")).values_list("name", flat=True)
    project_namespace = link.cluster.namespaces.filter(project=reservation.project_id).first()
    namespace = project_namespace.namespace if project_namespace else ""
    tolerated = [
        *template.parse(link.pod_template).spec.get("tolerations", []),
        *tolerations.granted(reservation.tolerations, link),
    ]
    pod: dict[str, Any] = {
        "metadata": {"labels": {names.RESERVATION: str(reservation.pk)}},
        "spec": {"affinity": manifests.affinity(nodes)} | ({"tolerations": tolerated} if tolerated else {}),
    }
    if profile := reservation.mig_profile:
        offered = (row.node.specification.get("gpu_resources", {}).get(profile) for row in held)
        if resource := next(filter(None, offered), None):
            pod["spec"]["containers"] = [{"name": "main", "resources": {"limits": {resource: 1}}}]
    return {
        "cluster": link.cluster,
        "namespace": namespace,
        "snippet": yaml.dump(pod, Dumper=_Compact, sort_keys=False, width=1000),
        "is_provisional": reservation.started_at is None,  # it may still be moved to other nodes
        "pods": list(
            reservation.own_workloads.select_related("node").prefetch_related("conflicts_with")[:MAX_PODS]
        ),
    }
