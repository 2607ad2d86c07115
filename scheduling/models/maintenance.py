from django.db import models

from hardware.models import Node


class Maintenance(models.Model):
    """A dated window in which a node takes no work."""

    node = models.ForeignKey(Node, models.PROTECT, related_name="maintenance")
    start = models.DateTimeField()
    end = models.DateTimeField()
    reason = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["start"]

    def __str__(self) -> str:
        return f"maintenance of {self.node}"
