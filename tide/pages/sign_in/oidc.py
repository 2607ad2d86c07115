"""OpenID Connect. django-allauth speaks the protocol; who the person then is here is our decision."""

import logging
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST
from requests import RequestException

from hardware.phrases import Phrase
from scheduling.errors import Refusal
from tide.accounts.services import single_sign_on
from tide.pages.sign_in.views import start_session

log = logging.getLogger(__name__)


def _turn_back(request: HttpRequest, reason: str) -> HttpResponse:
    messages.error(request, reason)
    return redirect("account" if request.user.is_authenticated else "sign-in")


@login_not_required
@require_POST
def begin(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        return views.login(request, provider_id)
    except RequestException as error:
        log.warning("Could not reach the identity provider: %s", type(error).__name__)
        return _turn_back(
            request,
            Phrase("{provider} is not answering. Try again in a moment.", provider=settings.TIDE_OIDC_NAME),
        )


class Adapter(DefaultSocialAccountAdapter):
    def list_apps(self, request: HttpRequest, provider: Any = None, client_id: Any = None) -> list[SocialApp]:
        if not settings.TIDE_OIDC_ISSUER or provider not in (None, "sso", "openid_connect"):
            return []
        app = SocialApp(provider="openid_connect", provider_id="sso", name=settings.TIDE_OIDC_NAME)
        app.client_id, app.secret = settings.TIDE_OIDC_CLIENT_ID, settings.TIDE_OIDC_CLIENT_SECRET
        app.settings = {
            "server_url": settings.TIDE_OIDC_ISSUER,
            "scope": settings.TIDE_OIDC_SCOPES,
            "oauth_pkce_enabled": True,
        }
        return [app]

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> NoReturn:
        """Finish here, since allauth's own sign-up and e-mail pages are not part of this site."""
        answers = sociallogin.account.extra_data
        claims = answers.get("id_token", {}) | answers.get("userinfo", {})
        linking = sociallogin.state.get("process") == "connect"
        link_to = request.user if linking and request.user.is_authenticated else None
        try:
            user = single_sign_on.admit(sociallogin.account, claims, link_to=link_to)
        except Refusal as refusal:
            raise ImmediateHttpResponse(_turn_back(request, str(refusal))) from None
        start_session(request, user)
        raise ImmediateHttpResponse(
            redirect(sociallogin.get_redirect_url(request) or settings.LOGIN_REDIRECT_URL)
        )

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, **more: Any
    ) -> NoReturn:
        # The exception's text can quote the provider's reply, tokens included.
        log.warning("Single sign-on failed: %s", type(exception).__name__ if exception else error)
        reason = Phrase(
            "Signing in with {provider} was cancelled or did not complete. Try again.",
            provider=settings.TIDE_OIDC_NAME,
        )
        raise ImmediateHttpResponse(_turn_back(request, reason))
