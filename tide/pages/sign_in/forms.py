from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.conf import settings
from django.contrib.auth import forms as auth_forms
from django.utils.translation import gettext_lazy as _

from hardware.phrases import Phrase
from scheduling.models.user import MAX_FULL_NAME

PASSWORD_HELP = _("At least 8 characters, and not a common password.")


@cache
def _zones() -> list[tuple[str, str]]:
    places = {name for name in available_timezones() if "/" in name and not name.startswith("Etc/")}
    return [
        (name, name.replace("_", " ")) for name in ["UTC", *sorted((places | {settings.TIME_ZONE}) - {"UTC"})]
    ]


class TimeZoneField(forms.ChoiceField):
    def __init__(self) -> None:
        super().__init__(
            label=_("Time zone"),
            choices=_zones,
        )


class FullNameField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(
            label=_("Full name"),
            required=False,
            max_length=MAX_FULL_NAME,
            help_text=_("As colleagues know it."),
        )


def password_field(autocomplete: str, **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(strip=False, max_length=1000, widget=widget, **options)


class SignInForm(auth_forms.AuthenticationForm):
    error_messages = {
        **auth_forms.AuthenticationForm.error_messages,
        "invalid_login": _("That username and password do not match an active account. Case matters."),
    }


class SetPasswordForm(auth_forms.SetPasswordForm):
    new_password1 = password_field("new-password", label=_("New password"), help_text=PASSWORD_HELP)
    new_password2 = password_field("new-password", label=_("New password again"))


class ForgottenPasswordForm(forms.Form):
    email = forms.EmailField(label=_("E-mail address"), max_length=254)


class JoinForm(forms.Form):
    username = auth_forms.UsernameField(
        label=_("Username"), max_length=150, help_text=_("Letters, digits and @ . + - _")
    )
    full_name = FullNameField()
    email = forms.EmailField(label=_("E-mail address"), max_length=254, required=False)
    time_zone = TimeZoneField()
    password = password_field("new-password", label=_("Password"), help_text=PASSWORD_HELP)
    password_again = password_field("new-password", label=_("Password again"))

    def clean(self) -> None:
        again = self.cleaned_data.pop("password_again", None)
        if again and again != self.cleaned_data.get("password", again):
            self.add_error("password_again", Phrase("The two passwords differ."))
