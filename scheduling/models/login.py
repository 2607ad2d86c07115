"""Whose each Unix account on the machines is."""

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from hardware.models import Node
from scheduling.models.slurm import SlurmCluster

MAX_NAME = 64
ASSIGNED = Q(node=None, cluster=None)  # by an admin, for every machine


class Login(models.Model):
    """A user's account: on every machine if an admin said so, or on the node or cluster that proved it."""

    name = models.CharField(_("login name"), max_length=MAX_NAME)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="logins")
    node = models.ForeignKey(Node, models.CASCADE, null=True, blank=True, related_name="logins")
    cluster = models.ForeignKey(SlurmCluster, models.CASCADE, null=True, blank=True, related_name="logins")
    uid = models.PositiveBigIntegerField(null=True, blank=True)  # as proved: a name may be given out again
    runs_tasks = models.BooleanField(default=False)  # otherwise it only says whose use of a GPU is whose

    class Meta:
        verbose_name, verbose_name_plural = _("login name"), _("login names")
        ordering = ["name", "id"]
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=ASSIGNED, name="one_user_per_login"),
            models.UniqueConstraint(
                fields=["user"], condition=ASSIGNED & Q(runs_tasks=True), name="one_assigned_account"
            ),
            models.UniqueConstraint(fields=["node", "name"], name="one_user_per_proved_login"),
            models.UniqueConstraint(fields=["node", "user"], name="one_proved_account"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def proved_on(self) -> Node | SlurmCluster | None:
        return self.node or self.cluster


class LoginProof(models.Model):
    """An agent's word that an account asked to be linked to a username. That user has yet to agree."""

    digest = models.CharField(max_length=64, unique=True)
    node = models.ForeignKey(Node, models.CASCADE, null=True, related_name="+")
    cluster = models.ForeignKey(SlurmCluster, models.CASCADE, null=True, related_name="+")
    username = models.CharField(max_length=150)
    account = models.CharField(max_length=MAX_NAME)
    uid = models.PositiveBigIntegerField()
    at = models.DateTimeField()
    is_used = models.BooleanField(default=False)  # the row stays, since the agent may send it again

    def __str__(self) -> str:
        return f"proof of {self.account}"
