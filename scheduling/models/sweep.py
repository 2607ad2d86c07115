from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.models.project import Project
from scheduling.models.task import Task

MAX_RUNS = 10_000


class Sweep(models.Model):
    """Tasks that were submitted as one, and differ only in their index and item. Each is called a run."""

    name = models.CharField(max_length=100, db_index=True)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+")
    # It carries what the runs have in common: their captured environment, and the sweep's own events.
    first_run = models.OneToOneField(Task, models.CASCADE, related_name="+")
    max_running = models.PositiveIntegerField(null=True)  # queued runs count too

    submitted_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, db_index=True)
    outcome = models.CharField(max_length=10, blank=True)  # finished, failed or stopped, once it has ended

    class Meta:
        verbose_name, verbose_name_plural = _("sweep"), _("sweeps")
        ordering = ["-id"]

    def __str__(self) -> str:
        return Phrase("sweep {name}", name=self.name)

    def get_absolute_url(self) -> str:
        return f"/tasks/sweeps/{self.pk}/"


Step = Task | Sweep  # of a chain


class Dependency(models.Model):
    """A task or a sweep, the follower, is held until an earlier one has ended."""

    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="dependencies")
    sweep = models.ForeignKey(Sweep, models.CASCADE, null=True, related_name="dependencies")
    on_task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="followers")
    on_sweep = models.ForeignKey(Sweep, models.CASCADE, null=True, related_name="followers")
    needs_success = models.BooleanField()
    is_met = models.BooleanField(default=False, db_index=True)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "dependencies"
        constraints = [
            models.CheckConstraint(
                name="dependency_joins_two_steps",
                condition=(Q(task=None, sweep__isnull=False) | Q(task__isnull=False, sweep=None))
                & (Q(on_task=None, on_sweep__isnull=False) | Q(on_task__isnull=False, on_sweep=None)),
            )
        ]

    def __str__(self) -> str:
        return f"{self.follower} after {self.predecessor}"

    @property
    def follower(self) -> Step:
        step = self.task or self.sweep
        assert step is not None
        return step

    @property
    def predecessor(self) -> Step:
        step = self.on_task or self.on_sweep
        assert step is not None
        return step
