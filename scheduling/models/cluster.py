"""Kubernetes clusters: how they are set up, and what was last seen in them."""

import secrets
from datetime import timedelta

from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool, Site
from hardware.models.named import Named
from hardware.phrases import Phrase
from scheduling.models.attempt import Replica
from scheduling.models.external import ExternalWorkload, ExternalWorkloads
from scheduling.models.project import Project

SYNC_EVERY = timedelta(seconds=10)
MAX_SYNC_WAIT = timedelta(minutes=2)  # during an outage


def new_stamp() -> str:
    return secrets.token_hex(6)


class Cluster(Named):
    site = models.ForeignKey(Site, models.PROTECT, verbose_name=_("site"), related_name="clusters")
    context = models.CharField(
        _("kubeconfig context"),
        max_length=253,
        blank=True,
        help_text=_("Its name in the service's kubeconfig."),
    )
    in_cluster = models.BooleanField(
        _("use in-cluster credentials"),
        default=False,
        help_text=_("Compute Tide itself runs in this cluster."),
    )
    node_grace_s = models.PositiveIntegerField(
        _("grace for failing nodes (s)"),
        default=120,
        help_text=_("How long a node may be missing, not ready or short of GPUs before its work is moved."),
    )
    observe_only = models.BooleanField(_("observe only"), default=True)
    # On all that we create, so that another installation in the same cluster is left alone.
    stamp = models.CharField(max_length=12, default=new_stamp, editable=False)

    synced_at = models.DateTimeField(null=True, editable=False)
    next_sync_at = models.DateTimeField(null=True, editable=False)
    unreachable_since = models.DateTimeField(null=True, editable=False)
    error = models.TextField(blank=True, editable=False)
    notes = models.JSONField(default=list, editable=False)  # what the last sync left out, or could not do

    class Meta(Named.Meta):
        verbose_name, verbose_name_plural = _("cluster"), _("clusters")

    @property
    def health(self) -> str:
        return "unreachable" if self.error else "reachable" if self.synced_at else "unchecked"

    @property
    def member_nodes(self) -> models.QuerySet[Node]:
        return Node.objects.filter(in_cluster__cluster=self)

    @property
    def workloads(self) -> ExternalWorkloads:
        return ExternalWorkload.objects.on(self.member_nodes)


class ClusterPool(models.Model):
    """A pool's place in a cluster."""

    pool = models.OneToOneField(Pool, models.CASCADE, primary_key=True, related_name="in_cluster")
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="pools")
    # Labels of the new nodes that join it.
    node_selector = models.JSONField(_("node selector"), default=dict, blank=True)
    # The widest tolerations that applicants may use.
    open_taints = models.JSONField(_("open taints"), default=list, blank=True)
    pod_template = models.TextField(_("pod template"), blank=True)

    class Meta:
        ordering = ["pool_id"]

    def __str__(self) -> str:
        return Phrase("{pool} in {cluster}", pool=self.pool, cluster=self.cluster)


class ProjectNamespace(models.Model):
    """A project's namespace in a cluster, and what its pods are given there."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="namespaces")
    project = models.ForeignKey(Project, models.CASCADE, verbose_name=_("project"), related_name="namespaces")
    namespace = models.CharField(_("namespace"), max_length=63)
    # Each as `claim:/path` or `claim:/path:ro`.
    volumes = models.JSONField(_("volumes"), default=list, blank=True)
    # Each as `name` (variables) or `name:/path` (files).
    secrets = models.JSONField(_("secrets"), default=list, blank=True)

    class Meta:
        ordering = ["namespace"]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "project"], name="one_workspace_per_project")
        ]

    def __str__(self) -> str:
        return self.namespace


class ClusterNode(models.Model):
    """A node as its cluster last showed it."""

    node = models.OneToOneField(Node, models.CASCADE, primary_key=True, related_name="in_cluster")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="nodes")
    name = models.CharField(max_length=253)  # the cluster's; ours differs when two clusters use the same
    gpu_resource = models.CharField(max_length=317, blank=True)
    shares_gpus = models.BooleanField(default=False)  # by time-slicing or MPS
    pods_per_gpu = models.PositiveSmallIntegerField(default=1)  # that its device plugin lets onto one board
    cordoned = models.BooleanField(default=False)
    drift = models.JSONField(default=list)  # changes to its labels and taints that are still to be written

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_cluster_node_per_name")]

    def __str__(self) -> str:
        return self.name


class Pod(models.Model):
    """Where a replica's pod is, or was, and how far its output has been copied."""

    replica = models.OneToOneField(Replica, models.CASCADE, primary_key=True, related_name="pod")
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, related_name="pods")
    namespace = models.CharField(max_length=63)
    name = models.CharField(max_length=63)
    uid = models.CharField(max_length=64, blank=True)  # once it has one, it is never created again

    log_bytes = models.PositiveBigIntegerField(default=0)
    log_read_at = models.DateTimeField(null=True)
    log_failed_at = models.DateTimeField(null=True)  # while its node does not answer
    log_cursor = models.JSONField(default=list)  # the last line's timestamp, and how many lines share it
    log_complete = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
