"""Pods that we did not launch, as outside work."""

from collections.abc import Iterable

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.client import Object
from scheduling.backends.kubernetes.demands import demand, profile_asked
from scheduling.engine.attribution import ExternalWork
from scheduling.models import Cluster, Pod, Reservation
from scheduling.models.attempt import PRESENT

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def read(cluster: Cluster, listed: Iterable[Object]) -> list[ExternalWork]:
    """Of these unfinished pods, those that hold GPUs or rightly carry a reservation's label."""
    nodes = dict(cluster.nodes.values_list("name", "node"))
    pods = []
    for found in listed:
        node, (gpus, cpus, memory_gib) = found["spec"].get("nodeName"), demand(found)
        label = names.id_in(found, names.RESERVATION)
        if (node in nodes and (gpus or label)) or (node is None and label):
            namespace, name = names.key(found)
            pod = ExternalWork(found["metadata"]["uid"], nodes.get(node), int(gpus), reservation=label)
            pod = pod._replace(mig_profile=profile_asked(found))
            pods.append(pod._replace(namespace=namespace, name=name, cpus=cpus, memory_gib=memory_gib))
    live = Pod.objects.filter(cluster=cluster, replica__state__in=PRESENT)
    ours = set(live.values_list("namespace", "name", "uid"))
    rightful = set(
        Reservation.objects.filter(
            pk__in={pod.reservation for pod in pods},
            pool__in_cluster__cluster=cluster,
            project__namespaces__cluster=cluster,
        ).values_list("pk", "project__namespaces__namespace")
    )
    checked = (
        pod if (pod.reservation, pod.namespace) in rightful else pod._replace(reservation=None)
        for pod in pods
    )
    return [
        pod
        for pod in checked
        if ours.isdisjoint((pod.namespace, pod.name, uid) for uid in (pod.key, ""))  # blank: just launched
        and (pod.reservation or (pod.node and pod.gpus))
    ]
