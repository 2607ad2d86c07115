"""One call from a Slurm cluster's agent, which may be repeated: record its look, then say what to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain, count
from typing import Any, NamedTuple

from django.db.models import F, Q
from django.utils import timezone

from hardware.characters import plain_line
from hardware.models import Pool
from hardware.phrases import marked
from scheduling.backends.delegation import ClusterDesired, ReservationStatus
from scheduling.backends.registry import SLURM, capabilities
from scheduling.core import events, hardware_lock, ledger
from scheduling.core.locks import try_lock
from scheduling.engine.messages import Message
from scheduling.errors import Conflict
from scheduling.models import Event, EventKind, SlurmCluster, SlurmPartition
from scheduling.services.sync import confirmations, desired, external, handovers, inventory, logins
from scheduling.services.sync.exchange import LogPiece
from scheduling.services.sync.observed import MAX_NOTES

MAX_CLOCK_ERROR = timedelta(minutes=2)  # which includes the time that a look takes
MAX_CHANGES_SHOWN = 200
CHANGES_TO_TERMS = (
    *(EventKind.RESERVATION_CHANGED, EventKind.AMENDMENT_APPROVED),
    *(EventKind.RESERVATION_MOVED, EventKind.RESERVATION_APPROVED),
)


@dataclass(frozen=True, slots=True)
class Report:
    look: Mapping[str, Any] | None = None
    error: str = ""  # why its latest look failed
    logs: Mapping[str, LogPiece] = field(default_factory=dict)
    proofs: Sequence[logins.Proof] = ()


class Reply(NamedTuple):
    version: int  # once this changes, there may be something to do
    orders: Mapping[str, Any] | None = None  # in answer to a look


def exchange(cluster: SlurmCluster, report: Report) -> Reply:
    logins.record_proofs(cluster, report.proofs)
    if report.look is None:
        if report.error:
            _record_health(cluster, report.error)
        return Reply(events.latest())
    with try_lock(f"look at slurm {cluster.pk}") as is_alone:
        if not is_alone:
            raise Conflict("The previous look is still being recorded.")
        return _take_look(cluster, report.look, report.logs)


def _take_look(cluster: SlurmCluster, look: Mapping[str, Any], logs: Mapping[str, LogPiece]) -> Reply:
    try:
        survey = SLURM.survey(cluster, look)
    except ValueError as error:
        _record_health(cluster, problem := f"Slurm's output cannot be read. {error}")
        raise Conflict(problem) from None
    by_partition = _follow_partitions(cluster, survey.partitions())
    pools = list(by_partition.values())
    notes, _ = inventory.record(survey.inventory(desired.nodes(pools), by_partition))

    version, nodes = events.latest(), desired.nodes(pools)
    seen = survey.observe(ClusterDesired(nodes, confirmations.desired(pools), handovers.desired(pools)))
    handovers.record(seen.jobs, logs)
    external.record(cluster.member_nodes, seen.external, ended=seen.ended)
    confirmations.record(pools, seen.reservations, version)

    version = events.latest()
    wanted = ClusterDesired(nodes, confirmations.desired(pools), handovers.desired(pools))
    notes += seen.notes
    if abs(timezone.now().timestamp() - look["at"]) > MAX_CLOCK_ERROR.total_seconds():
        notes.insert(
            0, marked("The cluster's clock and ours differ by minutes, and so its reservations will too.")
        )
    changes = [str(change) for change in survey.changes(wanted)[:MAX_CHANGES_SHOWN]]
    _update(cluster, seen_at=timezone.now(), notes=notes[:MAX_NOTES], changes=changes)
    _record_health(cluster, "")
    return Reply(
        version, survey.orders(wanted, handovers.submissions(survey.to_submit(wanted), cluster.member_nodes))
    )


def _update(cluster: SlurmCluster, **fields: object) -> None:
    vars(cluster).update(fields)
    SlurmCluster.objects.filter(pk=cluster.pk).update(**fields)


def _record_health(cluster: SlurmCluster, error: str) -> None:
    if error == cluster.error:
        return
    with ledger.locked():
        if not cluster.error:
            message = Message("slurm_unreachable", cluster=cluster)
            events.record(EventKind.CLUSTER_UNREACHABLE, None, message, note=error)
        elif not error:
            events.record(EventKind.CLUSTER_BACK, None, Message("slurm_back", cluster=cluster))
        _update(cluster, error=str(error))


def _follow_partitions(cluster: SlurmCluster, seen: Sequence[tuple[str, int | None]]) -> dict[str, str]:
    """Returns the ids of all its pools, by partition. A pool outlives its partition, for its history."""
    stored = {row.name: row for row in cluster.partitions.all()}
    for name, max_time_s in seen:
        if name not in stored:
            with hardware_lock.with_ledger():
                stored[name] = cluster.partitions.create(pool=_pool_for(cluster, name), name=name)
        if stored[name].max_time_s != max_time_s:
            SlurmPartition.objects.filter(pk=stored[name].pk).update(max_time_s=max_time_s)
    return {name: row.pool_id for name, row in stored.items()}


def _pool_for(cluster: SlurmCluster, partition: str) -> Pool:
    """One of its name at this site that runs nothing yet, as an import leaves it, or else a new one."""
    name = plain_line(partition)[:45]
    longer = f"{cluster.name[:45]}-{name}"
    for each in chain([name, longer], (f"{longer}-{number}" for number in count(2))):
        pool = Pool.find(each) or Pool(name=each, site=cluster.site)
        runs_nothing = pool.backend == SLURM.name or not capabilities(pool).runs_tasks
        if pool.site_id == cluster.site_id and runs_nothing and not hasattr(pool, "partition"):
            break
    pool.backend, pool.shared_folders, pool.gpu_sharing = SLURM.name, True, False
    pool.save()
    pool.nodes.exclude(source=SLURM.name).update(source_id=F("name"))
    events.record(
        EventKind.POOL_CHANGED, pool, Message("pool_is_partition", pool=pool, name=name, cluster=cluster)
    )
    return pool


def notice_outages() -> None:
    """Tell admins of an agent that has fallen silent, and people of bookings that Slurm has not heard of."""
    for cluster in SlurmCluster.objects.exclude(seen_at=None):
        if cluster.is_silent:
            _record_health(cluster, cluster.error or Message("cluster_agent_silent"))
        if cluster.error:
            version, pools = events.latest(), list(cluster.partitions.values_list("pool", flat=True))
            changed = Event.objects.filter(at__gt=cluster.seen_at, kind__in=CHANGES_TO_TERMS).values(
                "reservation"
            )
            unheard = confirmations.holding(pools).filter(Q(confirmation=None) | Q(pk__in=changed))
            status = ReservationStatus(Message("cluster_has_not_heard"))
            confirmations.record(pools, dict.fromkeys(unheard.values_list("pk", flat=True), status), version)
