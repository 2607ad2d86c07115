"""Every backend. To add one, add it to BACKENDS, and to the import contracts in pyproject.toml."""

import socket
from collections.abc import Iterable, Sequence

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends.agent import AgentBackend
from scheduling.backends.base import Backend, HaltedNode, PoolSetup, Spec
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.delegation import Cluster, DelegatingBackend
from scheduling.backends.kubernetes.backend import KubernetesBackend
from scheduling.backends.local.backend import LocalBackend
from scheduling.backends.manual import ManualBackend
from scheduling.backends.slurm.backend import SlurmBackend
from scheduling.errors import Invalid

MANUAL, LOCAL, KUBERNETES = ManualBackend(), LocalBackend(), KubernetesBackend()
BACKENDS: dict[str, Backend] = {
    each.name: each for each in (MANUAL, LOCAL, AgentBackend(), KUBERNETES, SlurmBackend())
}
DELEGATING = [each for each in BACKENDS.values() if isinstance(each, DelegatingBackend)]
CHOICES = [(name, each.label) for name, each in BACKENDS.items()]

Setups = dict[Pool, PoolSetup]


def capabilities(pool: Pool) -> Capabilities:
    return BACKENDS[pool.backend].capabilities


def backend_of(cluster: Cluster) -> DelegatingBackend:
    return next(each for each in DELEGATING if isinstance(cluster, each.cluster_model))


def backends_with(**wanted: bool) -> list[str]:
    """Their names, for queries: `Pool.objects.filter(backend__in=backends_with(runs_tasks=True))`."""
    return [
        each.name
        for each in BACKENDS.values()
        if all(getattr(each.capabilities, capability) == value for capability, value in wanted.items())
    ]


def prepare(pool: Pool) -> None:
    """Before a pool is saved: check that its backend exists, and give it this host if it needs one."""
    if pool.backend not in BACKENDS:
        raise Invalid.at(
            "backend",
            Phrase("There is no backend {name!r}. Choose {names}.", name=pool.backend, names=list(BACKENDS)),
        )
    if capabilities(pool).runs_on_one_host and not pool.host:
        pool.host = socket.gethostname()


def require_valid(pools: Iterable[Pool], spec: Spec) -> None:
    for pool in pools:
        for field, message in BACKENDS[pool.backend].validate(pool, spec):
            raise Invalid.at(field, message)


def setup_of(pool: Pool) -> PoolSetup:
    return BACKENDS[pool.backend].setups([pool])[pool.pk]


def setups() -> Setups:
    """Of every pool."""
    pools = list(Pool.objects.all())
    found: dict[str, PoolSetup] = {}
    for name in {pool.backend for pool in pools}:
        found |= BACKENDS[name].setups([pool for pool in pools if pool.backend == name])
    return {pool: found[pool.pk] for pool in pools}


def halted_pools(known: Setups) -> dict[str, str]:
    """The pools in which nothing can be launched now, by id, each with the reason."""
    return {pool.pk: setup.halted for pool, setup in known.items() if setup.halted}


def halted_nodes(known: Setups) -> dict[str, Sequence[HaltedNode]]:
    """By pool id, the single nodes on which nothing can be launched now."""
    return {pool.pk: setup.halted_nodes for pool, setup in known.items() if setup.halted_nodes}


def clusters(known: Setups) -> dict[str, str]:
    """By pool id. One task's replicas may span the pools that have the same value."""
    return {
        pool.pk: f"{pool.backend} {pool.pk if capabilities(pool).has_agents else setup.cluster or pool.host}"
        for pool, setup in known.items()
    }
