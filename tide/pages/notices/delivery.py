"""For admins: e-mail, webhooks, and what could not be delivered."""

from functools import partial

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from scheduling.core.idempotency import idempotent
from scheduling.core.notice_rules import title
from scheduling.models import Delivery, Event, Topic, Webhook
from scheduling.services.notifications import channels
from tide.pages.support import (
    Request,
    edit_view,
    merge_edits,
    paginate,
    posted,
    refusals_as_messages,
    refusals_on,
    render_page,
    succeed,
)

BADGES = {
    "sent": (Phrase("Sent"), "green"),
    "waiting": (Phrase("Waiting"), "grey"),
    "retrying": (Phrase("Retrying"), "amber"),
    "failed": (Phrase("Failed"), "red"),
}


class WebhookForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), max_length=100, help_text=_("Such as the channel that it posts to.")
    )
    format = forms.ChoiceField(
        label=_("Format"), choices=Webhook.Format.choices, initial=Webhook.Format.JSON, required=False
    )
    url = forms.CharField(
        label=_("Address"),
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text=_("It is kept secret: only its host is shown again."),
    )
    bot_secret = forms.CharField(
        label=_("Bot secret"),
        required=False,
        max_length=200,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text=_("For a Feishu or DingTalk bot that checks signatures. Empty keeps a stored one."),
    )
    topics = forms.MultipleChoiceField(
        label=_("Topics"), choices=Topic.choices, widget=forms.CheckboxSelectMultiple
    )
    pool = forms.ModelChoiceField(
        Pool.objects.all(), label=_("Pool"), required=False, empty_label=_("All pools")
    )
    enabled = forms.BooleanField(label=_("Enabled"), required=False)


def index(request: Request) -> HttpResponse:
    require_admin(request.user, channels.MANAGE)
    troubled_only = request.GET.get("show") == "failures"
    rows = (channels.troubled() if troubled_only else Delivery.objects.all()).order_by("-id")
    event = Prefetch("event", Event.objects.select_related("task"))
    page = paginate(request, rows.prefetch_related(event, "user", "webhook"), per_page=25)
    context = {
        "webhooks": Webhook.objects.select_related("pool"),
        "mail_host": settings.TIDE_EMAIL_URL and (settings.EMAIL_HOST or Phrase("a local backend")),
        "sender": settings.DEFAULT_FROM_EMAIL,
        "has_links": bool(settings.TIDE_PUBLIC_URL),
        "page": page,
        "deliveries": [(row, _title(row.event), *BADGES[row.state], row.error) for row in page],
        "troubled": channels.troubled().count(),
        "troubled_only": troubled_only,
    }
    return render_page(request, "notices/delivery.html", context, fragment="notices/_deliveries.html")


def _title(event: Event) -> str:
    """Tests and password links are delivered without a rule."""
    return title(event) or event.message


def _find(request: Request, pk: int) -> Webhook:
    require_admin(request.user, channels.MANAGE)
    return get_object_or_404(Webhook, pk=pk)


@sensitive_post_parameters("url", "bot_secret")
@never_cache
@edit_view
def edit(request: Request, pk: int | None = None) -> HttpResponse:
    require_admin(request.user, channels.MANAGE)
    webhook = None if pk is None else _find(request, pk)
    initial = {"topics": [topic for topic in Topic.values if topic != Topic.TASKS], "enabled": True}
    if webhook:
        initial = forms.model_to_dict(webhook, exclude=["url", "bot_secret"])
    form = WebhookForm(posted(request), initial=initial)
    if webhook:
        form.fields["url"].required = False
        form.fields["url"].help_text = _("Leave it empty to keep the present one.")
        merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            saved = channels.save_webhook(request.user, webhook, **form.cleaned_data)
            if webhook is None:
                return _show_secret(request, saved)
            return succeed(request, Phrase("Saved {name}.", name=saved), "delivery")
    return render(request, "notices/webhook.html", {"form": form, "webhook": webhook})


@require_POST
@never_cache
def replace_secret(request: Request, pk: int) -> HttpResponse:
    """Reloading the answer sends the form again, and shows the same secret."""
    replace = partial(channels.replace_secret, request.user, _find(request, pk))
    key = request.POST.get("idempotency_key", "")
    return _show_secret(request, idempotent(request.user, key, Webhook, pk, replace))


def _show_secret(request: Request, webhook: Webhook) -> HttpResponse:
    return render(request, "notices/webhook_secret.html", {"webhook": webhook})


@require_POST
def remove(request: Request, pk: int) -> HttpResponse:
    webhook = _find(request, pk)
    channels.remove_webhook(request.user, webhook)
    return succeed(request, Phrase("Removed {name}.", name=webhook), "delivery")


@require_POST
def send_test(request: Request, pk: int | None = None) -> HttpResponse:
    with refusals_as_messages(request):
        channels.send_test(request.user, None if pk is None else _find(request, pk))
        messages.success(request, Phrase("A test is on its way. Its result appears under Deliveries."))
    return redirect("delivery")


@require_POST
def retry(request: Request) -> HttpResponse:
    return succeed(request, Phrase("Trying {n:,} again.", n=channels.retry(request.user)), "delivery")
