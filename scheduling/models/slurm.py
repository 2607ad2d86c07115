"""Slurm clusters: how they are set up, and what their agents last said."""

from datetime import timedelta

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool, Site
from hardware.models.named import Named

SILENT_AFTER = timedelta(minutes=3)  # an agent may wait a minute or more for a busy controller


class SlurmCluster(Named):
    site = models.ForeignKey(Site, models.PROTECT, verbose_name=_("site"), related_name="slurm_clusters")
    observe_only = models.BooleanField(_("observe only"), default=True)
    # In the name of all that we create, so that another installation's reservations and jobs are left alone.
    stamp = models.CharField(max_length=12, editable=False)

    digest = models.CharField(max_length=64, blank=True, editable=False)  # of its agent's credential
    host = models.CharField(max_length=255, blank=True, editable=False)  # on which its agent runs
    seen_at = models.DateTimeField(null=True, editable=False)  # of the latest look
    error = models.TextField(blank=True, editable=False)  # why its agent cannot look
    notes = models.JSONField(default=list, editable=False)  # what the latest look left out
    changes = models.JSONField(default=list, editable=False)  # the commands that are still to be run

    class Meta(Named.Meta):
        verbose_name, verbose_name_plural = _("Slurm cluster"), _("Slurm clusters")

    def get_absolute_url(self) -> str:
        return f"/clusters/slurm/{self.pk}/"

    @property
    def prefix(self) -> str:
        return f"tide-{self.stamp}-"

    @property
    def is_silent(self) -> bool:
        """Only looks count: an agent goes on calling while its looks are refused, as when too large."""
        return not self.seen_at or self.seen_at + SILENT_AFTER <= timezone.now()

    @property
    def health(self) -> str:
        if not (self.seen_at or self.error):
            return "unchecked"
        return "unreachable" if self.error or self.is_silent else "reachable"

    @property
    def member_nodes(self) -> models.QuerySet[Node]:
        return Node.objects.filter(pool__partition__cluster=self)


class SlurmPartition(models.Model):
    """The partition that a pool stands for."""

    pool = models.OneToOneField(Pool, models.CASCADE, primary_key=True, related_name="partition")
    cluster = models.ForeignKey(SlurmCluster, models.CASCADE, related_name="partitions")
    name = models.CharField(max_length=200)
    max_time_s = models.PositiveIntegerField(null=True)  # of a job; null is UNLIMITED

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_pool_per_partition")]

    def __str__(self) -> str:
        return self.name
