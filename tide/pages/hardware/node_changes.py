"""Every page that takes capacity away from one node. Each is a form and a service; `decide` does the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from scheduling.models import Project
from scheduling.services import nodes
from tide.pages.hardware.review import Review, review, tell
from tide.pages.support import (
    LocalDateTimeField,
    Request,
    RowsField,
    edit_view,
    merge_edits,
    posted,
    refusals_on,
)
from tide.pages.support.evictions import ConfirmsEvictions

USUAL_WINDOW = timedelta(hours=4)


@dataclass(frozen=True)
class Wording:
    title: str
    lead: str
    confirm: str
    done: str
    wait: str = Phrase("The node takes no new work. The change is made once this work is over, expected by")
    put_off: str = Phrase("The node is draining. The change is made once its work is over, expected by")


class ReasonForm(forms.Form):
    reason = forms.CharField(
        label=_("Reason"), required=False, max_length=200, help_text=_("Everyone can read this.")
    )


class MaintenanceForm(ReasonForm):
    start = LocalDateTimeField(label=_("Start"))
    end = LocalDateTimeField(label=_("End"))
    field_order = ["start", "end"]


class MigrationForm(ConfirmsEvictions):
    target = forms.ModelChoiceField(
        Pool.objects.none(), label=pgettext_lazy("target", "New pool"), empty_label=_("Choose a pool")
    )

    def __init__(self, data: Any, node: Node) -> None:
        super().__init__(data)
        others = node.pool.site.pools.exclude(pk=node.pool_id)
        self.fields["target"].queryset = others  # type: ignore[attr-defined]
        if not others:
            self.fields["target"].help_text = _("Its site has no other pool yet. Create one first.")


class AccessForm(forms.Form):
    owner = forms.ModelChoiceField(
        Project.objects.all(), label=_("Owning project"), required=False, empty_label=_("None")
    )
    authorised = RowsField(
        Project.objects.all(),
        label=_("Authorised projects"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    open_to_all = forms.BooleanField(
        label=_("Every project may book it"),
        required=False,
        help_text=_("Clear this to keep it to those above."),
    )

    def clean_authorised(self) -> list[Project]:
        return list(self.cleaned_data["authorised"])


def admins_node(request: Request, pk: int) -> Node:
    require_admin(request.user, Phrase("change nodes"))
    return get_object_or_404(Node.objects.select_related("pool__site"), pk=pk)


def migrate(request: Request, pk: int) -> HttpResponse:
    node = admins_node(request, pk)
    lead = Phrase(
        "It leaves {pool}, and swaps that pool's labels and taints for the new one's.", pool=node.pool
    )
    words = Wording(
        Phrase("Migrate {node}", node=node), lead, Phrase("Migrate"), Phrase("{node} has moved.", node=node)
    )
    return _page(request, node, MigrationForm(posted(request), node), nodes.migrate, words)


def maintenance(request: Request, pk: int) -> HttpResponse:
    node = admins_node(request, pk)
    start = timezone.now().replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    form = MaintenanceForm(posted(request), initial={"start": start, "end": start + USUAL_WINDOW})
    words = Wording(
        Phrase("Maintenance of {node}", node=node),
        Phrase(
            "The node takes no work in this window. Times are in {time_zone}.",
            time_zone=request.user.time_zone,
        ),
        Phrase("Schedule maintenance"),
        Phrase("The maintenance is scheduled."),
        wait=Phrase("The window keeps its length, and is put off until"),
        put_off=Phrase("The maintenance is scheduled, but put off until"),
    )
    return _page(request, node, form, lambda *to, **asked: nodes.schedule_maintenance(*to, **asked)[1], words)


def take_out(request: Request, pk: int) -> HttpResponse:
    node = admins_node(request, pk)
    lead = Phrase("Until you bring it back. If you know when that will be, schedule maintenance instead.")
    words = Wording(
        Phrase("Take {what} out of service", what=node),
        lead,
        Phrase("Take out of service"),
        Phrase("{what} is out of service.", what=node),
    )
    return _page(request, node, ReasonForm(posted(request)), nodes.take_out_of_service, words)


def take_gpu_out(request: Request, pk: int, index: int) -> HttpResponse:
    node = admins_node(request, pk)
    gpu = get_object_or_404(node.gpus, index=index)
    lead = Phrase("The node's other GPUs stay in service.")
    words = Wording(
        Phrase("Take {what} out of service", what=gpu),
        lead,
        Phrase("Take out of service"),
        Phrase("{what} is out of service.", what=gpu),
    )
    return _page(
        request, node, ReasonForm(posted(request)), nodes.take_gpu_out_of_service, words, index=index
    )


def retire(request: Request, pk: int) -> HttpResponse:
    node = admins_node(request, pk)
    lead = Phrase("It leaves lists, exports and capacity. Its history stays, and it can be brought back.")
    words = Wording(
        Phrase("Retire {node}", node=node), lead, Phrase("Retire"), Phrase("{node} is retired.", node=node)
    )
    return _page(request, node, forms.Form(posted(request)), nodes.retire, words)


@edit_view
def access(request: Request, pk: int) -> HttpResponse:
    node = admins_node(request, pk)
    now = getattr(node, "access", None)
    initial = forms.model_to_dict(now) if now else {"open_to_all": True}
    lead = Phrase("Only these projects may book it, and lists hide it from everyone else.")
    words = Wording(
        Phrase("Who may book {node}", node=node), lead, Phrase("Save"), Phrase("Saved who may book it.")
    )
    form = AccessForm(posted(request), initial=initial)
    merge_edits(form)
    return _page(request, node, form, nodes.set_device_access, words)


def _page(
    request: Request,
    node: Node,
    form: forms.Form,
    service: Callable[..., nodes.Impact],
    words: Wording,
    **fixed: object,
) -> HttpResponse:
    shown = None
    if form.is_valid():
        with refusals_on(form):
            if (shown := decide(request, node, service, form.cleaned_data | fixed, words)) is None:
                return redirect(node)
    return render(
        request, "hardware/loss.html", {"node": node, "form": form, "words": words, "review": shown}
    )


def decide(
    request: Request,
    node: Node,
    service: Callable[..., nodes.Impact],
    asked: Mapping[str, Any],
    words: Wording,
    *,
    ask_if_harmless: bool = True,
) -> Review | None:
    """What the admin has to see before the change is made, or None once it is made or declined."""

    def attempt(handling: nodes.Handling, preview: bool = True) -> nodes.Impact:
        return service(request.user, node, **asked, handling=handling, preview=preview)

    impact = attempt(nodes.Handling.REFUSE)
    seen = review(request, asked, impact, lambda: attempt(nodes.Handling.WAIT))
    if seen.handling is None and (ask_if_harmless or impact.affects_anyone):
        return seen
    if seen.is_declined:
        messages.info(request, Phrase("Nothing was changed."))
    else:
        tell(request, words.done, seen.carry_out(lambda handling: attempt(handling, False)), words.put_off)
    return None
