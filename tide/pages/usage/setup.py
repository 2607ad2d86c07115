"""Reporter tokens, and whose each login name is."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from hardware.models import Node, Pool
from hardware.phrases import Phrase, sentences
from scheduling.backends import registry
from scheduling.core.access import require_admin
from scheduling.models import Login, Reporter, User
from scheduling.services.nodes import reporters
from scheduling.services.sync.logins import assign, remove
from scheduling.services.sync.usage import owners
from tide.accounts import links
from tide.pages.support import Request, paginate, posted, refusals_on, succeed

CRON_LINE = (
    "* * * * * root { nvidia-smi -q -x; ps -e -o pid= -o user:64=; } "
    "| curl -q -sS -m 30 -K /etc/tide-reporter.conf --data-binary @-"
)
INSTALL = """\
sudo install -m 600 /dev/stdin /etc/tide-reporter.conf <<END
url = "{url}"
header = "Authorization: Bearer {secret}"
END
sudo install -m 644 /dev/stdin /etc/cron.d/tide-reporter <<'END'
{line}
END"""


class ReporterForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100, help_text=_("To tell it from the others."))
    pool = forms.ModelChoiceField(
        Pool.objects.filter(backend__in=registry.backends_with(takes_reporters=True)),
        label=_("Pool"),
        empty_label=_("Choose one"),
    )
    node = forms.CharField(
        label=_("Only this node"),
        required=False,
        max_length=253,
        help_text=_("With none, one token serves all of the pool's nodes, and each could speak for another."),
    )

    def clean(self) -> dict[str, Any]:
        asked = self.cleaned_data
        asked["scope"] = pool = asked.get("pool")
        if pool and asked.get("node"):
            asked["scope"] = Node.objects.filter(pool=pool, name=asked["node"]).first()
            if not asked["scope"]:
                self.add_error("node", Phrase("{pool} has no node of this name.", pool=pool))
        return asked


class LoginForm(forms.Form):
    name = forms.CharField(label=_("Login name"), max_length=64)
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True),
        to_field_name="username",
        widget=forms.TextInput,  # there may be thousands
        label=_("Belongs to"),
        help_text=_("Their username here."),
        error_messages={"invalid_choice": _("There is no active user of that name.")},
    )
    runs_tasks = forms.BooleanField(
        label=_("Their tasks run as it"),
        required=False,
        help_text=_("On every machine with an agent. They can then do all that this account can."),
    )


@never_cache
def tokens(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("manage reporter tokens"))
    form, install = ReporterForm(posted(request)), ""
    if form.is_valid():
        with refusals_on(form):  # names are unique, so reloading the page that shows a secret is harmless
            made, secret = reporters.issue(
                request.user, form.cleaned_data["name"], form.cleaned_data["scope"]
            )
            origin = links.origin(request)
            url = origin + reverse("usage-report") + ("?node=$(uname -n)" if made.pool else "")
            form, install = ReporterForm(), INSTALL.format(url=url, secret=secret, line=CRON_LINE)
    page = paginate(request, Reporter.objects.select_related("node", "pool"))
    return render(request, "usage/reporters.html", {"form": form, "install": install, "page": page})


@require_POST
def revoke(request: Request, pk: int) -> HttpResponse:
    return succeed(request, Phrase("Revoked {name}.", name=reporters.revoke(request.user, pk)), "reporters")


def logins(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("say whose a login name is"))
    form = LoginForm(posted(request), initial={"name": request.GET.get("name")})
    if form.is_valid():
        with refusals_on(form):
            login = assign(request.user, **form.cleaned_data)
            whose = Phrase("From the next report on, {login} is {user}.", login=login, user=login.user)
            tasks = Phrase("Their tasks run as it.") if login.runs_tasks else ""
            return succeed(request, sentences(whose, tasks), "logins")
    page = paginate(request, Login.objects.select_related("user", "node__pool"))
    return render(
        request, "usage/logins.html", {"form": form, "page": page, "unknown": owners.unknown_logins()}
    )


@require_POST
def forget_login(request: Request, pk: int) -> HttpResponse:
    require_admin(request.user, Phrase("say whose a login name is"))
    return succeed(request, Phrase("Removed {name}.", name=remove(request.user, pk)), "logins")
