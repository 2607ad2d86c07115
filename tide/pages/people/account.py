"""My account."""

from typing import Any

from allauth.socialaccount.models import SocialAccount
from django import forms
from django.conf import settings
from django.contrib.auth import authenticate, update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import translation
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from hardware.phrases import Phrase
from scheduling.core import default_projects, ledger
from scheduling.core.access import profile_of
from scheduling.errors import Forbidden, Invalid
from scheduling.services.sync import logins
from tide.accounts import links
from tide.accounts.services import passwords, tokens, users
from tide.pages.sign_in.forms import FullNameField, SetPasswordForm, TimeZoneField, password_field
from tide.pages.support import Request, merge_edits, posted, refusals_on, succeed


class ProfileForm(forms.Form):
    full_name = FullNameField()
    time_zone = TimeZoneField()
    language = forms.ChoiceField(
        label=_("Language"),
        choices=[("", _("As my browser")), *settings.LANGUAGES],
        required=False,
        help_text=_("For pages and mail. The Chinese translation was made by a model."),
    )
    email = forms.EmailField(
        label=_("E-mail address"),
        max_length=254,
        required=False,
        help_text=_("For notices and password links."),
    )
    current_password = password_field(
        "current-password",
        label=_("Current password"),
        required=False,
        help_text=_("Needed only to change the address."),
    )


class ChangePasswordForm(SetPasswordForm):
    current_password = password_field("current-password", label=_("Current password"))
    field_order = ["current_password"]


class TokenForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), max_length=100, help_text=_("Where it will be used, such as “laptop” or “CI”.")
    )


def _require_password(request: Request, form: Any) -> None:
    """Through `authenticate`, so that guesses made from an open session count towards the limit too."""
    password = form.cleaned_data["current_password"]
    if not password or not authenticate(request, username=request.user.username, password=password):
        raise Invalid.at("current_password", Phrase("Enter your current password to make this change."))


def _profile_form(request: Request) -> ProfileForm:
    user = request.user
    initial = {
        "full_name": user.full_name,
        "time_zone": user.time_zone,
        "email": user.email,
        "language": user.language,
    }
    form = ProfileForm(posted(request), initial=initial)
    if not user.has_usable_password():
        del form.fields["current_password"]
    merge_edits(form)
    return form


@sensitive_post_parameters()
def profile(request: Request) -> HttpResponse:
    user = request.user
    form = _profile_form(request)
    if form.is_valid():
        with refusals_on(form):
            # Whoever can change the address can have a password link sent to it.
            if "email" in form.changed_data and user.has_usable_password():
                _require_password(request, form)
            with ledger.locked():  # not an `edit_view`, as checking a password is too slow for the lock
                user.refresh_from_db()
                if (form := _profile_form(request)).is_valid():
                    typed = form.cleaned_data
                    users.set_full_name(user, typed["full_name"], by=user)
                    users.set_profile(
                        user, time_zone=typed["time_zone"], email=typed["email"], language=typed["language"]
                    )
                    translation.activate(user.mail_language)
                    return succeed(request, Phrase("Saved."), "account")
    context = {
        "form": form,
        "profile": profile_of(user),
        "default_project": default_projects.name_for(user),
        "provider": settings.TIDE_OIDC_NAME if settings.TIDE_OIDC_ISSUER else "",
        "linked": SocialAccount.objects.filter(user=user).exists(),
    }
    return render(request, "account/profile.html", context)


@sensitive_post_parameters()
def password(request: Request) -> HttpResponse:
    if not request.user.has_usable_password():
        raise Forbidden(Phrase("You sign in through an identity provider, so change your password there."))
    form = ChangePasswordForm(request.user, posted(request))
    if form.is_valid():
        with refusals_on(form):
            _require_password(request, form)
            passwords.change(request.user, form.cleaned_data["new_password1"])
            update_session_auth_hash(request, request.user)
            return succeed(
                request,
                Phrase("Your password is changed, and your other sessions are signed out."),
                "account",
            )
    return render(request, "account/password.html", {"form": form})


@never_cache
def api_tokens(request: Request) -> HttpResponse:
    form, secret = TokenForm(posted(request)), ""
    live = request.user.tokens.filter(revoked_at=None).order_by("-pk")
    if form.is_valid():
        with refusals_on(form):
            name = form.cleaned_data["name"]
            # This makes it harmless to reload the page that shows the secret.
            if live.filter(name=name).exists():
                raise Invalid.at(
                    "name", Phrase("You already have a token called {name}. Choose another name.", name=name)
                )
            form, secret = TokenForm(), tokens.issue(request.user, name)
    context = {"form": form, "secret": secret, "tokens": live}
    return render(request, "account/tokens.html", context)


@require_POST
def revoke_token(request: Request, pk: int) -> HttpResponse:
    return succeed(request, Phrase("Revoked {name}.", name=tokens.revoke(request.user, pk)), "account-tokens")


@require_safe
def unix_accounts(request: Request) -> HttpResponse:
    context = {
        "logins": request.user.logins.filter(runs_tasks=True).select_related("node__pool"),
        "commands": f"tidectl login {links.origin(request)}\ntidectl link",
    }
    return render(request, "account/logins.html", context)


@require_POST
def unlink(request: Request, pk: int) -> HttpResponse:
    return succeed(
        request, Phrase("Unlinked {name}.", name=logins.remove(request.user, pk)), "account-logins"
    )
