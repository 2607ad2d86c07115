"""Addresses that people are sent, or pass on."""

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from tide.accounts.models import User


def absolute(request: HttpRequest, path: str) -> str:
    return settings.TIDE_PUBLIC_URL + path if settings.TIDE_PUBLIC_URL else request.build_absolute_uri(path)


def password_path(user: User) -> str:
    """Lets whoever has it set this user's password, once."""
    uid = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("password-set", args=[uid, default_token_generator.make_token(user)])
