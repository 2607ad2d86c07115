from django.db import models
from django.db.models import Q

from hardware.models import Site
from hardware.models.carbon import BASES
from scheduling.models.group import Group
from scheduling.models.project import Project
from scheduling.models.reservation import Reservation
from scheduling.models.task import Task


class EnergySource(models.TextChoices):
    RATED = "rated", "GPU-hours × rated board power × PUE"
    SUBMITTED = "submitted", "The submitter's figure"
    MEASURED = "measured", "Measured board energy × PUE"


class Receipt(models.Model):
    """The estimated operational emissions of a finished task or reservation.

    Grams are null until the actual intensities are in. A negative saving is a loss.
    """

    task = models.OneToOneField(Task, models.CASCADE, null=True, related_name="receipt")
    reservation = models.OneToOneField(Reservation, models.CASCADE, null=True, related_name="receipt")
    group = models.ForeignKey(Group, models.PROTECT, related_name="receipts")
    project = models.ForeignKey(Project, models.PROTECT, related_name="receipts")
    counted = models.BooleanField(default=True)  # not a task inside a reservation, which answers for it
    month = models.DateField(db_index=True)  # in which it ended, in the installation's time zone

    site = models.ForeignKey(Site, models.PROTECT, related_name="receipts")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(db_index=True)
    gpu_hours = models.FloatField()
    energy_kwh = models.FloatField()
    energy_source = models.CharField(max_length=10, choices=EnergySource, default=EnergySource.RATED)
    runs = models.JSONField(default=list)  # [site id, start, end, kWh, kWh had it been at home] each

    home = models.ForeignKey(Site, models.PROTECT, null=True, related_name="+")  # null if it was not shifted
    added_wait_s = models.FloatField(default=0)

    basis = models.CharField(max_length=10, choices=BASES, blank=True)
    mixes_bases = models.BooleanField(default=False)
    grams = models.FloatField(null=True)
    time_saved_grams = models.FloatField(null=True)
    region_saved_grams = models.FloatField(null=True)

    class Meta:
        ordering = ["-ended_at", "-id"]
        constraints = [
            models.CheckConstraint(
                name="receipt_has_one_subject",
                condition=Q(task__isnull=False, reservation=None) | Q(reservation__isnull=False, task=None),
            )
        ]

    def __str__(self) -> str:
        return f"receipt for {self.task or self.reservation}"

    @property
    def saved_grams(self) -> float | None:
        if self.time_saved_grams is None or self.region_saved_grams is None:
            return None
        return self.time_saved_grams + self.region_saved_grams

    @property
    def baseline_grams(self) -> float | None:
        """Had it started at home when it first could have."""
        return None if self.grams is None or self.saved_grams is None else self.grams + self.saved_grams

    @property
    def grams_per_kwh(self) -> float | None:
        return self.grams / self.energy_kwh if self.grams is not None and self.energy_kwh else None
