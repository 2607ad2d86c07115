from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from hardware import mig
from hardware.importers.description import MAX_GPUS
from hardware.models.pool import Pool
from hardware.phrases import Phrase


class Node(models.Model):
    """A machine or edge device. Its CPUs and memory are less what the system keeps, or None if unknown."""

    class State(models.TextChoices):
        IN_SERVICE = "in_service", _("In service")
        DRAINING = "draining", _("Draining")
        OUT_OF_SERVICE = "out_of_service", _("Out of service")
        RETIRED = "retired", _("Retired")

    name = models.CharField(_("name"), max_length=253, unique=True)
    pool = models.ForeignKey(Pool, models.PROTECT, verbose_name=_("pool"), related_name="nodes")
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.IN_SERVICE)
    state_reason = models.CharField(max_length=200, blank=True, help_text=_("Why it is not in service."))
    reservable = models.BooleanField(_("reservable"), default=True)
    address = models.CharField(_("login address"), max_length=255, blank=True)
    cpus = models.PositiveIntegerField(_("CPU threads"), null=True, blank=True)
    memory_gib = models.FloatField(_("memory (GiB)"), null=True, blank=True)
    labels = models.JSONField(
        _("labels"), default=dict, blank=True, help_text=_("Its own; the pool's policies add more.")
    )
    taints = models.JSONField(
        _("taints"), default=list, blank=True, help_text=_("Its own, each as key=value:Effect.")
    )

    type = models.CharField(_("type"), max_length=100, blank=True)
    is_device = models.BooleanField(_("edge device"), default=False)
    architecture = models.CharField(_("architecture"), max_length=50, blank=True)
    specification = models.JSONField(
        _("specification"), default=dict, blank=True, help_text=_("Whatever else its source knew.")
    )
    source = models.CharField(
        _("source"), max_length=30, blank=True, help_text=_("The format that it was imported from.")
    )
    source_id = models.CharField(_("source id"), max_length=255, blank=True)
    source_version = models.CharField(_("source version"), max_length=100, blank=True)
    # The pool that it was imported into, which it may since have left.
    imported_into = models.CharField(max_length=100, blank=True, editable=False)

    class Meta:
        verbose_name = _("node")
        verbose_name_plural = _("nodes")
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/nodes/{self.pk}/"


def node_of_host(nodes: models.QuerySet[Node], host: str) -> Node | None:
    """By name, login address, or the first label of a full host name."""
    if not host:
        return None
    short = host.partition(".")[0]
    return only_match(
        nodes, Q(name=host), Q(name__iexact=host), Q(address__iexact=host), Q(name__iexact=short)
    )


def only_match(nodes: models.QuerySet[Node], *conditions: Q) -> Node | None:
    """The node of the first condition that exactly one meets."""
    matches = (nodes.filter(each).distinct()[:2] for each in conditions)
    return next((found[0] for found in matches if len(found) == 1), None)


class Gpu(models.Model):
    """One board, or one of the MIG slices that stand in its place."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="gpus")
    index = models.PositiveSmallIntegerField()
    vendor = models.CharField(max_length=50, blank=True)
    model = models.CharField(max_length=100, blank=True)
    memory_gib = models.FloatField(_("memory (GiB)"), null=True, blank=True)
    uuid = models.CharField(max_length=100, blank=True)  # not unique: some sources repeat UUIDs
    in_service = models.BooleanField(default=True)
    # Only a slice has these. They follow from its model and UUID, and are stored for the database to count.
    board = models.PositiveSmallIntegerField(null=True, blank=True, editable=False)  # its lowest index
    parts = models.PositiveIntegerField(null=True, blank=True, editable=False)  # as the ledger counts them

    class Meta:
        verbose_name = "GPU"
        ordering = ["node_id", "index"]
        constraints = [
            models.UniqueConstraint(fields=["node", "index"], name="one_gpu_per_index"),
            models.CheckConstraint(condition=Q(index__lt=MAX_GPUS), name="gpu_index_fits_mask"),
        ]

    def __str__(self) -> str:
        return Phrase("GPU {index} of {node}", index=self.index, node=self.node)

    @property
    def mig_profile(self) -> str:
        return mig.profile_of(self.model)

    @property
    def cuda_uuid(self) -> str:
        """What selects it in `CUDA_VISIBLE_DEVICES`."""
        listed = self.node.specification.get(mig.LISTED_UUIDS) if self.mig_profile else None
        found = listed.get(mig.key(self.uuid, self.model)) if isinstance(listed, dict) else None
        return str(found or self.uuid)
