"""What one look says of a cluster, and what its agent is then to do."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.db.models import F
from django.utils import timezone

from hardware.characters import plain_line
from hardware.importers.slurm.nodes import SOURCE
from hardware.models import Pool
from hardware.phrases import marked
from scheduling.backends.delegation import ClusterDesired, ClusterObserved, DesiredJob, Submission
from scheduling.backends.slurm import inventory, outside, reservations, sbatch, statuses
from scheduling.backends.slurm.look import WAITING, Look
from scheduling.backends.state import DesiredNode, Inventory
from scheduling.engine.messages import Message
from scheduling.models import SlurmCluster

MAX_ORDERS = 50  # of changes, and of submissions, after one look
MAX_WAITING = 100  # of one account's jobs in Slurm's queue, which a large sweep must not flood
MAX_CHANGES_SHOWN = 200
MAX_CLOCK_ERROR_S = 120  # which includes the time that a look takes
CLOCKS_DIFFER = marked("The cluster's clock and ours differ by minutes, and so its reservations will too.")


class Survey:
    """See `delegation.Survey`."""

    def __init__(self, cluster: SlurmCluster, look: Mapping[str, Any]) -> None:
        self.cluster, self.look = cluster, Look(cluster, look)
        self.partitions = {row.name: row for row in cluster.partitions.all()}

    def queues_without_pools(self) -> list[str]:
        return [name for name in inventory.home_partitions(self.look) if name not in self.partitions]

    def bind(self, queue: str, pool: Pool) -> str:
        self.partitions[queue] = self.cluster.partitions.create(pool=pool, name=queue)
        pool.nodes.exclude(source=SOURCE).update(source_id=F("name"))  # nodes are matched by `source_id`
        return Message("pool_is_partition", pool=pool, name=plain_line(queue)[:45], cluster=self.cluster)

    def pools(self) -> list[str]:
        return [row.pool_id for row in self.partitions.values()]

    def inventory(self, known: Sequence[DesiredNode]) -> Inventory:
        return inventory.take(self.look, known, {name: row.pool_id for name, row in self.partitions.items()})

    def observe(self, desired: ClusterDesired) -> ClusterObserved:
        ids, plan = _ids(desired), self._plan(desired)
        notes = [CLOCKS_DIFFER] if abs(timezone.now().timestamp() - self.look.now) > MAX_CLOCK_ERROR_S else []
        notes += plan.notes() + [f"The cluster has no account {name}." for name in self.look.unknown_accounts]
        return ClusterObserved(
            reservations=plan.statuses(),
            jobs=statuses.of(self.look, desired.jobs, ids),
            external=outside.running(self.look, ids),
            ended=outside.ended(self.look, ids),
            notes=notes,
        )

    def save(self, desired: ClusterDesired, notes: Sequence[str]) -> None:
        changes = [str(change) for change in self._plan(desired).changes()[:MAX_CHANGES_SHOWN]]
        row = SlurmCluster.objects.filter(pk=self.cluster.pk)
        row.update(seen_at=timezone.now(), notes=notes, changes=changes)
        for name, max_time_s in self.look.partitions.items():
            if name in self.partitions and self.partitions[name].max_time_s != max_time_s:
                self.cluster.partitions.filter(name=name).update(max_time_s=max_time_s)

    def to_submit(self, desired: ClusterDesired) -> list[DesiredJob]:
        """Accounts take turns."""
        waiting = Counter(job.user for job in self.look.jobs if job.key and job.state in WAITING)
        turns = []
        for job in desired.jobs:
            if not job.job_id and waiting[job.account] < MAX_WAITING:
                waiting[job.account] += 1
                turns.append((waiting[job.account], job.id, job))
        return [] if self.cluster.observe_only else [job for *_, job in sorted(turns)[:MAX_ORDERS]]

    def orders(self, desired: ClusterDesired, submissions: Mapping[int, Submission]) -> dict[str, Any]:
        changes = [] if self.cluster.observe_only else self._plan(desired).changes()[:MAX_ORDERS]
        ids = _ids(desired)
        followed = [
            job for job in desired.jobs if job.job_id or job.id in submissions or job.key in self.look.notes
        ]
        has_news = any(each.id not in self.look.refusals for each in changes) or any(
            map(self._is_urgent, followed)
        )
        return {
            "changes": [{"id": each.id, **each._asdict()} for each in changes],
            "accounts": sorted({name for each in desired.reservations for name in each.accounts}),
            "jobs": {job.key: _followed(job) for job in followed},
            "submissions": {
                job.key: self._submission(job, submissions[job.id], ids)
                for job in followed
                if job.id in submissions
            },
            "look_again": has_news,
        }

    def _is_urgent(self, job: DesiredJob) -> bool:
        """Whether it is being submitted for the first time or stopped, or its log is behind."""
        note = self.look.notes.get(job.key)
        sizes = zip(job.log_offsets, note["log_bytes"] if note else (), strict=False)
        is_behind = any(offset is not None and offset < size for offset, size in sizes)
        return bool(not (job.job_id or note) or job.kill_at or is_behind)

    def _submission(self, job: DesiredJob, submission: Submission, ids: Mapping[str, int]) -> dict[str, Any]:
        launch = submission.launch
        partition = next(name for name, row in self.partitions.items() if row.pool_id == launch.pool)
        shared = {
            name: value for name, value in launch.environment.items() if name not in sbatch.OF_ONE_REPLICA
        }
        if "TIDE_INDEX" in shared:  # a sweep stands in for a job array
            shared["SLURM_ARRAY_TASK_ID"] = shared["TIDE_INDEX"]
        return {
            "options": sbatch.options(self.look, submission, job.sbatch_options, partition, ids),
            "uses_srun": sbatch.uses_srun(job.replicas, job.sbatch_options),
            "launch": replace(launch, environment=shared),
        }

    def _plan(self, desired: ClusterDesired) -> reservations.Plan:
        return reservations.Plan(
            self.look, desired.reservations, {each.id: each.source_id for each in desired.nodes}
        )


def _ids(desired: ClusterDesired) -> dict[str, int]:
    return {each.source_id: each.id for each in desired.nodes}


def _followed(job: DesiredJob) -> dict[str, Any]:
    stop = "" if not job.kill_at else "cancel" if job.kill_at <= timezone.now() else "signal"
    return {
        "account": job.account,
        "job_id": job.job_id,
        "log_offsets": job.log_offsets,
        "stop": stop,
        "uses_srun": sbatch.uses_srun(job.replicas, job.sbatch_options),
    }
