"""One call from the agent of a cluster that has its own scheduler: record its look, then say what to do.

Any call may be repeated.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, NamedTuple

from hardware.characters import plain_line
from hardware.models import Pool
from scheduling.backends import registry, stored_logs
from scheduling.backends.delegation import Cluster, ClusterDesired, DelegatingBackend
from scheduling.core import events, ledger
from scheduling.core.locks import try_lock
from scheduling.errors import Conflict
from scheduling.models import EventKind
from scheduling.services.sync import confirmations, desired, external, handovers, inventory, logins, observed


@dataclass(frozen=True, slots=True)
class Report:
    look: Mapping[str, Any] | None = None  # the output of the scheduler's commands, which its backend reads
    error: str = ""  # why the latest look failed
    logs: Mapping[str, stored_logs.Piece] = field(default_factory=dict)
    proofs: Sequence[logins.Proof] = ()


class Reply(NamedTuple):
    version: int  # once this changes, there may be something to do
    orders: Mapping[str, Any] | None = None  # in answer to a look


def exchange(cluster: Cluster, report: Report) -> Reply:
    backend = registry.backend_of(cluster)
    logins.record_proofs(cluster, report.proofs)
    if report.look is None:
        if report.error:
            _record_health(backend, cluster, report.error)
        return Reply(events.latest())
    with try_lock(f"look at {backend.name} {cluster.pk}") as is_held:
        if not is_held:
            raise Conflict("The previous look is still being recorded.")
        return _record_look(backend, cluster, report.look, report.logs)


def notice_outages() -> None:
    """Tell admins of an agent that has fallen silent, and people of bookings that it has not passed on."""
    for backend in registry.DELEGATING:
        for outage in backend.outages():
            _record_health(backend, outage.cluster, outage.error)
            confirmations.record_unheard(outage.pools, outage.since)


def _record_look(
    backend: DelegatingBackend,
    cluster: Cluster,
    look: Mapping[str, Any],
    logs: Mapping[str, stored_logs.Piece],
) -> Reply:
    try:
        survey = backend.survey(cluster, look)
    except ValueError as error:
        _record_health(backend, cluster, problem := f"{backend.label}'s output cannot be read. {error}")
        raise Conflict(problem) from None
    for queue in survey.queues_without_pools():
        with ledger.locked():
            pool = _pool_for(backend, cluster, queue)
            events.record(EventKind.POOL_CHANGED, pool, survey.bind(queue, pool))
    pools = survey.pools()
    notes, _ = inventory.record(survey.inventory(desired.nodes(pools)))

    version, nodes = events.latest(), desired.nodes(pools)
    seen = survey.observe(ClusterDesired(nodes, confirmations.desired(pools), handovers.desired(pools)))
    handovers.record(seen.jobs, logs)
    external.record(cluster.member_nodes, seen.external, ended=seen.ended)
    confirmations.record(pools, seen.reservations, version)

    version = events.latest()
    wanted = ClusterDesired(nodes, confirmations.desired(pools), handovers.desired(pools))
    survey.save(wanted, observed.first_notes([*seen.notes, *notes]))
    _record_health(backend, cluster, "")
    submissions = handovers.submissions(survey.to_submit(wanted), cluster.member_nodes)
    return Reply(version, survey.orders(wanted, submissions))


def _record_health(backend: DelegatingBackend, cluster: Cluster, error: str) -> None:
    if error != cluster.error:
        with ledger.locked():
            observed.record_events(backend.set_error(cluster, error))


def _pool_for(backend: DelegatingBackend, cluster: Cluster, queue: str) -> Pool:
    """A pool of the queue's name at this site that runs nothing yet, as an import leaves it, or a new one."""
    name = plain_line(queue)[:45]
    longer = f"{cluster.name[:45]}-{name}"
    for each in chain([name, longer], (f"{longer}-{number}" for number in count(2))):
        pool = Pool.find(each) or Pool(name=each, site=cluster.site)
        runs_nothing = pool.backend == backend.name or not registry.capabilities(pool).runs_tasks
        if pool.site == cluster.site and runs_nothing and not backend.setups([pool])[pool.pk].cluster:
            break
    pool.backend, pool.shared_folders, pool.gpu_sharing = backend.name, True, False
    pool.save()
    return pool
