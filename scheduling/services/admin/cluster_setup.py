"""An admin's changes to clusters, their pools and their projects' namespaces. None calls a cluster."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from hardware.models import Pool, Site
from hardware.phrases import Phrase
from hardware.taints import Toleration, check_label
from scheduling.backends.registry import KUBERNETES, MANUAL
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.validation import line, parsing, validate
from scheduling.engine.messages import Message, sentences
from scheduling.errors import Conflict, Invalid
from scheduling.models import (
    Cluster,
    ClusterPool,
    EventKind,
    ExternalWorkload,
    NodeHealth,
    Project,
    ProjectNamespace,
    Replica,
    User,
)
from scheduling.models.attempt import PRESENT
from scheduling.services.admin import pools
from scheduling.services.nodes import evictions

T = TypeVar("T")
MAX_ENTRIES = 50
MAX_GRACE_S = 24 * 3600


def save_cluster(
    by: User | None, cluster: Cluster, *, confirm_evictions: bool = False, **fields: Any
) -> Cluster:
    """Change the given fields. `site` is a name, and a new one is created. A new cluster is only observed."""
    require_admin(by, Phrase("set up a cluster"))
    with ledger.locked(), evictions.confirming(confirm_evictions):
        if "site" in fields:
            fields["site"] = _site(by, line("site", fields["site"]))
        if is_new := cluster.pk is None:
            fields["observe_only"] = True
        else:
            cluster.refresh_from_db()
            _check_change(cluster, fields)
            if _may_be_another_cluster(cluster, fields):
                fields.setdefault("observe_only", True)
        was_observing = cluster.observe_only
        for name, value in fields.items():
            setattr(cluster, name, line(name, value) if name == "name" else value)
        validate(cluster, exclude=["key", "synced_at", "next_sync_at", "unreachable_since", "notes"])
        if bool(cluster.context) == cluster.in_cluster:
            raise Invalid.at(
                "context", Phrase("Give exactly one: a kubeconfig context, or in-cluster credentials.")
            )
        if cluster.node_grace_s > MAX_GRACE_S:
            raise Invalid.at(
                "node_grace_s", Phrase("The grace is at most {most:,} seconds.", most=MAX_GRACE_S)
            )
        duplicates = Cluster.objects.filter(context=cluster.context, in_cluster=cluster.in_cluster)
        if duplicate := duplicates.exclude(pk=cluster.pk).first():
            raise Invalid.at(
                "context", Phrase("{cluster} already uses these credentials.", cluster=duplicate)
            )
        cluster.next_sync_at = None
        cluster.save()
        message: str = Message("cluster_connected" if is_new else "cluster_changed", cluster=cluster)
        if cluster.observe_only != was_observing:
            message = sentences(message, Message("now_observed" if cluster.observe_only else "now_enforced"))
        events.record(EventKind.SETTINGS_CHANGED, None, message, by=by)
    return cluster


def _site(by: User | None, name: str) -> Site:
    if not name:
        raise Invalid.at("site", Phrase("Name the site where the cluster stands."))
    return Site.named(name) or pools.save_site(by, None, {"name": name})


def _check_change(cluster: Cluster, fields: Mapping[str, Any]) -> None:
    changed = {name for name, value in fields.items() if value != getattr(cluster, name)}
    if "site" in changed and cluster.pools.exists():
        raise Conflict(
            Phrase(
                "{cluster} has pools at {site}, so it cannot move to another site.",
                cluster=cluster,
                site=cluster.site,
            )
        )
    if "observe_only" in changed and fields["observe_only"]:
        _require_no_tasks(
            Phrase("only observe {cluster}", cluster=cluster), allocation__pool__in_cluster__cluster=cluster
        )


def _may_be_another_cluster(cluster: Cluster, fields: Mapping[str, Any]) -> bool:
    """New credentials may lead to another cluster. While pods run, they are assumed to be a repair."""
    changed = any(
        fields[name] != getattr(cluster, name) for name in fields.keys() & {"context", "in_cluster"}
    )
    return changed and not cluster.pods.filter(replica__state__in=PRESENT).exists()


def delete_cluster(by: User, cluster: Cluster) -> None:
    require_admin(by, Phrase("remove a cluster"))
    with ledger.locked():
        if connected := list(cluster.pools.values_list("pool__name", flat=True)):
            raise Conflict(Phrase("Disconnect its pools first: {pools}.", pools=connected))
        events.record(EventKind.SETTINGS_CHANGED, None, Message("cluster_removed", cluster=cluster), by=by)
        cluster.delete()


def connect_pool(
    by: User | None,
    cluster: Cluster,
    pool_name: str,
    *,
    node_selector: Mapping[str, str] | None = None,
    open_taints: Sequence[str] = (),
    pod_template: str = "",
    confirm_evictions: bool = False,
) -> ClusterPool:
    """Make a pool part of a cluster, or replace its settings there. A new name creates the pool."""
    require_admin(by, Phrase("set up a cluster's pools"))
    node_selector = dict(node_selector or {})
    _parse_entries("node_selector", list(node_selector.items()), lambda label: check_label(*label))
    settings = {
        "node_selector": node_selector,
        "open_taints": [str(each) for each in _parse_entries("open_taints", open_taints, Toleration.parse)],
        "pod_template": pod_template,
    }
    _parse_entries("pod_template", [pod_template], KUBERNETES.parse_pod_template)
    with ledger.locked(), evictions.confirming(confirm_evictions):
        name = line("pool", pool_name)
        pool = Pool.find(name) or pools.save_pool(by, None, {"name": name, "site": cluster.site})
        if pool.site_id != cluster.site_id:
            raise Conflict(
                Phrase(
                    "{pool} is at {pool_site}, and {cluster} is at {site}.",
                    pool=pool,
                    pool_site=pool.site,
                    cluster=cluster,
                    site=cluster.site,
                )
            )
        if elsewhere := ClusterPool.objects.filter(pool=pool).exclude(cluster=cluster).first():
            raise Conflict(
                Phrase(
                    "{pool} is part of {cluster}. Disconnect it there first.",
                    pool=pool,
                    cluster=elsewhere.cluster,
                )
            )
        if pool.backend != KUBERNETES.name:
            _require_no_tasks(Phrase("change the backend of {pool}", pool=pool), allocation__pool=pool)
            pool.backend = KUBERNETES.name
            pool.save(update_fields=["backend"])
        link, is_new = ClusterPool.objects.update_or_create(pool=pool, cluster=cluster, defaults=settings)
        Cluster.objects.filter(pk=cluster.pk).update(next_sync_at=None)
        message = Message("pool_connected" if is_new else "pool_link_changed", pool=pool, cluster=cluster)
        events.record(EventKind.POOL_CHANGED, pool, message, by=by)
    return link


def disconnect_pool(by: User, link: ClusterPool) -> None:
    """The pool becomes a manual one, and keeps its nodes and bookings."""
    require_admin(by, Phrase("set up a cluster's pools"))
    pool, cluster = link.pool, link.cluster
    with ledger.locked():
        _require_no_tasks(Phrase("disconnect {pool}", pool=pool), allocation__pool=pool)
        if pool.allowed_tasks.filter(ended_at=None).exists():
            raise Conflict(Phrase("Tasks are waiting for {pool}. Stop them first.", pool=pool))
        ExternalWorkload.objects.on(pool.nodes.all()).delete()
        cluster.nodes.filter(node__pool=pool).delete()
        NodeHealth.objects.filter(node__pool=pool).delete()
        link.delete()
        pool.backend = MANUAL.name
        pool.save(update_fields=["backend"])
        events.record(
            EventKind.POOL_CHANGED, pool, Message("pool_disconnected", pool=pool, cluster=cluster), by=by
        )


def save_namespace(
    by: User,
    cluster: Cluster,
    project: Project,
    *,
    namespace: str,
    volumes: Sequence[str] = (),
    secrets: Sequence[str] = (),
) -> ProjectNamespace:
    """Give a project a namespace, or replace what it has there. Pods that exist keep what they have."""
    require_admin(by, Phrase("give a project a namespace"))
    if not KUBERNETES.namespace_pattern.fullmatch(namespace):
        raise Invalid.at(
            "namespace", Phrase("A namespace has 1 to 63 lower-case letters, digits or inner '-'.")
        )
    mounted = [
        *_parse_entries("volumes", volumes, KUBERNETES.parse_volume),
        *_parse_entries("secrets", secrets, KUBERNETES.parse_secret),
    ]
    paths = [mount.path for mount in mounted if mount.path]
    if twice := next((path for path in paths if paths.count(path) > 1), None):
        raise Invalid.at("volumes", Phrase("Two things would be mounted at {path}.", path=twice))
    with ledger.locked():
        if cluster.namespaces.filter(project=project).exclude(namespace=namespace).exists():
            _require_idle(Phrase("move {project} to another namespace", project=project), cluster, project)
        settings = {"namespace": namespace, "volumes": list(volumes), "secrets": list(secrets)}
        project_namespace, _ = ProjectNamespace.objects.update_or_create(
            cluster=cluster, project=project, defaults=settings
        )
        message = Message("namespace_set", project=project, namespace=namespace, cluster=cluster)
        events.record(EventKind.SETTINGS_CHANGED, project, message, by=by)
    return project_namespace


def delete_namespace(by: User, project_namespace: ProjectNamespace) -> None:
    require_admin(by, Phrase("take a project's namespace away"))
    project, cluster = project_namespace.project, project_namespace.cluster
    with ledger.locked():
        _require_idle(Phrase("take the namespace from {project}", project=project), cluster, project)
        project_namespace.delete()
        message = Message("namespace_removed", project=project, cluster=cluster)
        events.record(EventKind.SETTINGS_CHANGED, project, message, by=by)


def _parse_entries(field: str, entries: Sequence[Any], parse: Callable[[Any], T]) -> list[T]:
    if len(entries) > MAX_ENTRIES:
        raise Invalid.at(field, Phrase("There may be at most {most} of these.", most=MAX_ENTRIES))
    with parsing(field):
        return [parse(entry) for entry in entries]


def _require_idle(doing: str, cluster: Cluster, project: Project) -> None:
    _require_no_tasks(doing, allocation__pool__in_cluster__cluster=cluster, attempt__task__project=project)


def _require_no_tasks(doing: str, **where: object) -> None:
    replicas = Replica.objects.filter(state__in=PRESENT, **where).order_by("attempt__task__name")
    if tasks := list(replicas.values_list("attempt__task__name", flat=True).distinct()[:10]):
        raise Conflict(
            Phrase("You cannot {doing} while tasks run there: {tasks}.", doing=doing, tasks=tasks),
            tasks=tasks,
        )
