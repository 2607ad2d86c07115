from collections.abc import Sequence

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from hardware.models import Site
from hardware.models.carbon import BASES
from scheduling.engine.carbon import receipts
from scheduling.models.group import Group
from scheduling.models.project import Project
from scheduling.models.reservation import Reservation
from scheduling.models.task import Task


class EnergySource(models.TextChoices):
    RATED = "rated", _("GPU-hours × rated board power × PUE")
    SUBMITTED = "submitted", _("The submitter's figure")
    MEASURED = "measured", _("Measured board energy × PUE")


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
    runs = models.JSONField(default=list)  # each a `receipts.Run`
    # By site id, the `basis` and the g/kWh of the `hours` that priced it. Older receipts have none.
    intensities = models.JSONField(default=dict)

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

    def parts(self) -> dict[receipts.Part, Sequence[receipts.Run]]:
        return receipts.parts([receipts.Run(*run) for run in self.runs], self.home_id, self.added_wait_s)

    def hours(self) -> receipts.Intensities:
        return {
            int(site): {int(hour): grams for hour, grams in kept["hours"].items()}
            for site, kept in self.intensities.items()
        }

    @property
    def saved_grams(self) -> float | None:
        if self.time_saved_grams is None or self.region_saved_grams is None:
            return None
        return round(self.time_saved_grams + self.region_saved_grams, receipts.GRAM_PLACES)

    @property
    def baseline_grams(self) -> float | None:
        """Had it started at home when it first could have."""
        if self.grams is None or self.saved_grams is None:
            return None
        return round(self.grams + self.saved_grams, receipts.GRAM_PLACES)
