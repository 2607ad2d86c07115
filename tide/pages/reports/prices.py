from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from scheduling.core.prices import PriceList, currency
from scheduling.models import Price
from scheduling.services.admin import prices
from tide.common import formats
from tide.pages.support import Request, paginate, posted, refusals_as_messages, refusals_on, succeed


class PriceForm(forms.ModelForm):
    pool = forms.ModelChoiceField(Pool.objects.all(), label=_("Pool"), empty_label=_("Choose a pool"))
    currency = forms.CharField(
        label=_("Currency"),
        max_length=3,
        help_text=_("Three letters, such as EUR or CNY. All prices share it."),
    )

    field_order = ["pool", "gpu_model", "per_gpu_hour", "currency"]

    class Meta:
        model = Price
        fields = ["pool", "gpu_model", "per_gpu_hour", "start"]
        widgets = {"start": forms.DateInput({"type": "date"}, format="%Y-%m-%d")}
        help_texts = {
            "per_gpu_hour": _("Part of a GPU costs its part."),
            "start": _("Past hours keep their price."),
        }


def index(request: Request) -> HttpResponse:
    """Everyone may see what they would pay."""
    table, now, pools = PriceList(), timezone.now(), Pool.objects.in_bulk()
    fleet = [(pools[pool], model, table.at(pool, model, now.timestamp())) for pool, model in prices.boards()]
    page = paginate(request, sorted(table.prices, key=lambda price: (price.since, price.pk), reverse=True))
    rows = [(price, request.user.is_superuser and not prices.is_kept(price, now)) for price in page]
    return render(request, "reports/prices.html", {"fleet": fleet, "page": page, "rows": rows, "now": now})


def new(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("set prices"))
    today = timezone.localdate(timezone=timezone.get_default_timezone())
    linked = {name: request.GET.get(name) for name in ("pool", "gpu_model")}
    form = PriceForm(posted(request), initial={"start": today, "currency": currency(), **linked})
    if form.is_valid():
        with refusals_on(form):
            price = prices.set_price(request.user, **form.cleaned_data)
            return succeed(
                request,
                Phrase("Saved {price} an hour, from {since}.", price=price, since=formats.when(price.since)),
                "prices",
            )
    return render(request, "reports/price_form.html", {"form": form})


@require_POST
def withdraw(request: Request, pk: int) -> HttpResponse:
    with refusals_as_messages(request):
        prices.remove_price(request.user, get_object_or_404(Price, pk=pk))
        messages.success(request, Phrase("The price is withdrawn."))
    return redirect("prices")
