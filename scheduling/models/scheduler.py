from django.db import models


class Scheduler(models.Model):
    """The one row that holds the operators' switches and the tick's own state."""

    paused = models.BooleanField(default=False)
    max_starting = models.PositiveIntegerField(null=True, blank=True)
    carbon_advise_only = models.BooleanField(default=False)
    carbon_across_bases = models.BooleanField(default=False)

    lease_holder = models.CharField(max_length=32, blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)
    nudged = models.BooleanField(default=False)  # a tick has been asked for since the last one began
    last_tick_at = models.DateTimeField(null=True, blank=True)
    last_tick_s = models.FloatField(null=True, blank=True)
    last_tick_error = models.TextField(blank=True)
    reviewed_event = models.BigIntegerField(default=0)  # undecided requests were last reviewed as of this

    def __str__(self) -> str:
        return "the scheduler"

    @classmethod
    def get(cls) -> "Scheduler":
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def set(cls, **fields: object) -> None:
        """Write only these fields: the tick and the operators share the row."""
        if not cls.objects.filter(pk=1).update(**fields):
            cls.objects.filter(pk=cls.get().pk).update(**fields)
