from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models import Node
from hardware.phrases import Phrase


class Maintenance(models.Model):
    """A dated window in which a node takes no work."""

    node = models.ForeignKey(Node, models.PROTECT, related_name="maintenance")
    start = models.DateTimeField(_("start"))
    end = models.DateTimeField(_("end"))
    reason = models.CharField(_("reason"), max_length=200, blank=True)

    class Meta:
        ordering = ["start"]

    def __str__(self) -> str:
        return Phrase("maintenance of {node}", node=self.node)
