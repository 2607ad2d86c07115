"""Replicas as pods."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from django.utils import timezone

from hardware.phrases import marked
from scheduling.backends.kubernetes import logs, manifests, names, pod_events, status
from scheduling.backends.kubernetes.client import Client, Object, Refused
from scheduling.backends.replicas import PermanentError, RetryableError
from scheduling.backends.state import DesiredAttempt, DesiredReplica, Launch, ReplicaStatus
from scheduling.models import Cluster, ClusterPool, Pod, Project, ProjectNamespace, ReplicaState

COPY_LOGS_EVERY = timedelta(seconds=30)
IDS_PER_SELECTOR = 200
REJECTION_PAUSE = timedelta(minutes=1)  # about as long as a device plugin takes to restart


class PodRunner:
    """For one pass. An ended pod is left for garbage collection, so its exit code stays until recorded."""

    def __init__(self, cluster: Cluster, client: Client) -> None:
        self.cluster, self.client, self.copier = cluster, client, logs.Copier(client)
        self.refusals: dict[int, str] = {}

    @cached_property
    def links(self) -> dict[str, ClusterPool]:
        return self.cluster.pools.select_related("pool").prefetch_related("pool__policies").in_bulk()

    def start(self, attempt: DesiredAttempt, replica: DesiredReplica, launch: Launch) -> None:
        cluster, pauses = self.cluster, launch.rejections - 1
        if cluster.observe_only:
            raise RetryableError(f"{cluster} is only being observed.")
        if pauses > 0 and timezone.now() < attempt.started_at + pauses * REJECTION_PAUSE:
            raise RetryableError(marked("Nodes keep rejecting its pods, so it pauses before the next."))
        if (namespace := cluster.namespaces.filter(project=launch.project).first()) is None:
            project = Project.objects.get(pk=launch.project)
            raise PermanentError(f"{project} has no namespace in {cluster}. An admin can give it one.")
        name = names.of_replica(attempt, replica)
        place = {"cluster": cluster, "namespace": namespace.namespace, "name": name}
        pod, _ = Pod.objects.get_or_create(replica_id=replica.id, defaults=place)
        if pod.uid:
            return
        try:
            made = self._create(attempt, replica, launch, namespace)
        except Refused as refusal:
            error = RetryableError if refusal.may_pass else PermanentError
            raise error(f"The cluster refused its pod: {refusal}") from None
        if made is None:  # it exists already, made by a worker that then died or by someone else
            made = self.client.pod(pod.namespace, pod.name)
        if made is None or not self._is_ours(made, pod):
            raise PermanentError(f"Someone else has a pod called {pod.name} in {pod.namespace}.")
        _save_uid(pod, made)

    def _create(
        self, attempt: DesiredAttempt, replica: DesiredReplica, launch: Launch, namespace: ProjectNamespace
    ) -> Object | None:
        if (node := self.cluster.nodes.filter(node=launch.node).first()) is None:
            raise RetryableError(f"Its node has not been seen in {self.cluster} yet.")
        manifest = manifests.pod(attempt, replica, launch, self.links[launch.pool], namespace, node)
        if launch.replicas > 1:
            self.client.create(manifests.service(attempt, self.cluster, namespace.namespace))
        return self.client.create(manifest)

    def stop(self, attempt: DesiredAttempt, replica: DesiredReplica) -> None:
        if (pod := Pod.objects.filter(replica=replica.id).first()) is None:
            return
        try:
            found = self.client.pod(pod.namespace, pod.name)
            if found and self._is_ours(found, pod) and not status.is_going(found):
                self.copier.copy(pod, found)
                self.client.delete("pod", found)
        except Refused as refusal:  # a missing right in one namespace must not hold up the others
            self.refusals[replica.id] = f"The cluster will not delete its pod: {refusal}"

    def observe(self, attempts: Sequence[DesiredAttempt]) -> dict[int, ReplicaStatus]:
        replicas = [(replica, attempt.stop) for attempt in attempts for replica in attempt.replicas]
        # Read the rows before the list, or a pod made in between would seem to have been deleted.
        pods = Pod.objects.in_bulk([replica.id for replica, _ in replicas])
        listed = {names.key(found): found for found in self._list(attempts)}
        statuses, present, warnings = {}, [], pod_events.Warnings(self.client)
        for replica, stopping in replicas:
            if (pod := pods.get(replica.id)) is None:
                continue
            found = listed.get((pod.namespace, pod.name)) or self._unlisted(pod)
            if found and self._is_ours(found, pod):
                seen = status.of_pod(found, stopping=stopping)
                if status.is_being_created(found) and not stopping:
                    seen = warnings.explain(seen, found)
                # The last detail of a replica that is being stopped is the reason, so it is kept.
                kept = self.refusals.get(replica.id, replica.detail) if stopping else ""
                statuses[replica.id] = replace(seen, detail=seen.detail or kept, handle=str(pod))
                _save_uid(pod, found)
                present.append((pod, found))
            elif pod.uid:
                explained = stopping or replica.detail.startswith(status.EVICTED)
                detail = replica.detail if explained else status.DELETED
                statuses[replica.id] = ReplicaStatus(ReplicaState.GONE, detail=detail, handle=str(pod))
        self._copy_logs(present)
        return statuses

    def _list(self, attempts: Sequence[DesiredAttempt]) -> Iterator[Object]:
        ids = [str(attempt.id) for attempt in attempts]
        for first in range(0, len(ids), IDS_PER_SELECTOR):
            some = ",".join(ids[first : first + IDS_PER_SELECTOR])
            yield from self.client.pods(labels=f"{names.ours(self.cluster)},{names.ATTEMPT} in ({some})")

    def _unlisted(self, pod: Pod) -> Object | None:
        """Whoever may edit a pod can take our labels off it, and it keeps its GPUs all the same."""
        with suppress(Refused):  # without rights in its namespace, the list is all that we know
            return self.client.pod(pod.namespace, pod.name) if pod.uid else None
        return None

    def _copy_logs(self, present: list[tuple[Pod, Object]]) -> None:
        for pod, found in sorted(present, key=lambda pair: logs.urgency(*pair)):
            if status.is_going(found) or logs.is_older(pod, COPY_LOGS_EVERY):
                self.copier.copy(pod, found)

    def _is_ours(self, found: Object, pod: Pod) -> bool:
        if pod.uid:
            return found["metadata"]["uid"] == pod.uid
        stamp = found["metadata"].get("labels", {}).get(names.INSTALLATION)
        return stamp == self.cluster.stamp and names.id_in(found, names.REPLICA) == pod.pk


def _save_uid(pod: Pod, found: Object) -> None:
    if not pod.uid:
        Pod.objects.filter(pk=pod.pk).update(uid=found["metadata"]["uid"])
