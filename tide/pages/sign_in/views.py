"""The pages that people see before they are signed in."""

from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth import views as auth_views
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from hardware.phrases import Phrase
from scheduling.models import User
from scheduling.models.user import password_tokens
from tide.accounts import links
from tide.accounts.models import Invitation
from tide.accounts.services import invitations, join_links, passwords
from tide.pages.sign_in.forms import ForgottenPasswordForm, JoinForm, SetPasswordForm, SignInForm
from tide.pages.support import posted, refusals_on, succeed


def start_session(request: HttpRequest, user: User) -> None:
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")


def _provider() -> str:
    return settings.TIDE_OIDC_NAME if settings.TIDE_OIDC_ISSUER else ""


class SignIn(auth_views.LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(provider=_provider(), nobody_yet=not User.objects.exists(), **context)


class SetPassword(auth_views.PasswordResetConfirmView):
    template_name = "accounts/set_password.html"
    form_class = SetPasswordForm
    token_generator = password_tokens

    def form_valid(self, form: SetPasswordForm) -> HttpResponse:
        passwords.change(form.user, form.cleaned_data["new_password1"])
        return succeed(
            self.request, Phrase("The password of {user} is set. Sign in with it.", user=form.user), "sign-in"
        )


@login_not_required
def forgotten_password(request: HttpRequest) -> HttpResponse:
    form = ForgottenPasswordForm(posted(request))
    if settings.TIDE_EMAIL_URL and form.is_valid():
        passwords.ask_for_reset_links(form.cleaned_data["email"], links.origin(request))
        return succeed(
            request, Phrase("If an account has that address, a link is on its way to it."), "sign-in"
        )
    context = {"form": form, "can_mail": bool(settings.TIDE_EMAIL_URL)}
    return render(request, "accounts/forgotten_password.html", context)


@login_not_required
@sensitive_post_parameters()
@never_cache
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = invitations.find(secret)
    if invitation.is_join_link and (request.user.is_authenticated or not invitation.creates_accounts):
        return _join_with_account(request, secret, invitation)
    form = JoinForm(posted(request), initial={"time_zone": settings.TIME_ZONE})
    if form.is_valid():
        with refusals_on(form):
            user = invitations.accept(secret, **form.cleaned_data)
            start_session(request, user)
            return succeed(
                request,
                Phrase("Welcome, {user}. Your account is ready.", user=user),
                settings.LOGIN_REDIRECT_URL,
            )
    return render(request, "accounts/join.html", {"form": form, "invitation": invitation})


def _join_with_account(request: HttpRequest, secret: str, invitation: Invitation) -> HttpResponse:
    if request.method == "POST" and isinstance(request.user, User):
        project = join_links.join(secret, request.user)
        return succeed(request, Phrase("You are in {project}.", project=project), "project", project.pk)
    return render(request, "accounts/join_project.html", {"invitation": invitation, "provider": _provider()})
