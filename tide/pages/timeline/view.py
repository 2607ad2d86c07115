from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from hardware.models import Node, Pool
from scheduling.core import capacity
from scheduling.core.access import find_pool
from scheduling.errors import Invalid, NotFound
from scheduling.services.reports.timeline import node_ids
from tide.pages.support import Request, SearchField, paginate, render_page
from tide.pages.timeline import strips
from tide.pages.timeline.drawing import Timeline
from tide.pages.timeline.window import Window

NODES_PER_PAGE = 128


class Options(forms.Form):
    pool = forms.CharField(required=False)
    q = SearchField(_("Node or GPU model"))
    closed = forms.BooleanField(label=_("Closed requests"), required=False)
    tall = forms.BooleanField(label=_("Tall rows"), required=False)


@require_safe
def timeline(request: Request) -> HttpResponse:
    form = Options(request.GET)
    form.is_valid()
    options = form.cleaned_data
    pools = list(Pool.objects.select_related("site"))
    if not pools:
        return render(request, "timeline/page.html")
    gpus = capacity.sizes()
    pool = _chosen(request, options.get("pool", ""), pools, gpus)
    page = paginate(request, node_ids(pool, options.get("q", "")), NODES_PER_PAGE)
    nodes = Node.objects.only("name", "state").in_bulk(list(page))
    window = Window.asked(request.GET, "days")
    drawing = Timeline(
        pool, [nodes[pk] for pk in page], window, closed=options["closed"], tall=options["tall"]
    )
    if gpus.get(pool.pk):
        drawing.strips.append(strips.load(pool, gpus[pool.pk], window))
    tabs = [(each, gpus.get(each.pk, 0)) for each in pools]
    context = {"timeline": drawing, "pool": pool, "tabs": tabs, "form": form, "page": page}
    return render_page(request, "timeline/page.html", context, fragment="timeline/_drawing.html")


def _chosen(request: Request, asked: str, pools: list[Pool], gpus: dict[str, int]) -> Pool:
    """The one asked for, or else that of the viewer's last request, or else the largest."""
    wanted = asked or request.user.reservations.values_list("pool", flat=True).first()
    if not wanted:
        return max(pools, key=lambda pool: (pool.is_open, gpus.get(pool.pk, 0)))
    try:
        return next((pool for pool in pools if pool.pk == wanted), None) or find_pool(wanted)
    except Invalid as unknown:
        raise NotFound(str(unknown)) from None
