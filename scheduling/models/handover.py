"""What we have passed on to a cluster that has a scheduler of its own."""

from django.db import models

from hardware.models import Pool
from scheduling.models.attempt import Attempt
from scheduling.models.message import MessageField
from scheduling.models.reservation import Reservation
from scheduling.models.task import Task


class Handover(models.Model):
    """A task's job in a cluster's own queue. It holds nothing in the ledger until the cluster starts it.

    It is recorded before the job is submitted, and the job carries its key, so none is submitted twice.
    """

    task = models.OneToOneField(Task, models.CASCADE, related_name="handover")
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+")
    limit_s = models.PositiveIntegerField()  # of this run
    created_at = models.DateTimeField()
    job_id = models.CharField(max_length=30, blank=True)  # once the job has been seen
    attempt = models.OneToOneField(Attempt, models.CASCADE, null=True, related_name="handover")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"handover of {self.task}"

    @property
    def key(self) -> str:
        """With the time, because ids come round again when an older backup is restored."""
        return f"{self.pk}-{int(self.created_at.timestamp())}"


class Confirmation(models.Model):
    """Whether its cluster holds a reservation's nodes as we do. Without a row, the cluster has yet to say."""

    reservation = models.OneToOneField(
        Reservation, models.CASCADE, primary_key=True, related_name="confirmation"
    )
    problem = MessageField(blank=True)

    def __str__(self) -> str:
        return f"confirmation of {self.reservation}"
