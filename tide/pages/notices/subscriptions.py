from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from hardware.phrases import Phrase
from scheduling.core.idempotency import idempotent
from scheduling.models import Subscriber, Topic
from scheduling.services.notifications import feed, inbox
from tide.accounts import links
from tide.pages.support import Request, edit_view, merge_edits, posted, succeed


class MailForm(forms.Form):
    topics = forms.MultipleChoiceField(
        label=_("Send me e-mail about"),
        choices=Topic.choices,
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )


@edit_view
def index(request: Request) -> HttpResponse:
    form = _mail_form(request, posted(request))
    if form.is_valid():
        inbox.choose_mail(request.user, form.cleaned_data["topics"])
        return succeed(request, Phrase("Saved."), "account-notices")
    return _page(request, form)


def _mail_form(request: Request, data: QueryDict | None = None) -> MailForm:
    form = MailForm(data, initial={"topics": inbox.mailed_topics(request.user)})
    merge_edits(form)
    return form


def _page(request: Request, form: MailForm, feed_address: str = "") -> HttpResponse:
    context = {
        "form": form,
        "can_mail": bool(settings.TIDE_EMAIL_URL),
        "feed_created_at": inbox.subscriber(request.user).feed_created_at,
        "feed_address": feed_address,
    }
    return render(request, "account/notices.html", context)


@require_POST
@never_cache
def issue_feed(request: Request) -> HttpResponse:
    """Reloading the answer sends the form again. That keeps the address, but cannot show it."""
    address = ""

    def issue() -> Subscriber:
        nonlocal address
        address = links.calendar_feed(request, feed.issue(request.user))
        return Subscriber.objects.get(user=request.user)

    idempotent(request.user, request.POST.get("idempotency_key", ""), Subscriber, "feed", issue)
    return _page(request, _mail_form(request), address)


@require_POST
def revoke_feed(request: Request) -> HttpResponse:
    feed.revoke(request.user, by=request.user)
    return succeed(request, Phrase("Your calendar's address no longer works."), "account-notices")


@login_not_required  # calendar programs cannot sign in, so the key says who is asking
@require_safe
@never_cache
def calendar(request: HttpRequest) -> HttpResponse:
    return HttpResponse(
        feed.calendar(request.GET.get("key", "")), content_type="text/calendar; charset=utf-8"
    )
