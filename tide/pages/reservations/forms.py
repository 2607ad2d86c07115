"""The request form, and its variant for a stored reservation. Fields are named as in ReservationSpec."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from django import forms
from django.db.models import Q
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from hardware.models import Gpu, Node, Pool
from hardware.phrases import Phrase
from scheduling.core import sharing
from scheduling.core.access import managed_projects
from scheduling.models import Reservation, Series, User
from scheduling.services import reservations
from scheduling.services.reservations import Repeat, ReservationSpec, node_counts
from scheduling.services.reservations.create import MAX_AMOUNT, TEXTS
from scheduling.services.reservations.lifecycle import MAX_REASON
from tide.common.fields import GpusInput, offer_mig_profiles
from tide.pages.support import EntriesField, IdempotencyKeyField, LocalDateTimeField, merge_edits
from tide.pages.support.features import FollowsPools, OfferingSelect, of_pools

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

ASK_FIELDS = {field.name for field in fields(ReservationSpec)}


class Amount(forms.IntegerField):
    """Empty is none."""

    def __init__(self, label: "StrOrPromise", placeholder: "StrOrPromise" = "", **options: Any) -> None:
        widget = forms.NumberInput({"placeholder": placeholder})
        limits: dict[str, Any] = {"required": False, "min_value": 0, "max_value": MAX_AMOUNT}
        super().__init__(label=label, widget=widget, **limits | options)

    def clean(self, value: Any) -> int:
        return super().clean(value) or 0


def slice_input() -> forms.FloatField:
    return forms.FloatField(
        label=_("Or a slice of one GPU (GiB)"), required=False, min_value=0, max_value=MAX_AMOUNT
    )


class UsablePools:
    """The open pools and the one that is chosen already, read once for a form and its preview."""

    def __init__(self, chosen: str) -> None:
        pools = list(Pool.objects.filter(Q(status=Pool.Status.ACTIVE) | Q(pk=chosen)))
        self.names, self.offers = {pool.pk: pool.name for pool in pools}, of_pools(pools)

    @cached_property
    def mig_profiles(self) -> list[str]:
        return sharing.mig_profiles(pool for pool, features in self.offers.items() if "mig" in features)


class TermsForm(FollowsPools):
    pool = forms.ChoiceField(label=_("Pool"), widget=OfferingSelect)
    gpus = GpusInput(label=_("GPUs"), min_value=0, max_value=MAX_AMOUNT)
    gpu_model = forms.CharField(label=_("GPU model"), required=False, widget=forms.Select)
    node_count = Amount(_("Nodes"), _("As few as possible"), min_value=1)
    start = LocalDateTimeField(label=_("Start"))
    end = LocalDateTimeField(label=_("End"))
    purpose = forms.CharField(
        label=_("Purpose"),
        required=False,
        max_length=TEXTS["purpose"],
        widget=forms.Textarea({"rows": 2}),
        help_text=_("Only members and approvers see it."),
    )
    task_type = forms.CharField(
        label=_("Task type"),
        required=False,
        max_length=TEXTS["task_type"],
        widget=forms.TextInput({"placeholder": _("Training, inference…")}),
    )
    cpus = Amount(_("CPUs in all"))
    memory_gib = Amount(_("Memory in all (GiB)"))
    gpu_memory_gib = Amount(_("Memory per GPU (GiB)"), _("Any"))
    named_nodes = EntriesField(
        commas=True, label=_("Only these nodes"), help_text=_("Names, separated by commas.")
    )
    tolerations = EntriesField(
        commas=True, label=_("Tolerations"), help_text=_("As key=value:Effect, separated by commas.")
    )
    lends_idle = forms.BooleanField(
        label=_("Lend idle GPUs"),
        initial=True,
        required=False,
        help_text=_("Others may borrow them until your tasks need them. Untick it if you log in to work."),
    )

    def __init__(self, data: Any, initial: dict[str, Any], pools: UsablePools) -> None:
        super().__init__(data, initial=initial)
        if "mig_profile" in self.fields:
            offer_mig_profiles(self, pools.mig_profiles)
        self.fields["pool"].choices = list(pools.names.items())  # type: ignore[attr-defined]
        self.follow(pools.offers)
        # Read only if the field is drawn, which it is not for a preview.
        model = self.fields["gpu_model"]
        model.widget.choices = cache(lambda: _models(pools.names, self["gpu_model"].value()))

    def clean_named_nodes(self) -> list[int]:
        names = self.cleaned_data["named_nodes"]
        ids = dict(Node.objects.filter(name__in=names).values_list("name", "id"))
        if unknown := [name for name in names if name not in ids]:
            raise forms.ValidationError(Phrase("There is no node {name!r}.", name=unknown[0]))
        return list(ids.values())

    def filled_in(self, spec: ReservationSpec | None = None) -> ReservationSpec:
        given = {
            name: value
            for name, value in self.cleaned_data.items()
            if name in ASK_FIELDS and value is not None
        }
        spec = replace(spec, **given) if spec else ReservationSpec(**given)
        return spec if spec.node_count else node_counts.on_fewest_nodes(spec)


class RequestForm(TermsForm):
    gpu_slice_gib = slice_input()
    mig_profile = forms.CharField()
    project = forms.CharField(
        label=_("Project"),
        max_length=100,
        widget=forms.TextInput({"list": "projects", "autocomplete": "off"}),
        help_text=_("A new name creates a project."),
    )
    every = forms.ChoiceField(
        label=_("Repeat"),
        required=False,
        choices=[
            ("", pgettext_lazy("repeat", "Never")),
            (Series.Every.DAY.value, _("Every day")),
            (Series.Every.WEEK.value, _("Every week")),
        ],
    )
    until = forms.DateField(label=_("Last day"), required=False, widget=forms.DateInput({"type": "date"}))
    skip_collisions = forms.BooleanField(label=_("Leave out dates that collide"), required=False)
    owner = forms.CharField(
        label=_("On behalf of"),
        required=False,
        max_length=150,
        help_text=_("A user name. Their projects and their group's budget count."),
    )
    idempotency_key = IdempotencyKeyField()

    def clean_until(self) -> Any:
        if self.cleaned_data.get("every") and not self.cleaned_data["until"]:
            raise forms.ValidationError(Phrase("Say on which day the repeats stop."))
        return self.cleaned_data["until"]

    def repeat(self) -> Repeat | None:
        every, until, skip = (self.cleaned_data[name] for name in ("every", "until", "skip_collisions"))
        return Repeat(every, until, skip) if every else None


class ReasonForm(forms.Form):
    reason = forms.CharField(label=_("Reason for the change"), required=False, max_length=MAX_REASON)


class EditForm(TermsForm, ReasonForm):
    def __init__(
        self, data: Any, initial: dict[str, Any], pools: UsablePools, reservation: Reservation
    ) -> None:
        super().__init__(data, initial, pools)
        self.reservation = reservation
        self.fields["pool"].disabled = reservation.is_holding
        for name in ("start", "gpu_model", "gpu_memory_gib"):
            self.fields[name].disabled = reservation.started_at is not None
        self.edited = merge_edits(self, stored=as_typed(reservations.as_spec(reservation)))

    def changes(self) -> dict[str, Any]:
        spec = self.filled_in(reservations.as_spec(self.reservation))
        return {name: getattr(spec, name) for name in ASK_FIELDS & self.edited}


def as_typed(spec: ReservationSpec) -> dict[str, Any]:
    """An ask as a form's initial values."""
    values = {name: getattr(spec, name) for name in ASK_FIELDS}
    names = Node.objects.filter(pk__in=spec.named_nodes).values_list("name", flat=True)
    optional = {
        name: values[name] or None for name in ("cpus", "memory_gib", "gpu_memory_gib", "gpu_slice_gib")
    }
    return values | optional | {"named_nodes": ", ".join(names), "tolerations": ", ".join(spec.tolerations)}


def project_names(user: User) -> list[str]:
    return list(managed_projects(user).values_list("name", flat=True))


def _models(pools: Mapping[str, str], chosen: str | None) -> list[Any]:
    """Grouped by pool, so that the list needs no script to follow the choice of pool."""
    gpus = Gpu.objects.filter(node__pool__in=pools, node__state=Node.State.IN_SERVICE).exclude(model="")
    by_pool = defaultdict(list)
    for pool, model in gpus.order_by("model").values_list("node__pool", "model").distinct():
        by_pool[pool].append((model, model))
    is_listed = not chosen or any((chosen, chosen) in models for models in by_pool.values())
    groups = [(name, by_pool[pool]) for pool, name in pools.items() if pool in by_pool]
    return [("", _("Any")), *([] if is_listed else [(chosen, chosen)]), *groups]
