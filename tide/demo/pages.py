"""The tour, and what the stand-ins received. Without sample data, none of these pages exists."""

import email
import email.policy
import json
import shlex
import sysconfig
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from io import BytesIO
from typing import Any

from django.conf import settings
from django.http import FileResponse, Http404
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from tide.accounts import links
from tide.demo import lab, samples, tour
from tide.demo.stand_ins import received, workstation
from tide.pages.support import Request, paginate

View = Callable[..., HttpResponseBase]
PER_PAGE = 20


def only_in_the_demo(view: View) -> View:
    @wraps(view)
    def guarded(request: Request, **arguments: str) -> HttpResponseBase:
        if not settings.TIDE_IS_DEMO:
            raise Http404
        return view(request, **arguments)

    return guarded


@only_in_the_demo
def show_tour(request: Request) -> HttpResponseBase:
    site = links.origin(request)
    tools = f'export PATH={shlex.quote(sysconfig.get_path("scripts"))}:"$PATH"'
    client_lines = tour.CLIENT_LINES.format(tools=tools, site=site)
    if (account := lab.account()) and request.user.is_superuser:
        client_lines += tour.LAB_LINES.format(agent=shlex.quote(str(workstation.folder())))
    context = {"examples": tour.examples(), "client_lines": client_lines, "lab_account": account}
    if request.user.is_superuser:
        data = shlex.quote(str(settings.TIDE_DATA_DIR))
        context["operator_lines"] = tour.OPERATOR_LINES.format(
            tools=tools, site=site, data=data, token=settings.TIDE_METRICS_TOKEN
        )
    return render(request, "demo/tour.html", context)


@only_in_the_demo
def mail(request: Request) -> HttpResponseBase:
    # Admins only: anyone can give their account another's address, and password links are here.
    require_admin(request.user, Phrase("read the stand-in mailbox"))
    page = paginate(request, received.read(received.MAIL), PER_PAGE)
    return render(request, "demo/mail.html", {"page": page, "letters": list(map(_letter, page))})


def _letter(content: bytes) -> dict[str, Any]:
    message = email.message_from_bytes(content, policy=email.policy.default)
    text = message.get_content().replace("\r\n", "\n").strip()
    at = message["Date"].datetime  # Django writes UTC as -0000, which is read as having no zone
    return {
        "to": message["To"],
        "subject": message["Subject"],
        "at": at.replace(tzinfo=at.tzinfo or UTC),
        "text": text,
    }


@only_in_the_demo
def posts(request: Request) -> HttpResponseBase:
    require_admin(request.user, Phrase("read what the stand-in receiver was sent"))
    page = paginate(request, received.read(received.POSTS), PER_PAGE)
    return render(request, "demo/posts.html", {"page": page, "posts": list(map(_post, page))})


def _post(content: bytes) -> dict[str, Any]:
    post = json.loads(content)
    headers = "".join(f"{name}: {value}\n" for name, value in post["headers"].items())
    text = f"{headers}\n{json.dumps(post['body'], indent=2, ensure_ascii=False)}"
    return post | {"at": datetime.fromtimestamp(post["at"], UTC), "text": text}


@only_in_the_demo
def sample(request: Request, name: str) -> HttpResponseBase:
    content = BytesIO(samples.upload(name, timezone.now()))
    return FileResponse(content, as_attachment=True, filename=f"{name}.csv")
