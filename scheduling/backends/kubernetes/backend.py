"""One cluster at a time: its pods on every pass, and the whole cluster every ten seconds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.utils import timezone

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends import replicas, stored_logs
from scheduling.backends.base import Backend, PoolSetup, Problems, Spec, Unreachable
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.kubernetes import (
    external,
    garbage,
    instructions,
    inventory,
    label_sync,
    logs,
    manifests,
    mounts,
    names,
    pool_setup,
    results,
    template,
)
from scheduling.backends.kubernetes.client import Client, Refused, connect
from scheduling.backends.kubernetes.pods import PodRunner
from scheduling.backends.results import Location
from scheduling.backends.routes import Ports, Route
from scheduling.backends.state import BackendEvent, Desired, DesiredNode, LogChunk, Observed, Target
from scheduling.engine.messages import Message
from scheduling.models import Cluster, ClusterPool, EventKind, Pod, Replica, ReplicaState, Reservation, Task
from scheduling.models.cluster import MAX_SYNC_WAIT, SYNC_EVERY

MAX_LOG_AGE = timedelta(seconds=2)  # for someone who is reading it


class KubernetesBackend(Backend):
    name = "kubernetes"
    label = "Kubernetes"
    summary = Phrase("tasks run as pods")
    capabilities = Capabilities(
        runs_tasks=True,
        runs_sessions=True,
        runs_containers=True,
        limits_resources=True,
        shares_gpus=True,
        allows_direct_use=True,
        discovers_nodes=True,
        ignored_variables=manifests.DEVICE_VARIABLES,
    )

    # For the set-up service, which checks what an admin writes.
    namespace_pattern = names.DNS_LABEL
    parse_pod_template = staticmethod(template.parse)
    parse_volume = staticmethod(mounts.parse_volume)
    parse_secret = staticmethod(mounts.parse_secret)

    def validate(self, pool: Pool, spec: Spec) -> Problems:
        return pool_setup.problems(pool, spec)

    def setups(self, pools: Sequence[Pool]) -> dict[str, PoolSetup]:
        links = ClusterPool.objects.select_related("cluster").in_bulk([pool.pk for pool in pools])
        return {pool.pk: pool_setup.setup(pool, links.get(pool.pk)) for pool in pools}

    def instructions(self, subject: Pool | Reservation | Task) -> dict[str, Any]:
        if isinstance(subject, Pool):
            return instructions.for_pool(subject)
        if isinstance(subject, Task):
            return instructions.for_task(subject)
        return instructions.for_reservation(subject)

    def results(self, task: Task, replicas: Sequence[Replica]) -> list[Location]:
        """All replicas mount the same volumes, so one that still runs will do."""
        running = (each for each in replicas if each.state == ReplicaState.RUNNING)
        return list(results.locations(task, next(running, replicas[0])))

    def route(self, replica: Replica, ports: Ports | None) -> Route:
        return instructions.route(replica.pod, ports)

    def targets(self, pools: Sequence[Pool]) -> list[Target]:
        """Every cluster, even one without pools. Pools that are in no cluster share the id ""."""
        links = dict(ClusterPool.objects.values_list("pool", "cluster")) if pools else {}
        now = timezone.now()
        due = {pk: at is None or at <= now for pk, at in Cluster.objects.values_list("pk", "next_sync_at")}
        return [
            Target(
                str(pk or ""), [pool.pk for pool in pools if links.get(pool.pk) == pk], inventory_due=is_due
            )
            for pk, is_due in [*due.items(), (None, False)]
        ]

    def reconcile(self, desired: Desired) -> Observed:
        if not desired.target.id:
            raise Unreachable(Phrase("It is not connected to a cluster."))
        cluster = Cluster.objects.get(pk=desired.target.id)
        if desired.nodes is None:
            if cluster.error:  # wait for the next listing, which backs off
                raise Unreachable(cluster.error)
            return Observed(replicas.reconcile(PodRunner(cluster, connect(cluster)), desired.attempts))
        Cluster.objects.filter(pk=cluster.pk).update(next_sync_at=timezone.now() + SYNC_EVERY)
        statuses = {}
        try:
            client = connect(cluster)
            statuses = replicas.reconcile(PodRunner(cluster, client), desired.attempts)
            observed = _survey(cluster, client, desired.nodes)
        except (Unreachable, Refused) as error:
            observed = Observed(error=str(error))
        events = [*observed.events, *_record_health(cluster, observed.error)]
        return replace(observed, replicas=statuses, events=events)

    def logs(self, handle: str, offset: int, limit: int) -> LogChunk:
        pod = Pod.objects.filter(replica__handle=handle, replica__state=ReplicaState.RUNNING).first()
        wants_more = pod and offset + limit > pod.log_bytes and logs.is_older(pod, MAX_LOG_AGE)
        if pod and wants_more and pod.cluster and not pod.cluster.error:
            with suppress(Unreachable):
                logs.copy(connect(pod.cluster), pod)
        return stored_logs.read(handle, offset, limit)

    def save_notes(self, target: Target, notes: Sequence[str]) -> None:
        Cluster.objects.filter(pk=target.id).update(notes=notes)


def _survey(cluster: Cluster, client: Client, nodes: Sequence[DesiredNode]) -> Observed:
    """Each survey works from what is there, so a missed one loses nothing."""
    listed = {node["metadata"]["name"]: node for node in client.nodes()}
    inventory.link(cluster, nodes, listed)
    daemons = inventory.Daemons()
    workloads = external.read(cluster, daemons.filter_out(client.pods(fields=external.UNFINISHED)))
    found = inventory.take(cluster, nodes, listed, daemons)
    notes, error = list(found.notes), ""
    events: list[BackendEvent] = []
    try:
        for outcome in label_sync.sync(cluster, client, nodes, listed):
            if isinstance(outcome, BackendEvent):
                events.append(outcome)
            else:
                notes.append(outcome)
        if label_sync.is_enforced(cluster):
            notes += garbage.collect(cluster, client)
    except Unreachable as failure:  # what was written before the cluster fell silent is still reported
        error = str(failure)
    return Observed(inventory=replace(found, notes=notes), external=workloads, events=events, error=error)


def _record_health(cluster: Cluster, error: str) -> list[BackendEvent]:
    """After a failure, wait half as long as the outage has lasted, so that a long one is asked seldom."""
    row, now = Cluster.objects.filter(pk=cluster.pk), timezone.now()
    if error:
        since = cluster.unreachable_since or now
        wait = min((now - since) / 2, MAX_SYNC_WAIT)
        row.update(error=error, unreachable_since=since, next_sync_at=now + wait)
        message = Message("cluster_lost", cluster=cluster)
        return [] if cluster.error else [BackendEvent(EventKind.CLUSTER_UNREACHABLE, message)]
    row.update(error="", unreachable_since=None, synced_at=now)
    message = Message("cluster_back", cluster=cluster)
    return [BackendEvent(EventKind.CLUSTER_BACK, message)] if cluster.error else []
