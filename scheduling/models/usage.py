from datetime import datetime

from django.db import models


class UsageSummary(models.Model):
    """The ledger's settled past, added up. It is a cache: delete it, and it is worked out again."""

    until = models.DateTimeField()
    zone = models.CharField(max_length=64)  # in which its months were cut
    last_ids = models.JSONField()  # per table, the newest row that it has seen
    months = models.JSONField()
    hours = models.JSONField()
    charges = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"usage until {self.until}"

    @classmethod
    def discard(cls, changed_at: datetime) -> bool:
        """Call this when what happened at that time is corrected. True if the sums had gone past it."""
        return bool(cls.objects.filter(until__gte=changed_at).delete()[0])
