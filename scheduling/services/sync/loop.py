"""The one loop for every backend: read what is desired, reconcile, and record what was observed.

The tick asks for a job for each target that has work, so a silent target holds up no other.
"""

from collections import defaultdict
from dataclasses import replace

from django.db import DatabaseError

from hardware.models import Pool
from hardware.phrases import marked
from scheduling.backends import registry
from scheduling.backends.base import Unreachable
from scheduling.backends.state import Desired, Observed, Target
from scheduling.core import jobs
from scheduling.models import Replica
from scheduling.models.attempt import PRESENT
from scheduling.services.sync import desired, health, observed, timeouts


def request_syncs() -> None:
    """A step of the tick. It makes a few queries however many replicas are live."""
    for backend, target in due_targets():
        queue = jobs.host_queue(target.host) if target.host else None
        jobs.send("backends.reconcile", backend, target.id, queue=queue)


def due_targets(only: str | None = None) -> list[tuple[str, Target]]:
    """The targets with live replicas or a due inventory, each with its backend's name."""
    live = Replica.objects.filter(state__in=PRESENT).order_by().distinct()
    busy = defaultdict(set)
    for given, own, pool in live.values_list(
        "attempt__backend", "allocation__pool__backend", "allocation__pool"
    ):
        busy[given or own].add(pool)  # an attempt stays with its backend, even if its pool has changed
    pools = list(Pool.objects.all())
    return [
        (name, target)
        for name in ([only] if only else registry.BACKENDS)
        for target in registry.BACKENDS[name].targets(
            [pool for pool in pools if pool.backend == name or pool.pk in busy[name]]
        )
        if target.inventory_due or not busy[name].isdisjoint(target.pools)
    ]


def sync(backend: str, target_id: str) -> None:
    """A second pass acts on what the first one found: a freed GPU, a failed replica or a new node."""
    for _, target in due_targets(backend):
        if target.id == target_id:
            changes = _run_pass(backend, target, with_nodes=target.inventory_due)
            if changes.replicas or changes.new_nodes:
                _run_pass(backend, target, with_nodes=changes.new_nodes)


def _run_pass(backend: str, target: Target, *, with_nodes: bool) -> observed.Changes:
    live = desired.live_replicas(backend, target.pools)
    attempts, blocked = desired.attempts(live, backend)
    seen = _reconcile(backend, Desired(target, attempts, desired.nodes(target.pools) if with_nodes else None))
    changes = observed.record(backend, target, replace(seen, replicas={**blocked, **seen.replicas}))
    # An agent's replica that we have not heard of may have run. The exchange withdraws late launches.
    has_agents = registry.BACKENDS[backend].capabilities.has_agents
    for pool in target.pools:
        healthy_since = health.record(pool, seen.error)
        if attempts and not seen.error and not has_agents:
            timeouts.roll_back_slow_starts(live.filter(allocation__pool=pool), seen.replicas, healthy_since)
    return changes


def _reconcile(backend: str, wanted: Desired) -> Observed:
    try:
        return registry.BACKENDS[backend].reconcile(wanted)
    except Unreachable as error:
        return Observed(error=str(error) or marked("It did not answer."))
    except DatabaseError:
        raise
    except Exception as error:
        for pool in wanted.target.pools:
            health.record(pool, f"Its backend failed with {type(error).__name__}; the worker's log has more.")
        raise
