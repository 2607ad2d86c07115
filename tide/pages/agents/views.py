from functools import cache
from urllib.parse import urlsplit

from django import forms
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.backends.registry import capabilities
from scheduling.core.access import require_admin
from scheduling.services.nodes import agents
from tide.accounts import links
from tide.agent import packing
from tide.pages.support import Request, paginate, posted, refusals_on, succeed

PROGRAMS = {"tide-agent": cache(packing.agent), "tidectl": cache(packing.tidectl)}
INSTALL = """\
sudo curl -fsS -o /usr/local/sbin/tide-agent {agent}
sudo curl -fsS -o /usr/local/bin/tidectl {tidectl}
sudo chmod 755 /usr/local/sbin/tide-agent /usr/local/bin/tidectl
echo {secret} | sudo /usr/local/sbin/tide-agent join {origin}"""


class TokenForm(forms.Form):
    pool = forms.CharField(
        label=_("Pool"),
        max_length=100,
        help_text=_("A new name makes a pool. A manual pool becomes an agent pool, and keeps its bookings."),
    )
    hours = forms.IntegerField(
        label=_("Good for (hours)"), min_value=1, max_value=agents.MAX_TOKEN_HOURS, initial=agents.TOKEN_HOURS
    )


@never_cache
def tokens(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("add workstations"))
    lab = Pool.find("lab")
    suggestion = "" if lab and not capabilities(lab).takes_reporters else "lab"  # only workstations do
    form = TokenForm(posted(request), initial={"pool": request.GET.get("pool", suggestion)})
    context: dict[str, object] = {"form": form}
    if form.is_valid():
        with refusals_on(form):
            asked = form.cleaned_data
            _token, secret = agents.issue_token(request.user, asked["pool"], hours=asked["hours"])
            context |= installation(request, secret)
    return render(request, "agents/tokens.html", context | {"page": paginate(request, agents.valid_tokens())})


def installation(request: Request, secret: str, *options: str) -> dict[str, object]:
    """The context of templates/agents/_install.html."""
    origin = links.origin(request)
    agent, tidectl = (origin + reverse("download", args=[name]) for name in PROGRAMS)
    lines = INSTALL.format(agent=agent, tidectl=tidectl, secret=secret, origin=origin)
    return {"install": " ".join([lines, *options]), "is_plain_http": urlsplit(origin).scheme == "http"}


@require_POST
def revoke_token(request: Request, pk: int) -> HttpResponse:
    token = agents.revoke_token(request.user, pk)
    done = Phrase("Revoked the join token for {pool}.", pool=token.pool)
    return succeed(request, done, "join-tokens")


@require_POST
def revoke_credential(request: Request, pk: int) -> HttpResponse:
    agents.revoke(request.user, node := get_object_or_404(Node, pk=pk))
    return succeed(request, Phrase("Revoked the credential of {node}.", node=node), node)


@login_not_required
@require_safe
def download(request: HttpRequest, name: str) -> HttpResponse:
    """The programs hold nothing of this installation, and a machine needs them before it has a credential."""
    if name not in PROGRAMS:
        raise Http404
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HttpResponse(PROGRAMS[name](), content_type="application/octet-stream", headers=headers)
