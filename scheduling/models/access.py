"""Who may use what. `scheduling.core.access` answers questions about it."""

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool
from scheduling.models.group import Group
from scheduling.models.project import Project


class UserProfile(models.Model):
    """A user's primary group and special rights. Someone without one is in the default group."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="profile")
    group = models.ForeignKey(Group, models.PROTECT, verbose_name=_("group"), related_name="profiles")
    trusted = models.BooleanField(
        _("trusted"),
        default=False,
        help_text=_(
            "May run commands on local pools, as the service's own account. "
            "That is as good as being an admin."
        ),
    )
    may_use_urgent = models.BooleanField(_("may use urgent"), default=False)

    def __str__(self) -> str:
        return f"{self.user} in {self.group}"


class Approver(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="approverships")
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="approvers")

    class Meta:
        verbose_name, verbose_name_plural = _("approver"), _("approvers")
        constraints = [models.UniqueConstraint(fields=["user", "pool"], name="one_approver_row")]

    def __str__(self) -> str:
        return f"{self.user} approves for {self.pool}"


class PoolAccess(models.Model):
    """A pool with any of these is limited to their groups."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="access")
    group = models.ForeignKey(Group, models.PROTECT, related_name="pool_access")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pool", "group"], name="one_access_row")]

    def __str__(self) -> str:
        return f"{self.group} may use {self.pool}"


class DeviceAccess(models.Model):
    """The projects that may book an edge device."""

    node = models.OneToOneField(Node, models.CASCADE, related_name="access")
    owner = models.ForeignKey(
        Project, models.PROTECT, verbose_name=_("owner"), null=True, blank=True, related_name="owned_devices"
    )
    authorised = models.ManyToManyField(
        Project, verbose_name=_("authorised"), blank=True, related_name="authorised_devices"
    )
    open_to_all = models.BooleanField(_("open to all"), default=False)

    def __str__(self) -> str:
        return f"Access to {self.node}"
