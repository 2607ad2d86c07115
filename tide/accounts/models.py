import hashlib
import secrets
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone


def installation_zone() -> str:
    return settings.TIME_ZONE


class User(AbstractUser):
    """Someone who signs in. An admin is a superuser; `scheduling.Standing` holds their other rights."""

    time_zone = models.CharField(max_length=64, default=installation_zone)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)


def digest(secret: str) -> str:
    """A fast hash is enough for a secret of 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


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
        valid = cls.objects.filter(revoked_at=None, user__is_active=True)
        return valid.filter(digest=digest(secret)).select_related("user").first()
