"""Adding and editing one node by hand."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from hardware.importers.description import MAX_CPUS, MAX_GPU_MEMORY_GIB, MAX_GPUS, MAX_MEMORY_GIB
from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from scheduling.services import nodes
from scheduling.services.nodes.edit import EDITABLE
from tide.pages.hardware.node_changes import Wording, admins_node, decide
from tide.pages.support import EntriesField, Request, edit_view, merge_edits, posted, refusals_on, succeed


class NodeForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=200)
    address = forms.CharField(label=_("Login address"), required=False, max_length=200)
    type = forms.CharField(
        label=_("Type"), required=False, max_length=100, widget=forms.TextInput({"list": "types"})
    )
    architecture = forms.CharField(label=_("Architecture"), required=False, max_length=50)
    cpus = forms.IntegerField(label=_("CPU threads"), required=False, min_value=0, max_value=MAX_CPUS)
    memory_gib = forms.FloatField(
        label=_("Memory (GiB)"), required=False, min_value=0, max_value=MAX_MEMORY_GIB
    )
    labels = EntriesField(
        label=_("Labels"), help_text=_("One key=value a line. The pool's policies add more.")
    )
    taints = EntriesField(
        label=_("Taints"), help_text=_("One key=value:Effect a line. Work needs a toleration for each.")
    )
    reservable = forms.BooleanField(
        label=_("Reservable"),
        required=False,
        initial=True,
        help_text=_("If not, it takes tasks but no new reservations."),
    )
    is_device = forms.BooleanField(label=_("Edge device"), required=False)

    def clean_labels(self) -> dict[str, str]:
        pairs = [line.partition("=") for line in self.cleaned_data["labels"]]
        labels = {key.strip(): value.strip() for key, _, value in pairs}
        if len(labels) < len(pairs):
            raise forms.ValidationError(Phrase("Two labels cannot have the same key."))
        return labels


class NewNodeForm(NodeForm):
    pool = forms.ModelChoiceField(Pool.objects.all(), label=_("Pool"), empty_label=None)


class KindForm(forms.Form):
    count = forms.IntegerField(label=_("How many"), required=False, min_value=0, max_value=MAX_GPUS)
    model = forms.CharField(
        label=_("Model"), required=False, max_length=100, widget=forms.TextInput({"list": "models"})
    )
    vendor = forms.CharField(label=_("Vendor"), required=False, max_length=50)
    memory_gib = forms.FloatField(
        label=_("GiB each"), required=False, min_value=0, max_value=MAX_GPU_MEMORY_GIB
    )

    def clean(self) -> None:
        if self.cleaned_data.get("model") and self.cleaned_data.get("count", 0) is None:
            self.add_error("count", Phrase("Say how many, or 0."))


KindForms = forms.formset_factory(KindForm, extra=2, max_num=MAX_GPUS, absolute_max=MAX_GPUS)


def add(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("add a node"))
    form = NewNodeForm(posted(request), initial={"pool": request.GET.get("pool")})
    kinds = KindForms(posted(request), prefix="gpus")
    if form.is_valid() and kinds.is_valid():
        with refusals_on(form):
            pool = form.cleaned_data.pop("pool")
            node = nodes.add_node(request.user, pool, form.cleaned_data, nodes.regrouped([], _asked(kinds)))
            return succeed(request, Phrase("Added {node} to {pool}.", node=node, pool=pool), node)
    return _render(request, form=form, kinds=kinds, has_pools=Pool.objects.exists())


@edit_view
def edit(request: Request, pk: int) -> HttpResponse:
    node = admins_node(request, pk)
    gpus = list(node.gpus.all())
    form = NodeForm(posted(request), initial=_as_typed(node))
    kinds = KindForms(posted(request), prefix="gpus", initial=[vars(each) for each in nodes.kinds_of(gpus)])
    merge_edits(form, kinds)
    title, done = Phrase("Edit {name}", name=node), Phrase("Saved {name}.", name=node)
    words, shown = Wording(title, "", Phrase("Save node"), done), None
    if form.is_valid() and kinds.is_valid():
        with refusals_on(form):
            asked = {"fields": form.cleaned_data, "gpus": nodes.regrouped(gpus, _asked(kinds))}
            if (shown := decide(request, node, nodes.edit_node, asked, words, ask_if_harmless=False)) is None:
                return redirect(node)
    return _render(request, form=form, kinds=kinds, node=node, words=words, review=shown)


def _as_typed(node: Node) -> dict[str, Any]:
    labels = "\n".join(f"{key}={value}" for key, value in node.labels.items())
    return forms.model_to_dict(node, EDITABLE) | {"labels": labels, "taints": "\n".join(node.taints)}


def _asked(kinds: forms.BaseFormSet) -> list[nodes.GpuKind]:
    rows = filter(None, kinds.cleaned_data)
    return [nodes.GpuKind(row["count"] or 0, row["model"], row["vendor"], row["memory_gib"]) for row in rows]


def _render(request: Request, **context: object) -> HttpResponse:
    known = {"types": nodes.known_types(), "models": nodes.known_gpu_models()}
    return render(request, "hardware/node_form.html", context | known)
