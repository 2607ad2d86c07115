"""What one look says of a cluster, and what its agent is then to do."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.utils import timezone

from scheduling.backends.delegation import ClusterDesired, ClusterObserved, DesiredJob, Submission
from scheduling.backends.slurm import inventory, outside, reservations, sbatch, statuses
from scheduling.backends.slurm.look import WAITING, Look, Partition
from scheduling.backends.state import DesiredNode, Inventory
from scheduling.models import SlurmCluster

MAX_ORDERS = 50  # of changes, and of submissions, after one look
MAX_WAITING = 100  # of one account's jobs in Slurm's queue, which a large sweep must not flood


class Survey:
    """Raises ValueError for a look that cannot be read."""

    def __init__(self, cluster: SlurmCluster, said: Mapping[str, Any]) -> None:
        self.cluster, self.look = cluster, Look(cluster, said)

    def partitions(self) -> list[Partition]:
        return inventory.partitions(self.look)

    def inventory(self, known: Sequence[DesiredNode], pools: Mapping[str, str]) -> Inventory:
        return inventory.take(self.look, known, pools)

    def observe(self, desired: ClusterDesired) -> ClusterObserved:
        ids, plan = _ids(desired), self._plan(desired)
        return ClusterObserved(
            reservations=plan.statuses(),
            jobs=statuses.of(self.look, desired.jobs, ids),
            external=outside.running(self.look, ids),
            ended=outside.ended(self.look, ids),
            notes=plan.notes()
            + [f"The cluster has no account {name}." for name in self.look.unknown_accounts],
        )

    def to_submit(self, desired: ClusterDesired) -> list[DesiredJob]:
        """Accounts take turns."""
        waiting = Counter(job.user for job in self.look.jobs if job.key and job.state in WAITING)
        turns = []
        for job in desired.jobs:
            if not job.job_id and waiting[job.account] < MAX_WAITING:
                waiting[job.account] += 1
                turns.append((waiting[job.account], job.id, job))
        return [] if self.cluster.observe_only else [job for *_, job in sorted(turns)[:MAX_ORDERS]]

    def changes(self, desired: ClusterDesired) -> list[reservations.Change]:
        return self._plan(desired).changes()

    def orders(self, desired: ClusterDesired, submissions: Mapping[int, Submission]) -> dict[str, Any]:
        """The agent's JSON, except that each launch is still a `Launch`. `submissions` are by handover."""
        changes = [] if self.cluster.observe_only else self.changes(desired)[:MAX_ORDERS]
        partitions, ids = dict(self.cluster.partitions.values_list("pool", "name")), _ids(desired)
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
                job.key: self._submission(job, submissions[job.id], partitions, ids)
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

    def _submission(
        self, job: DesiredJob, submission: Submission, partitions: Mapping[str, str], ids: Mapping[str, int]
    ) -> dict[str, Any]:
        launch = submission.launch
        shared = {
            name: value for name, value in launch.environment.items() if name not in sbatch.OF_ONE_REPLICA
        }
        if "TIDE_INDEX" in shared:  # a sweep stands in for a job array
            shared["SLURM_ARRAY_TASK_ID"] = shared["TIDE_INDEX"]
        return {
            "options": sbatch.options(
                self.look, submission, job.sbatch_options, partitions[launch.pool], ids
            ),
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
