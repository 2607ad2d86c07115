from django.conf import settings
from django.db import models

from hardware.models import Node


class Drain(models.Model):
    """A change to a node that waits for the work in its way to end. The node takes no new work meanwhile."""

    node = models.OneToOneField(Node, models.CASCADE, related_name="drain")
    change = models.JSONField()  # a `services.nodes.changes.Change`
    asked_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    expected_end = models.DateTimeField()  # when the last work in its way is due to end
    retry_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"the drain of {self.node}"
