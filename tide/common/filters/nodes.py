from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from django import forms
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils.translation import gettext_lazy as _

from hardware.importers.description import MAX_CPUS, MAX_GPU_MEMORY_GIB, MAX_GPUS, MAX_MEMORY_GIB
from hardware.models import Gpu, Node, Pool, Site
from hardware.names import caseless, name_key
from hardware.phrases import Phrase, sentences
from scheduling.errors import Invalid
from scheduling.services.nodes import catalogue
from tide.common.filters.base import (
    FlagFilter,
    FloatFilter,
    IntegerFilter,
    ListFilter,
    TextFilter,
    pool_select,
    search_filter,
    select,
)

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

SORTS = {
    "name": "name",
    "site": "pool__site__key",
    "pool": "pool__key",
    "type": "type",
    "state": "state",
    "gpus": "gpu_count",
    "free_gpus": "free_gpus",
    "gpu_model": "gpu_model",
    "gpu_memory": "gpu_memory_gib",
    "cpus": "cpus",
    "memory": "memory_gib",
}
NOUNS = {
    "site": Phrase("site"),
    "pool": Phrase("pool"),
    "type": Phrase("type"),
    "state": Phrase("state"),
    "sort": Phrase("sort"),
}
Nodes = QuerySet[Node]


def _either(label: "StrOrPromise", yes: "StrOrPromise", no: "StrOrPromise", **options: Any) -> FlagFilter:
    return FlagFilter(label=label, widget=select(_("Any"), lambda: [("true", yes), ("false", no)]), **options)


class NodeFilter(ListFilter):
    """Over `every_node`. An unknown site, pool, type, state or sort raises `Invalid`, listing those known."""

    page_filters = (
        *("search", "site", "pool", "gpu_model", "least_gpus", "free_now", "type", "is_device", "has_gpus"),
        *("least_gpu_memory_gib", "least_cpus", "least_memory_gib", "reservable", "state"),
        *("all_devices", "sort"),
    )

    search = search_filter(
        _("Name, processor, address…"), method="_search", help_text="Every word must occur."
    )
    name = TextFilter(max_length=200, help_text="The whole name.")
    site = TextFilter(
        label=_("Site"),
        method="_site",
        widget=select(_("All sites"), lambda: Site.objects.values_list("name", "name")),
    )
    pool = TextFilter(
        label=_("Pool"), method="_pool", widget=pool_select(_("All pools")), help_text="Its id or name."
    )
    type = TextFilter(
        label=_("Type"),
        method="_type",
        widget=select(_("Any"), lambda: [(each, each) for each in catalogue.known_types()]),
        help_text="One of the known types.",
    )
    state = TextFilter(
        label=_("State"),
        method="_state",
        widget=select(_("Not retired"), lambda: Node.State.choices),
        help_text="By default, all but retired.",
    )
    is_device = _either(_("Kind"), _("Edge devices"), _("Machines"))
    has_gpus = _either(_("GPUs"), _("With GPUs"), _("Without GPUs"), method="_has_gpus")
    gpu_model = TextFilter(
        label=_("GPU model"),
        method="_applied_later",
        widget=forms.TextInput({"list": "models", "placeholder": _("Any")}),
        help_text="Any part of its name.",
    )
    gpu_vendor = TextFilter(label=_("GPU vendor"), method="_applied_later")
    least_gpus = IntegerFilter("gpu_count", "gte", label=_("Least GPUs"), max_value=MAX_GPUS)
    least_gpu_memory_gib = FloatFilter(
        label=_("Least GiB per GPU"), method="_applied_later", max_value=MAX_GPU_MEMORY_GIB
    )
    least_cpus = IntegerFilter("cpus", "gte", label=_("Least CPU threads"), max_value=MAX_CPUS)
    least_memory_gib = FloatFilter(
        "memory_gib", "gte", label=_("Least memory (GiB)"), max_value=MAX_MEMORY_GIB
    )
    reservable = _either(_("Reservable"), _("Yes"), _("No"))
    free_now = FlagFilter("is_free", label=_("Free now"), help_text="In service, with nothing at all on it.")
    all_devices = FlagFilter(
        label=_("Also devices that I may not book"),
        method="_applied_later",
        help_text="Also devices that you may not book.",
    )
    sort = TextFilter(
        label=_("Sort"),
        method="_sort",
        widget=forms.HiddenInput,
        help_text=f"One of {', '.join(SORTS)}; after - for descending.",
    )

    def filter_queryset(self, rows: Nodes) -> Nodes:
        """Applies the defaults, and the conditions that one and the same GPU must meet."""
        asked = self.form.cleaned_data
        rows = super().filter_queryset(rows.order_by("name"))
        if not asked.get("state"):
            rows = rows.exclude(state=Node.State.RETIRED)
        if not asked.get("all_devices"):
            rows = catalogue.without_barred(rows, self.request.user)
        gpu = Q()
        if model := asked.get("gpu_model"):
            gpu &= Q(model__in=catalogue.gpu_models_like(model))
        if vendor := asked.get("gpu_vendor"):
            gpu &= Q(vendor__iexact=name_key(vendor))
        if memory_gib := asked.get("least_gpu_memory_gib"):
            gpu &= Q(memory_gib__gte=memory_gib)
        return rows.filter(_has_gpu(gpu)) if gpu else rows

    def _applied_later(self, rows: Nodes, name: str, value: object) -> Nodes:
        """For the filters that `filter_queryset` applies."""
        return rows

    def _search(self, rows: Nodes, name: str, text: str) -> Nodes:
        return rows.filter(catalogue.mentioning(text))

    def _site(self, rows: Nodes, name: str, value: str) -> Nodes:
        if not (site := Site.named(value)):
            raise _unknown(name, value, Site.objects.values_list("name", flat=True))
        return rows.filter(pool__site=site)

    def _pool(self, rows: Nodes, name: str, value: str) -> Nodes:
        if not (pool := Pool.find(value)):
            raise _unknown(name, value, Pool.objects.values_list("name", flat=True))
        return rows.filter(pool=pool)

    def _type(self, rows: Nodes, name: str, value: str) -> Nodes:
        known = catalogue.known_types(self.form.cleaned_data.get("is_device"))
        if not (wanted := [each for each in known if caseless(each) == caseless(value)]):
            raise _unknown(name, value, known)
        return rows.filter(type__in=wanted)

    def _state(self, rows: Nodes, name: str, value: str) -> Nodes:
        if value not in Node.State.values:
            raise _unknown(name, value, Node.State.values)
        return rows.filter(state=value)

    def _has_gpus(self, rows: Nodes, name: str, wanted: bool) -> Nodes:
        return rows.filter(_has_gpu() if wanted else ~_has_gpu())

    def _sort(self, rows: Nodes, name: str, value: str) -> Nodes:
        if (key := value.removeprefix("-") or "name") not in SORTS:
            raise _unknown(name, value, SORTS)
        column = F(SORTS[key])
        direction = column.desc if value.startswith("-") else column.asc
        return rows.order_by(direction(nulls_last=True), "name")


def _has_gpu(*conditions: Q) -> Exists:
    return Exists(Gpu.objects.filter(*conditions, node=OuterRef("pk")))


def _unknown(field: str, value: str, known: Iterable[str]) -> Invalid:
    names = list(known)
    choices = Phrase("Choose one of: {names}.", names=names) if names else Phrase("None is known yet.")
    problem = Phrase("There is no {what} {value!r}.", what=NOUNS[field], value=value)
    return Invalid.at(field, sentences(problem, choices))
