from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from hardware.models import Pool
from scheduling.core import sharing
from scheduling.engine.parts import LEAST_GPUS
from scheduling.services import nodes, reservations
from scheduling.services.reservations.create import MAX_AMOUNT
from tide.common.fields import GpusInput, offer_mig_profiles
from tide.pages.reservations.forms import Amount, slice_input
from tide.pages.support import LocalDateTimeField, Request, refusals_on

USUAL = {"gpus": "1", "hours": "4"}


class SearchForm(forms.Form):
    gpus = GpusInput(label=_("GPUs"), min_value=LEAST_GPUS, max_value=MAX_AMOUNT)
    hours = forms.FloatField(label=_("Hours"), min_value=0)
    gpu_model = forms.CharField(
        label=_("GPU model"),
        required=False,
        max_length=100,
        widget=forms.TextInput({"list": "models", "placeholder": _("Any"), "autocomplete": "off"}),
    )
    gpu_memory_gib = Amount(_("Memory per GPU (GiB)"), _("Any"))
    gpu_slice_gib = slice_input()
    mig_profile = forms.CharField()
    after = LocalDateTimeField(label=_("Not before"), required=False)

    def __init__(self, data: dict[str, Any]) -> None:
        super().__init__(data)
        offer_mig_profiles(self, sharing.mig_profiles(Pool.objects.all()))
        if not Pool.objects.filter(gpu_sharing=True).exists():
            del self.fields["gpu_slice_gib"]

    def clean_gpu_slice_gib(self) -> float:
        return self.cleaned_data["gpu_slice_gib"] or 0


@require_safe
def find(request: Request) -> HttpResponse:
    form, found = SearchForm(USUAL | request.GET.dict()), None
    if form.is_valid():
        with refusals_on(form):
            found = reservations.find(request.user, reservations.Search(**form.cleaned_data))
    context = {"form": form, "found": found, "models": nodes.known_gpu_models(), "now": timezone.now()}
    return render(request, "reservations/find.html", context)
