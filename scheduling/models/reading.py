"""What servers that people log in to say about their GPUs."""

from datetime import datetime, timedelta
from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool
from scheduling.models.external import FRESH_FOR, ExternalWorkload
from scheduling.models.reservation import Reservation
from scheduling.models.task import Task

# By the length of a step in seconds, how long its history is kept: 540 rows for each node.
KEPT_FOR = {60: timedelta(hours=3), 900: timedelta(days=2), 7200: timedelta(days=14)}


class Reporter(models.Model):
    """A token that may post the readings of one node, or of a pool's, and do nothing else."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    node = models.ForeignKey(
        Node, models.CASCADE, verbose_name=_("node"), null=True, blank=True, related_name="reporters"
    )
    pool = models.ForeignKey(
        Pool, models.CASCADE, verbose_name=_("pool"), null=True, blank=True, related_name="reporters"
    )
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(null=True, blank=True)
    refused_at = models.DateTimeField(null=True, blank=True)
    refusal = models.TextField(blank=True)  # kept for admins, since nobody reads cron's mail

    class Meta:
        verbose_name, verbose_name_plural = _("reporter"), _("reporters")
        ordering = ["name"]
        constraints = [
            models.CheckConstraint(
                name="reporter_has_one_scope",
                condition=Q(node__isnull=False, pool=None) | Q(pool__isnull=False, node=None),
            )
        ]

    def __str__(self) -> str:
        return self.name


class NodeReport(models.Model):
    """A node's latest report. Each replaces the one before."""

    node = models.OneToOneField(Node, models.CASCADE, primary_key=True, related_name="report")
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"report of {self.node}"

    @property
    def is_fresh(self) -> bool:
        return timezone.now() - self.at <= FRESH_FOR


class UseFlag(models.TextChoices):
    """What a reading shows of its GPU. The first two are verdicts of the work on it."""

    UNBOOKED = "unbooked", _("Busy but not booked")
    INTRUDER = "intruder", _("Used by someone else")
    IDLE = "idle", _("Booked but idle")


class GpuReading(models.Model):
    """One GPU in a node's latest report. What the driver does not say is null."""

    report = models.ForeignKey(NodeReport, models.CASCADE, related_name="gpus", db_index=False)
    index = models.PositiveSmallIntegerField()
    utilisation_percent = models.FloatField(null=True)
    memory_used_mib = models.FloatField(null=True)
    memory_total_mib = models.FloatField(null=True)
    temperature_celsius = models.FloatField(null=True)
    watts = models.FloatField(null=True)
    fault = models.CharField(max_length=50, blank=True, default="", help_text="In the driver's words.")
    is_busy = models.BooleanField(null=True)
    reservation = models.ForeignKey(Reservation, models.SET_NULL, null=True, related_name="readings")
    idle_since = models.DateTimeField(null=True)  # while it is reserved and not busy
    # Of a shared GPU whose processes' owners are known: each holder's reservation, task and MiB.
    holders = models.JSONField(null=True)

    class Meta:
        ordering = ["report_id", "index"]
        constraints = [models.UniqueConstraint(fields=["report", "index"], name="one_reading_per_gpu")]

    def __str__(self) -> str:
        return f"reading of GPU {self.index}"

    @cached_property
    def workloads(self) -> list[ExternalWorkload]:
        """In a list, prefetch the node's `workloads`."""
        on_node = self.report.node.workloads.all()
        return [each for each in on_node if each.knows_devices and self.index in each.gpu_indices]

    @property
    def logins(self) -> list[str]:
        return sorted({each.login for each in self.workloads if each.login is not None})

    @cached_property
    def flag(self) -> str:
        flags = (each.verdict for each in self.workloads if each.verdict in UseFlag.values)
        return next(flags, UseFlag.IDLE if self.idle_since else "")

    def get_flag_display(self) -> str:
        return self.flag and str(UseFlag(self.flag).label)

    @property
    def flag_since(self) -> datetime | None:
        since = (each.verdict_since for each in self.workloads if each.verdict == self.flag)
        return min(since, default=self.idle_since)


class MeasuredUse(models.Model):
    """One holder's readings over one day, added up. No moment of a GPU is in two rows.

    The holder is a task, with the reservation that it belongs to, or a reservation outside its tasks.
    """

    reservation = models.ForeignKey(Reservation, models.CASCADE, null=True, related_name="measured")
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="measured", db_index=False)
    day_end = models.DateTimeField(db_index=True)  # a midnight of the installation's time zone
    seen_gpu_hours = models.FloatField(default=0)
    used_gpu_hours = models.FloatField(default=0)
    sampled_gpu_hours = models.FloatField(default=0)  # those for which the utilisation is known
    utilised_gpu_hours = models.FloatField(default=0)  # the sampled hours, weighted by utilisation
    metered_gpu_hours = models.FloatField(default=0)  # those for which the power is known
    board_kwh = models.FloatField(default=0)
    peak_memory_mib = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["reservation", "day_end"], condition=Q(task=None), name="one_sum_a_day"
            ),
            models.UniqueConstraint(fields=["task", "day_end"], name="one_task_sum_a_day"),
        ]

    def __str__(self) -> str:
        return f"use of {self.task or self.reservation}"


class GpuHistory(models.Model):
    """A node's readings over one step of time, added up. Only `usage.history` knows the format of `sums`."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="gpu_history", db_index=False)
    step_s = models.PositiveIntegerField()
    start = models.DateTimeField()
    sums = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["node", "step_s", "start"], name="one_sum_per_step")]
        indexes = [models.Index(fields=["step_s", "start"], name="gpu_history_by_age")]

    def __str__(self) -> str:
        return f"readings of node {self.node_id} from {self.start}"
