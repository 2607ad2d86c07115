from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from hardware.models import Pool
from scheduling.backends import registry
from scheduling.errors import NotFound
from scheduling.models import UseFlag
from scheduling.services.sync.enforcement import stops
from scheduling.services.sync.usage import latest
from tide.common import formats
from tide.pages.support import Request, SearchField, go_back, paginate, refusals_as_messages, render_page

NODES_A_PAGE = 15


class Filters(forms.Form):
    q = SearchField(label=_("Node"))
    pool = forms.ModelChoiceField(
        Pool.objects.filter(backend__in=registry.backends_with(takes_reporters=True)),
        label=_("Pool"),
        required=False,
        empty_label=_("All pools"),
    )
    show = forms.ChoiceField(
        label=_("Show"),
        choices=[("", _("Everything")), *UseFlag.choices, ("faulty", _("Faulty")), ("silent", _("Silent"))],
        required=False,
    )


@require_safe
def index(request: Request) -> HttpResponse:
    filters = Filters(request.GET)
    filters.is_valid()  # a bad filter shows its error, and the others apply
    asked, nodes = filters.cleaned_data, latest.watchable_nodes()
    if asked.get("q"):
        nodes = nodes.filter(name__icontains=asked["q"])
    if asked.get("pool"):
        nodes = nodes.filter(pool=asked["pool"])
    shown = reports = latest.reports().filter(node__in=nodes)
    if asked.get("show") == "silent":
        shown = latest.silent(reports)
    elif asked.get("show") == "faulty":
        shown = latest.faulty(reports)
    elif asked.get("show"):
        shown = latest.flagged(reports, asked["show"])
    context = {
        "filters": filters,
        "is_filtered": any(asked.values()),
        "page": paginate(request, shown, NODES_A_PAGE),
        "counts": latest.counts(reports),
        "silent": latest.silent(reports).count(),
        "nodes": nodes,
        "unwatched": nodes.filter(report=None).count(),
    }
    return render_page(request, "usage/index.html", context, fragment="usage/_readings.html")


@require_POST
def stop(request: Request, pk: int) -> HttpResponse:
    """`at_once` comes from the button, so a page that is out of date never does more than it said."""
    with refusals_as_messages(request):
        try:
            outcome = stops.stop(request.user, pk, at_once="at_once" in request.POST)
        except NotFound as refusal:  # processes end by themselves, so this is no wrong address
            messages.info(request, refusal.message)
        else:
            messages.success(request, formats.worded(outcome))
    return go_back(request, "usage")
