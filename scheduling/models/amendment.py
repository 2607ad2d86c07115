from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.phrases import Phrase
from scheduling.models.reservation import Reservation, Terms


class Amendment(Terms):
    """New terms that ask for more than was approved. The old terms stand until an approver agrees."""

    class State(models.TextChoices):
        PENDING = "pending", _("Pending")
        APPROVED = "approved", _("Approved")
        REJECTED = "rejected", _("Rejected")
        WITHDRAWN = "withdrawn", _("Withdrawn")  # by a member, or by a later change
        LAPSED = "lapsed", _("Lapsed")  # the reservation gave up its GPUs before anyone decided

    reservation = models.ForeignKey(Reservation, models.CASCADE, related_name="amendments")
    requested_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="amendments")
    reason = models.TextField(_("reason"), max_length=2000, blank=True)  # for members and approvers only
    state = models.CharField(max_length=10, choices=State, default=State.PENDING, db_index=True)
    created_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["reservation"], condition=models.Q(state="pending"), name="one_pending_amendment"
            )
        ]

    def __str__(self) -> str:
        return Phrase("the change to reservation {id}", id=self.reservation_id)
