from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from hardware.phrases import Phrase
from scheduling.errors import Invalid
from scheduling.services.notifications import inbox, rendering
from tide.common.fields import MAX_ID
from tide.common.filters.events import NoticeFilter
from tide.pages.support import Request, go_back, paginate, render_page


class ReadForm(forms.Form):
    only = forms.IntegerField(required=False, min_value=1, max_value=MAX_ID)
    up_to = forms.IntegerField(required=False, min_value=1, max_value=MAX_ID)


def index(request: Request) -> HttpResponse:
    rows = inbox.notices(request.user)
    filters = NoticeFilter.for_page(request, rows)
    page = paginate(request, filters.qs, per_page=30)
    context = {
        "page": page,
        "notices": inbox.read_out(request.user, page),
        "unread": inbox.unread_count(request.user),
        "unread_only": filters.is_valid() and filters.is_used,
        "newest": rows.values_list("pk", flat=True).first(),
    }
    return render_page(request, "notices/inbox.html", context, fragment="notices/_inbox.html")


def follow(request: Request, pk: int) -> HttpResponse:
    """Go to what a notice is about, which counts as reading it."""
    notice = get_object_or_404(inbox.notices(request.user), pk=pk)
    inbox.mark_read(request.user, only=pk)
    return redirect(rendering.subject(notice.event)[1])


@require_POST
def mark_read(request: Request) -> HttpResponse:
    form = ReadForm(request.POST)
    if not form.is_valid():
        raise Invalid(Phrase("A notice is named by its number."))
    inbox.mark_read(request.user, **form.cleaned_data)
    return go_back(request, "notices")
