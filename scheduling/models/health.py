"""How backends and their nodes were last seen to be doing."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool


class BackendHealth(models.Model):
    pool = models.OneToOneField(Pool, models.CASCADE, primary_key=True, related_name="health")
    asked_at = models.DateTimeField()
    steady_since = models.DateTimeField()  # the end of the last outage, the backend's or its worker's
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"health of {self.pool}"


class NodeHealth(models.Model):
    """A node that has never had a problem has no row."""

    class Problem(models.TextChoices):
        MISSING = "missing", _("Gone from the cluster")
        NOT_READY = "not_ready", _("Not ready")
        SHRUNK = "shrunk", _("Offers less than before")

    node = models.OneToOneField(Node, models.CASCADE, primary_key=True, related_name="health")
    problem = models.CharField(max_length=10, choices=Problem, blank=True)
    since = models.DateTimeField(null=True)
    withdrawn = models.BooleanField(default=False)  # we took the node out of service, so we may bring it back

    def __str__(self) -> str:
        return f"health of {self.node}"
