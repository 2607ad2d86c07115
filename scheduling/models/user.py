from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import models
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext_lazy as _

MAX_FULL_NAME = 150


class PasswordTokens(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        """Deactivating a user raises their epoch, which ends their links too."""
        return f"{super()._make_hash_value(user, timestamp)}-{user.session_epoch}"


password_tokens = PasswordTokens()


def installation_zone() -> str:
    return settings.TIME_ZONE


class User(AbstractUser):
    """Someone who signs in. An admin is a superuser; `UserProfile` holds their other rights."""

    time_zone = models.CharField(_("time zone"), max_length=64, default=installation_zone)
    language = models.CharField(_("language"), max_length=10, blank=True)  # empty follows the browser
    browser_language = models.CharField(max_length=10, blank=True)  # as last seen
    session_epoch = models.PositiveIntegerField(default=0)  # raising it ends every session

    class Meta(AbstractUser.Meta):  # type: ignore[name-defined]
        app_label = "accounts"  # its table and migrations are those of `tide.accounts`

    def get_session_auth_hash(self) -> str:
        return f"{super().get_session_auth_hash()}-{self.session_epoch}"

    @property
    def full_name(self) -> str:
        return self.get_full_name()

    @full_name.setter
    def full_name(self, name: str) -> None:
        """Kept whole, as no rule says which words of a name are the family's."""
        self.first_name, self.last_name = " ".join(name.split()), ""

    def password_path(self) -> str:
        """Lets whoever has it set this user's password, once."""
        uid = urlsafe_base64_encode(str(self.pk).encode())
        return reverse("password-set", args=[uid, password_tokens.make_token(self)])

    @property
    def mail_language(self) -> str:
        return self.language or self.browser_language or settings.LANGUAGE_CODE

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)
