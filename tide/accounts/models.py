import secrets
from datetime import datetime
from typing import Self

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduling.core.digests import digest
from scheduling.models.project import ProjectRole
from scheduling.models.user import User, installation_zone

__all__ = ["Invitation", "Token", "User", "installation_zone"]  # a migration imports the last from here


class Token(models.Model):
    """An API token. Its secret is shown once, and only the digest is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=4, help_text="The secret's last characters.")
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def issue(cls, user: User, name: str) -> str:
        secret = f"tide_{secrets.token_urlsafe(32)}"
        cls.objects.create(user=user, name=name, digest=digest(secret), hint=secret[-4:])
        return secret

    @classmethod
    def find(cls, secret: str) -> "Token | None":
        try:
            token = cls.objects.select_related("user").get(digest=digest(secret))
        except cls.DoesNotExist:
            return None
        return token if token.user.is_active and not token.revoked_at else None


class Invitations(models.QuerySet["Invitation"]):
    def open(self, now: datetime) -> Self:
        return self.filter(expires_at__gt=now, uses_left__gt=0)


class Invitation(models.Model):
    """A link for one named person, or a project's join link for many. Only a digest is stored."""

    digest = models.CharField(max_length=64, unique=True)
    invitee = models.CharField(max_length=100)  # empty for a join link
    group = models.ForeignKey("scheduling.Group", models.CASCADE, related_name="+")
    project = models.ForeignKey(
        "scheduling.Project", models.SET_NULL, null=True, blank=True, related_name="+"
    )
    role = models.CharField(max_length=10, choices=ProjectRole, default=ProjectRole.MEMBER)
    uses_left = models.PositiveIntegerField(default=1)
    creates_accounts = models.BooleanField(default=True)  # only an admin may allow that
    as_admin = models.BooleanField(default=False)
    created_by = models.ForeignKey(User, models.CASCADE, related_name="invitations")
    expires_at = models.DateTimeField()

    objects = Invitations.as_manager()

    class Meta:
        verbose_name, verbose_name_plural = _("invitation"), _("invitations")

    def __str__(self) -> str:
        return f"Invitation for {self.invitee or self.project}"

    @property
    def is_join_link(self) -> bool:
        return not self.invitee
