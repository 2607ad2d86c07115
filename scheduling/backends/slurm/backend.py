"""A cluster's agent calls us, so nothing here calls out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends.base import PoolSetup, Problems, Spec, Unreachable
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.delegation import DelegatingBackend, Outage
from scheduling.backends.results import Location, by_rsync, destination
from scheduling.backends.routes import Ports, Route, by_ssh
from scheduling.backends.slurm import names, sbatch
from scheduling.backends.slurm.survey import Survey
from scheduling.backends.state import BackendEvent, Desired, Observed, Target
from scheduling.engine.fleet import Kind
from scheduling.engine.messages import Message
from scheduling.models import Confirmation, EventKind, Handover, Replica, Reservation, Task
from scheduling.models.slurm import SlurmCluster, SlurmPartition
from scheduling.models.task import TaskKind


class SlurmBackend(DelegatingBackend):
    """A target is a cluster. A handle is the key of the replica's handover, and its rank."""

    name = "slurm"
    label = "Slurm"
    summary = Phrase("Slurm runs the jobs and keeps the reservations")
    capabilities = Capabilities(
        runs_tasks=True,
        runs_sessions=True,
        runs_as_user=True,
        limits_resources=True,
        allows_direct_use=True,
        discovers_nodes=True,
        has_own_scheduler=True,
    )
    cluster_model = SlurmCluster

    def validate(self, pool: Pool, spec: Spec) -> Problems:
        partition = _partition(pool)
        if not partition:
            yield "pools" if isinstance(spec, Task) else "pool", Message("pool_without_cluster", pool=pool)
        elif isinstance(spec, Task):
            yield from _task_problems(spec, partition)

    def setups(self, pools: Sequence[Pool]) -> dict[str, PoolSetup]:
        partitions = SlurmPartition.objects.select_related("cluster").in_bulk([pool.pk for pool in pools])
        return {pool.pk: _setup(pool, partitions.get(pool.pk)) for pool in pools}

    def instructions(self, subject: Pool | Reservation | Task) -> dict[str, Any]:
        if isinstance(subject, Pool):
            partition = _partition(subject)
            return {"partition": partition, "halted": _setup(subject, partition).halted}
        if isinstance(subject, Task):
            handover = Handover.objects.filter(task=subject).exclude(job_id="").first()
            return {"job_id": handover.job_id} if handover and not subject.ended_at else {}
        if not subject.is_holding or not (partition := _partition(subject.pool)):
            return {}
        name = names.of(partition.cluster, Kind.RESERVATION, subject.pk)
        return {
            "confirmation": Confirmation.objects.filter(reservation=subject).first(),
            "line": f"sbatch --reservation={name} --partition={partition} job.sbatch",
        }

    def results(self, task: Task, replicas: Sequence[Replica]) -> list[Location]:
        """The nodes share their folders with the agent's, and seldom let anyone log in."""
        if not (partition := _partition(replicas[0].allocation.pool)):
            return []
        host = partition.cluster.host
        return [by_rsync(host, replicas[0].account, host, task.directory or "~", destination(task))]

    def route(self, replica: Replica, ports: Ports | None) -> Route:
        handover = Handover.objects.filter(attempt=replica.attempt_id).first()
        if not handover or not (partition := _partition(handover.pool)):
            raise Unreachable(Phrase("Its job has ended."))
        task, host = replica.attempt.task, partition.cluster.host
        where = [f"--jobid={handover.job_id}", f"--nodelist={replica.allocation.node.source_id}"]
        where += [f"--chdir={task.directory}"] if task.directory.startswith("/") else []
        prompt = ["srun", *where, "--nodes=1", "--ntasks=1", "--overlap", "--pty", "bash", "-l"]
        return by_ssh(host, host, replica.account, prompt, None)

    def targets(self, pools: Sequence[Pool]) -> list[Target]:
        clusters: dict[int, list[str]] = {}
        for pool, cluster in SlurmPartition.objects.filter(pool__in=pools).values_list("pool", "cluster"):
            clusters.setdefault(cluster, []).append(pool)
        return [Target(str(cluster), its_pools) for cluster, its_pools in clusters.items()]

    def reconcile(self, desired: Desired) -> Observed:
        """Slurm keeps its jobs whatever becomes of the agent, so an outage is only shown."""
        return Observed(error=_outage(SlurmCluster.objects.get(pk=desired.target.id)))

    def survey(self, cluster: SlurmCluster, look: Mapping[str, Any]) -> Survey:
        return Survey(cluster, look)

    def set_error(self, cluster: SlurmCluster, error: str) -> list[BackendEvent]:
        was_failing, cluster.error = bool(cluster.error), str(error)
        SlurmCluster.objects.filter(pk=cluster.pk).update(error=cluster.error)
        if not error:
            return [BackendEvent(EventKind.CLUSTER_BACK, Message("slurm_back", cluster=cluster))]
        message = Message("slurm_unreachable", cluster=cluster)
        return [] if was_failing else [BackendEvent(EventKind.CLUSTER_UNREACHABLE, message, note=error)]

    def outages(self) -> Iterator[Outage]:
        for cluster in SlurmCluster.objects.all():
            if cluster.seen_at and (error := _outage(cluster)):
                pools = list(cluster.partitions.values_list("pool", flat=True))
                yield Outage(cluster, pools, error, cluster.seen_at)


def _outage(cluster: SlurmCluster) -> str:
    return cluster.error or (Message("cluster_agent_silent") if cluster.is_silent else "")


def _partition(pool: Pool) -> SlurmPartition | None:
    return SlurmPartition.objects.select_related("cluster").filter(pool=pool).first()


def _setup(pool: Pool, partition: SlurmPartition | None) -> PoolSetup:
    if partition is None:
        return PoolSetup(halted=Message("pool_without_cluster", pool=pool))
    cluster, halted = partition.cluster, ""
    if cluster.health != "reachable":
        halted = Message("cluster_not_answering", cluster=cluster)
    elif cluster.observe_only:
        halted = Message("cluster_takes_no_jobs", cluster=cluster)
    return PoolSetup(cluster, halted, max_limit_s=partition.max_time_s)


def _task_problems(task: Task, partition: SlurmPartition) -> Problems:
    if task.kind == TaskKind.NOTEBOOK:
        yield (
            "pools",
            Phrase(
                "{pool} has no notebooks. Open a shell there, and start Jupyter in it.", pool=partition.pool
            ),
        )
    try:
        own = sbatch.parse(task.sbatch_options)
    except ValueError as error:
        yield "sbatch_options", str(error)
        return
    max_s = None if task.resumable or "partition" in own else partition.max_time_s
    if max_s and task.limit_s > max_s:
        yield (
            "limit_s",
            Phrase(
                "Jobs in the partition {partition} run for at most {hours:.4g} h.",
                partition=partition,
                hours=max_s / 3600,
            ),
        )
