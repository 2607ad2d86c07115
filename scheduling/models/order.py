"""What a node's agent is told to do about use without a booking, or beyond a share."""

from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone

from hardware.models import Node
from scheduling.models.message import MessageField
from scheduling.models.reservation import Reservation
from scheduling.models.task import Task

FORGOTTEN_AFTER = timedelta(hours=1)  # an account that keeps to its bookings this long is warned afresh


def task_subject(task: int) -> str:
    return f"task {task}"  # no login has a space


class Orders(models.QuerySet["Order"]):
    def standing(self) -> "Orders":
        return self.filter(seen_at__gt=timezone.now() - FORGOTTEN_AFTER)


class Order(models.Model):
    """It is repeated until the agent answers, and then kept for as long as its cause is seen."""

    class Kind(models.TextChoices):
        WARNING = "warning"
        STOP = "stop"
        NOTE = "note"  # tells the account's terminals that a process was stopped

    class Outcome(models.TextChoices):
        DONE = "done"
        GONE = "gone"  # the process had ended
        REFUSED = "refused"
        FAILED = "failed"

    node = models.ForeignKey(Node, models.CASCADE, related_name="orders")
    kind = models.CharField(max_length=10, choices=Kind)
    login = models.CharField(max_length=64)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="+")  # that exceeds its share
    created_at = models.DateTimeField()
    seen_at = models.DateTimeField()  # when its cause last stood
    outcome = models.CharField(max_length=10, choices=Outcome, blank=True)
    answered_at = models.DateTimeField(null=True)

    text = MessageField(blank=True)  # for terminals; of a stop, what is stopped
    stop_at = models.DateTimeField(null=True)  # of a warning that gives a time

    pid = models.PositiveIntegerField(null=True)
    process_start = models.FloatField(null=True)
    reservation = models.ForeignKey(Reservation, models.SET_NULL, null=True, related_name="+")  # intruded on
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    skips_grace = models.BooleanField(default=False)
    repeats = models.PositiveIntegerField(default=0)  # for a process that outlived it

    objects = Orders.as_manager()

    def __str__(self) -> str:
        return f"{self.kind} for {self.login}"

    @property
    def key(self) -> str:
        """An agent carries out a key once. Ids alone recur after a restore."""
        return f"{self.pk}-{self.created_at.timestamp():.0f}-{self.repeats}"

    @property
    def subject(self) -> str:
        """Whose grace period it counts towards: a task's own, or else the account's."""
        return task_subject(self.task_id) if self.task_id else self.login

    @property
    def process(self) -> tuple[int | None, float | None]:
        return self.pid, self.process_start

    @property
    def has_failed(self) -> bool:
        return self.outcome in (Order.Outcome.REFUSED, Order.Outcome.FAILED)
