from django.db import models

from hardware.models import Pool
from scheduling.models.gpus import GpusField
from scheduling.models.group import Group

SAMPLE_EVERY_S = 600


class ShareSample(models.Model):
    """A group's standing at one moment. The latest is also where the sum of its recent use resumes."""

    group = models.ForeignKey(Group, models.CASCADE, related_name="share_samples")
    period = models.PositiveIntegerField()  # which sampling period since the epoch
    at = models.DateTimeField()
    held_gpus = GpusField(db_column="held_parts")
    waiting_gpus = GpusField(db_column="waiting_parts")
    recent_gpus = models.FloatField()
    entitled_gpus = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["period", "group"], name="one_sample_per_period")]

    def __str__(self) -> str:
        return f"{self.group} at {self.at}"


class Entitlement(models.Model):
    """What a group waited for in a pool, and was owed there, when the queue was last planned.

    Without a row, it is due just what it holds.
    """

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+")
    group = models.ForeignKey(Group, models.CASCADE, related_name="+")
    waiting_gpus = GpusField(db_column="waiting_parts")
    owed_gpus = models.FloatField()  # what it was due, less what it held

    def __str__(self) -> str:
        return f"{self.group} in {self.pool}"
