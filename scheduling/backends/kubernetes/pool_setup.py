"""How a pool is connected to its cluster, and what it allows. It is all read from the database."""

from hardware.models import Pool
from hardware.taints import Toleration
from scheduling.backends.base import PoolSetup, Problems, Spec
from scheduling.backends.kubernetes import tolerations
from scheduling.engine.messages import Message
from scheduling.models import ClusterPool, Task


def link_of(pool: Pool) -> ClusterPool | None:
    return ClusterPool.objects.filter(pool=pool).select_related("pool", "cluster").first()


def problems(pool: Pool, spec: Spec) -> Problems:
    project = spec.project if isinstance(spec, Task) else None
    if not (project or spec.tolerations) or not (link := link_of(pool)):
        return
    if project and not (project.pk and link.cluster.namespaces.filter(project=project).exists()):
        yield "project", Message("no_namespace", project=project, cluster=link.cluster, pool=pool)
    if closed := [text for text in spec.tolerations if not tolerations.is_open(Toleration.parse(text), link)]:
        allowed = link.open_taints or Message("none")
        yield "tolerations", Message("tolerations_closed", closed=closed, pool=pool, allowed=allowed)


def setup(pool: Pool, link: ClusterPool | None) -> PoolSetup:
    if link is None:
        return PoolSetup(halted=Message("pool_unconnected", pool=pool))
    cluster, halted = link.cluster, ""
    if cluster.error:
        halted = Message("cluster_unreachable", cluster=cluster)
    elif cluster.observe_only:
        halted = Message("cluster_observed", cluster=cluster)
    return PoolSetup(cluster, halted, not cluster.observe_only, link.node_selector)
