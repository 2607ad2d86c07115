from datetime import UTC, datetime

from django.db import models

from hardware.models import Pool, Site
from hardware.phrases import Phrase
from scheduling.engine.carbon import Plan, Verdict
from scheduling.models.task import Task


class Deferral(models.Model):
    """The carbon planner's latest word on a deferrable task. It holds no GPUs."""

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="deferral")
    verdict = models.CharField(max_length=10, choices=[(each.value, each.value) for each in Verdict])
    made_at = models.DateTimeField()
    start = models.DateTimeField()
    site = models.ForeignKey(Site, models.SET_NULL, null=True, related_name="+")  # null: left to the queue
    grams = models.FloatField(null=True)
    grams_at_once = models.FloatField(null=True)
    windows = models.JSONField(default=list)  # [start, end] of each planned run, in epoch seconds
    advisory = models.BooleanField(default=False)  # made in advise-only mode, and not acted on

    # For its receipt, kept from one plan to the next.
    shifted = models.BooleanField(default=False)
    home = models.ForeignKey(Pool, models.SET_NULL, null=True, related_name="+")  # its first that can hold it
    could_start_at = models.DateTimeField(null=True)  # when it was first held back from free GPUs at home

    def __str__(self) -> str:
        return f"the plan for {self.task}"

    @property
    def holds_back(self) -> bool:
        return self.verdict == Verdict.DEFERRED and not self.advisory

    @property
    def saved_grams(self) -> float:
        return (self.grams_at_once or 0) - (self.grams or 0)

    @property
    def saved_pct(self) -> float:
        return 100 * self.saved_grams / self.grams_at_once if self.grams_at_once else 0

    @property
    def periods(self) -> list[tuple[datetime, datetime]]:
        """Its windows, while they still stand."""
        task = self.task
        if task.ended_at or task.is_paused or not task.deferrable or not self.site_id:
            return []
        begins = self.start.timestamp()
        windows = self.windows or [(begins, begins + task.limit_s)]  # earlier versions kept only the start
        return [
            (datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)) for start, end in windows
        ]

    @property
    def reason(self) -> str:
        if self.shifted and self.verdict in (Verdict.NO_GAIN, Verdict.NO_TIME):
            return Phrase("Its wait for cleaner electricity is over, and it starts as soon as it can.")
        plan = Plan(
            Verdict(self.verdict),
            self.made_at.timestamp(),
            self.start.timestamp(),
            self.site.name if self.site else None,
            self.grams,
            self.grams_at_once,
            windows=tuple(map(tuple, self.windows)),
        )
        return plan.advice if self.advisory else plan.reason
