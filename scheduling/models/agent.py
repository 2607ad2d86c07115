"""The agents on workstations, and the tokens with which they join."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool
from scheduling.models.slurm import SlurmCluster


class JoinToken(models.Model):
    """Lets any number of machines join one pool, until it expires or is deleted.

    A Slurm cluster's token has no pool, and is good for one agent.
    """

    pool = models.ForeignKey(Pool, models.CASCADE, null=True, related_name="join_tokens")
    cluster = models.ForeignKey(SlurmCluster, models.CASCADE, null=True, related_name="join_tokens")
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    class Meta:
        verbose_name, verbose_name_plural = _("join token"), _("join tokens")
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"join token for {self.pool or self.cluster}"


class Agent(models.Model):
    """A node's credential, and what its agent last said of itself. To revoke the credential, delete it."""

    node = models.OneToOneField(Node, models.CASCADE, primary_key=True, related_name="agent")
    digest = models.CharField(max_length=64, unique=True)
    joined_at = models.DateTimeField(default=timezone.now)
    version = models.CharField(max_length=50, blank=True)
    address = models.CharField(max_length=255, blank=True)  # the one from which it reaches us
    boot_id = models.CharField(max_length=64, blank=True)
    attach_program = models.CharField(max_length=500, blank=True, default="")  # opens a prompt in a replica
    faults = models.JSONField(default=list, blank=True)  # each a code and a detail, in the agent's words
    refusal = models.TextField(blank=True)  # why its latest reading could not be used
    seen_at = models.DateTimeField(null=True)  # written every few exchanges
    silent_at = models.DateTimeField(default=timezone.now)  # unless it is heard from before then
    interval_s = models.FloatField(default=1)  # between its exchanges, when it has no news

    class Meta:
        ordering = ["node_id"]

    def __str__(self) -> str:
        return f"agent of {self.node}"

    @property
    def is_silent(self) -> bool:
        return self.silent_at <= timezone.now()

    @property
    def is_without_prompts(self) -> bool:
        """An agent from before shells has described its machine, and named no program that opens one."""
        return bool(self.boot_id) and not self.attach_program

    @property
    def problems(self) -> list[str]:
        said = [fault["detail"] or fault["code"] for fault in self.faults]
        return [*said, self.refusal] if self.refusal else said
