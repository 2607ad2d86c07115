"""Garbage collection: removing what we created in a cluster, once nothing live needs it.

The cluster is listed before the database is read. A launch is recorded before its pod is made, so
whatever is in the list and not live in the database is over, and not about to begin.
"""

from datetime import timedelta

from django.db.models import Min
from django.utils import timezone

from scheduling.backends.kubernetes import logs, names, status
from scheduling.backends.kubernetes.client import Client, Object, Refused
from scheduling.models import Attempt, Cluster, Pod, ReplicaState

LOG_TIMEOUT = timedelta(minutes=10)  # how long a finished pod is kept for a node that will not give its log


def collect(cluster: Cluster, client: Client) -> list[str]:
    """Returns notes on what could not be removed."""
    pods, services = list(client.pods(labels=names.ours(cluster))), list(client.services(names.ours(cluster)))
    replicas = [names.id_in(found, names.REPLICA) for found in pods]
    known = Pod.objects.filter(cluster=cluster, pk__in=replicas).select_related("replica__attempt")
    records = {(pod.namespace, pod.name): pod for pod in known}
    live = set(Attempt.objects.filter(ended_at=None).values_list("pk", flat=True))
    copier = logs.Copier(client)
    over = [
        *(("pod", found) for found in pods if _is_garbage(copier, found, records.get(names.key(found)))),
        *(("service", found) for found in services if names.id_in(found, names.ATTEMPT) not in live),
    ]
    notes = []
    for kind, found in over:
        try:
            client.delete(kind, found)
        except Refused as refusal:
            notes.append(f"The {kind} {'/'.join(names.key(found))} could not be removed: {refusal}")
    return notes


def _is_garbage(copier: logs.Copier, found: Object, pod: Pod | None) -> bool:
    if "deletionTimestamp" in found["metadata"] or (pod and pod.replica.state != ReplicaState.GONE):
        return False
    if pod is None or not (status.has_ended(found) and status.has_output(found)):
        return True
    copier.copy(pod, found)
    return pod.log_complete or _is_long_over(pod.replica.attempt)


def _is_long_over(attempt: Attempt) -> bool:
    """Counted from when its end was recorded, which after an outage is long after the end itself."""
    if attempt.ended_at is None:
        return False
    recorded = attempt.task.events.filter(at__gte=attempt.ended_at).aggregate(at=Min("at"))["at"]
    return timezone.now() - (recorded or attempt.ended_at) > LOG_TIMEOUT
