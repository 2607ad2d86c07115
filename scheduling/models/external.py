"""Work on our GPUs that Compute Tide did not launch, whichever backend or reporter saw it."""

from datetime import timedelta
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.engine.attribution import ExternalWork
from scheduling.models.gpus import GpusField
from scheduling.models.group import Group
from scheduling.models.reservation import Reservation

FRESH_FOR = timedelta(minutes=10)  # an older observation says nothing about the present
MATTERS_FOR = timedelta(hours=12)  # outside work has no known end; it counts against starts this near


class ExternalWorkloads(models.QuerySet["ExternalWorkload"]):
    def on(self, nodes: models.QuerySet[Node]) -> Self:
        """Those on these nodes, and those that wait for a node of their pools."""
        return self.filter(Q(node__in=nodes) | Q(node=None, reservation__pool__in=nodes.values("pool")))

    def fresh(self) -> Self:
        return self.filter(seen_at__gte=timezone.now() - FRESH_FOR)

    def unbooked(self) -> Self:
        """Those that occupy GPUs which no reservation of their own holds."""
        return self.exclude(verdict__in=[ExternalWorkload.Verdict.USE, ExternalWorkload.Verdict.WAITING])

    def open_ended(self) -> Self:
        """Those with no known end, which a booking avoids if it can."""
        return self.filter(end=None)

    def scheduled(self) -> Self:
        """Those that a cluster's own scheduler has promised their nodes until a known end."""
        return self.filter(end__gt=timezone.now())

    def devices(self) -> set[tuple[int, int]]:
        """Their GPUs, each as a node and an index."""
        return {(node, index) for node, each in self.values_list("node", "gpu_indices") for index in each}


class ExternalWorkload(models.Model):
    """A stored `ExternalWork` with its attribution.

    It is a pod, a login's or process's use of one GPU, or one node's part of a Slurm job or reservation.
    """

    class Verdict(models.TextChoices):
        USE = "use", _("Uses its reservation")
        WAITING = "waiting", _("Waits for a node")
        OUTSIDE = "outside", _("Outside its reservation")
        OVERSTAYING = "overstaying", _("Overstaying")
        UNBOOKED = "unbooked", _("Not booked")
        # These two can be said only of work whose devices are known.
        INTRUDER = "intruder", _("On someone else's reservation")
        MAINTENANCE = "maintenance", _("During maintenance")

    key = models.CharField(max_length=100)
    node = models.ForeignKey(Node, models.CASCADE, null=True, related_name="workloads")
    gpus = models.PositiveIntegerField()
    gpu_indices = models.JSONField(default=list)  # nominal, unless `knows_devices`
    mig_profile = models.CharField(max_length=30, default="")  # of the slices that a pod asked for
    knows_devices = models.BooleanField(default=False)
    cpus = models.PositiveIntegerField()
    memory_gib = models.PositiveIntegerField()
    namespace = models.CharField(max_length=63)
    name = models.CharField(max_length=253)
    login = models.CharField(max_length=64, null=True)  # noqa: DJ001  (see `ExternalWork.login`)
    pid = models.PositiveIntegerField(null=True)
    process_start = models.FloatField(null=True)
    protected = models.CharField(max_length=20, default="")
    # Whose it is: the login's user, or the owner of the reservation that a pod's label names.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="workloads")
    start = models.DateTimeField(null=True)
    end = models.DateTimeField(null=True)
    first_seen_at = models.DateTimeField()
    seen_at = models.DateTimeField(default=timezone.now)

    reservation = models.ForeignKey(Reservation, models.CASCADE, null=True, related_name="own_workloads")
    conflicts_with = models.ManyToManyField(Reservation, related_name="intruders")
    verdict = models.CharField(max_length=12, choices=Verdict, default=Verdict.UNBOOKED)
    verdict_since = models.DateTimeField(default=timezone.now)  # starts again after a silence

    objects = ExternalWorkloads.as_manager()

    class Meta:
        ordering = ["namespace", "name", "key"]
        constraints = [models.UniqueConstraint(fields=["node", "key"], name="one_workload_per_key")]

    def __str__(self) -> str:
        if self.end:
            return self.name
        if self.name:
            return f"{self.namespace}/{self.name}"
        return str(
            self.user or (Phrase("The login {login}", login=self.login) if self.login else Phrase("Someone"))
        )

    @property
    def process(self) -> tuple[int | None, float | None]:
        return self.pid, self.process_start

    def as_work(self) -> ExternalWork:
        indices = self.gpu_indices if self.knows_devices else ()
        return ExternalWork(
            self.key, self.node_id, self.gpus, indices, self.reservation_id, mig_profile=self.mig_profile
        )


class UnbookedUse(models.Model):
    """GPUs of one node that a group used without a booking, for fair shares and reports.

    While the use lasts, `end` is when its latest reading goes stale. A row that has ended never changes.
    """

    node = models.ForeignKey(Node, models.SET_NULL, null=True, related_name="+", db_index=False)
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False)
    group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="+", db_index=False)
    gpus = GpusField(db_column="gpu_parts")
    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"unbooked use from {self.start}"


class OutsideJob(models.Model):
    """One node's part of a cluster's GPU job that we did not submit and that has ended."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="+", db_index=False)
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=253)
    login = models.CharField(max_length=64)
    group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="+", db_index=False)
    reservation = models.ForeignKey(Reservation, models.SET_NULL, null=True, related_name="+", db_index=False)
    gpus = models.PositiveIntegerField()
    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)
    energy_kwh = models.FloatField()  # 0 inside a reservation, whose receipt answers for it
    grams = models.FloatField(null=True)  # until the actual intensities are in

    class Meta:
        constraints = [models.UniqueConstraint(fields=["node", "start", "name"], name="one_row_per_job")]

    def __str__(self) -> str:
        return self.name


class SentAlert(models.Model):
    """A matter on a node that people have been told of, so that they are not told again."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="sent_alerts", db_index=False)
    key = models.CharField(max_length=150)
    seen_at = models.DateTimeField()  # when the matter last stood

    class Meta:
        constraints = [models.UniqueConstraint(fields=["node", "key"], name="one_alert_per_key")]

    def __str__(self) -> str:
        return self.key
