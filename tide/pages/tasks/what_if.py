"""Asking how the last days would have gone with more GPUs, or under other rules. For admins."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from hardware.phrases import Phrase
from scheduling.core import access
from scheduling.models import Group, Scheduler, WhatIf
from scheduling.models.scheduler import POLICY_FIELDS
from scheduling.replay.comparison import COPIES, MAX_COPIES
from scheduling.replay.variants import MAX_AMOUNT, TERMS, Change
from scheduling.services.queue import history, what_if
from tide.pages.support import Request, posted, refusals_on, render_page
from tide.pages.support.responses import is_htmx
from tide.pages.tasks import comparisons
from tide.pages.tasks.listing import TASK_POOLS

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


def amount(label: "StrOrPromise", least: int = 0, **options: Any) -> forms.IntegerField:
    return forms.IntegerField(label=label, min_value=least, max_value=MAX_AMOUNT, required=False, **options)


class Question(forms.Form):
    gpus = amount(_("More GPUs"), initial=16, help_text=_("In nodes like the pool's commonest."))
    pool = forms.ModelChoiceField(TASK_POOLS, label=_("Pool"), required=False, empty_label=_("The largest"))
    days = forms.IntegerField(
        label=_("Over the last (days)"), initial=what_if.DAYS, min_value=1, max_value=history.MAX_DAYS
    )
    group = forms.ModelChoiceField(
        Group.objects.all(), label=_("Group"), required=False, empty_label=_("None")
    )
    weight, quota = amount(_("Weight"), least=1), amount(_("GPU quota"))
    guarantee, ceiling = amount(_("Guaranteed GPUs")), amount(_("GPU ceiling"))
    copies = forms.IntegerField(
        label=_("Copies"),
        initial=COPIES,
        min_value=1,
        max_value=MAX_COPIES,
        help_text=_("Each has its arrivals moved by seconds."),
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        stored = Scheduler.get()
        for name, field in forms.fields_for_model(Scheduler, POLICY_FIELDS).items():
            hint = forms.NumberInput({"placeholder": f"{getattr(stored, name):g}", "step": "any"})
            self.fields[name] = forms.FloatField(label=field.label, required=False, widget=hint)

    @property
    def terms(self) -> list[forms.BoundField]:
        return [self[name] for name in ("group", *TERMS)]

    @property
    def parameters(self) -> list[forms.BoundField]:
        return [self[name] for name in (*POLICY_FIELDS, "copies")]

    def clean(self) -> None:
        if not self.cleaned_data.get("group") and any(self.cleaned_data.get(k) is not None for k in TERMS):
            self.add_error("group", Phrase("Choose the group whose terms would change."))

    def changes(self) -> list[Change]:
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        pool = given["pool"].pk if "pool" in given else ""
        return [
            *([Change("gpus", pool, given["gpus"])] if given.get("gpus") else []),
            *(Change(kind, given["group"].name, given[kind]) for kind in TERMS if kind in given),
            *(Change("policy", name, given[name]) for name in POLICY_FIELDS if name in given),
        ]


def page(request: Request) -> HttpResponse:
    access.require_admin(request.user, what_if.ASKING)
    questions = {str(each.pk): each for each in WhatIf.objects.defer("answer").select_related("asked_by")}
    key = request.GET.get("id", next(iter(questions), ""))
    shown = WhatIf.objects.filter(pk=key).first() if key in questions else None
    if "id" in request.GET and not shown:
        messages.warning(request, Phrase("That question has been deleted."))
        if is_htmx(request):  # its progress was on show
            return HttpResponse(headers={"HX-Redirect": reverse("what-if")})
        return redirect("what-if")
    if shown and request.POST.get("action") == "delete":
        what_if.delete(request.user, shown)
        return redirect("what-if")
    comparison = what_if.comparison_of(shown) if shown else None
    if comparison and "download" in request.GET:
        headers = {"Content-Disposition": f'attachment; filename="what-if-{key}.html"'}
        return HttpResponse(comparisons.self_contained(comparison), headers=headers)
    form = Question(posted(request))
    if form.is_valid():
        with refusals_on(form):
            asked = what_if.ask(
                request.user, [form.changes()], form.cleaned_data["days"], form.cleaned_data["copies"]
            )
            return redirect(f"{reverse('what-if')}?id={asked.pk}")
    context = {
        "form": form,
        "question": shown,
        "title": shown and what_if.title_of(shown),
        "others": [(each, what_if.title_of(each)) for each in questions.values() if each != shown],
        **(comparisons.context(comparison) if comparison else {}),
    }
    return render_page(request, "queue/what_if.html", context, fragment="queue/_what_if.html")
