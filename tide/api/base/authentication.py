"""Who is asking, and how often they may."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.db import DatabaseError
from django.db.models import Model
from django.utils import timezone
from django.utils.translation import gettext
from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from scheduling.models import User
from tide.accounts import rate_limiter
from tide.accounts.models import Token

LAST_USE_PRECISION = timedelta(minutes=5)  # so that most reads write nothing


def _bearer_secret(request: Request) -> str | None:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


class BearerAuthentication(authentication.BaseAuthentication):
    scheme = "token"  # its name in the OpenAPI document

    def authenticate(self, request: Request) -> tuple[User | AnonymousUser, Model] | None:
        if (secret := _bearer_secret(request)) is None:
            return None
        if (token := Token.find(secret)) is None:
            raise AuthenticationFailed(
                gettext("That token is unknown or revoked. Make a new one on your account page.")
            )
        now = timezone.now()
        if not token.used_at or abs(now - token.used_at) > LAST_USE_PRECISION:
            with suppress(DatabaseError):  # a full disk must not stop reading
                Token.objects.filter(pk=token.pk).update(used_at=now)
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class MachineAuthentication(BearerAuthentication):
    """For a caller that is not a user. `request.auth` becomes the row that `find` gives for its secret."""

    refusal: str

    def find(self, secret: str) -> Model | None:
        raise NotImplementedError

    def authenticate(self, request: Request) -> tuple[AnonymousUser, Model]:
        if caller := self.find(_bearer_secret(request) or ""):
            return AnonymousUser(), caller
        raise AuthenticationFailed(self.refusal)


class SessionAuthentication(authentication.SessionAuthentication):
    """The contract's frontend sends no CSRF token, so JSON from an origin that we know passes without one."""

    def enforce_csrf(self, request: Request) -> None:
        own = f"{request.scheme}://{request.get_host()}"
        known = {own, *settings.CSRF_TRUSTED_ORIGINS, *settings.CORS_ALLOWED_ORIGINS}
        is_json = request.content_type.lower().startswith("application/json")
        if is_json and request.headers.get("Origin") in known:
            return
        try:
            super().enforce_csrf(request)
        except PermissionDenied:
            raise PermissionDenied(
                gettext(
                    "A change made by session needs a CSRF token, or JSON from this site's own origin "
                    "or one in TIDE_CORS_ORIGINS. Programs should send 'Authorization: Bearer TOKEN'."
                )
            ) from None


class UserThrottle(BaseThrottle):
    def allow_request(self, request: Request, view: object) -> bool:
        self.wait_s = rate_limiter.admit(
            f"api:{rate_limiter.caller(request)}", settings.TIDE_REQUESTS_PER_MINUTE
        )
        return not self.wait_s

    def wait(self) -> int:
        return self.wait_s


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    match_subclasses = True

    def __init__(self, target: BearerAuthentication) -> None:
        super().__init__(target)
        self.name = target.scheme

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class OurSessionScheme(SessionScheme):
    target_class = "tide.api.base.authentication.SessionAuthentication"
    name = "session"
    priority = 0
