"""Fields that only some pools can use.

A field needs a feature, and each option of a list offers some. forms.css hides a field unless a chosen option
offers what it needs, so the form follows the choice with no script.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django import forms

from hardware.models import CarbonSource, Gpu, Node, Policy, Pool
from hardware.phrases import Phrase
from scheduling.backends.base import Capabilities
from scheduling.backends.registry import capabilities

NEEDS = {
    # In the forms of tasks and reservations.
    "directory": "folders",
    "setup": "folders",
    "node": "folders",
    "image": "containers",
    "sbatch_options": "sbatch",
    "gpu_slice_gib": "sharing",
    "mig_profile": "mig",
    "tolerations": "taints",
    "node_labels": "labels",
    "deferrable": "carbon",
    "lends_idle": "lending",
    # In the form of a pool.
    "host": "host",
    "longest_task_hours": "tasks",
    "defer_by_default": "tasks",
}


class Offering(forms.widgets.ChoiceWidget):
    offers: Mapping[str, Collection[str]] = {}  # by the option's value

    def create_option(self, name: str, value: Any, *args: Any, **options: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **options)
        option["attrs"]["data-offers"] = " ".join(sorted(self.offers.get(str(value), ())))
        return option


class OfferingSelect(Offering, forms.Select): ...


class OfferingCheckboxes(Offering, forms.CheckboxSelectMultiple): ...


def of_backend(able: Capabilities) -> set[str]:
    features = {
        "tasks": able.runs_tasks,
        "lending": able.runs_tasks and not able.has_own_scheduler,
        "folders": able.runs_as_user,
        "containers": able.runs_containers,
        "sbatch": able.has_own_scheduler,
        "host": able.runs_on_one_host,
        "stops": able.stops_processes,
    }
    return {name for name, is_offered in features.items() if is_offered}


def of_pools(pools: Sequence[Pool]) -> dict[str, set[str]]:
    nodes = Node.objects.filter(pool__in=pools).exclude(state=Node.State.RETIRED).order_by()
    labelling = Policy.objects.filter(enabled=True).exclude(label="").values_list("pool", flat=True)
    slices = Gpu.objects.filter(node__in=nodes).exclude(board=None).order_by()
    sites = set(CarbonSource.objects.values_list("site", flat=True))
    pools_with = {
        "sharing": {pool.pk for pool in pools if pool.gpu_sharing},
        "mig": set(slices.values_list("node__pool", flat=True).distinct()),
        "taints": {
            *nodes.exclude(taints=[]).values_list("pool", flat=True).distinct(),
            *(pool.pk for pool in pools if capabilities(pool).runs_containers),  # its pods carry them
        },
        "labels": {*nodes.exclude(labels={}).values_list("pool", flat=True).distinct(), *labelling},
        "carbon": {pool.pk for pool in pools if pool.site_id in sites},
    }
    return {
        pool.pk: of_backend(capabilities(pool)) | {name for name, ids in pools_with.items() if pool.pk in ids}
        for pool in pools
    }


def mark(form: forms.BaseForm, offers: Mapping[str, Collection[str]]) -> None:
    for name, field in form.fields.items():
        if isinstance(field.widget, Offering):
            field.widget.offers = offers
        elif name in NEEDS:
            field.widget.attrs["data-needs"] = NEEDS[name]


class FollowsPools(forms.Form):
    """A form for work in one of several pools, which `pool` and perhaps `other_pools` choose."""

    def follow(self, offers: Mapping[str, set[str]]) -> None:
        """Given `of_pools`, remove the fields that none of the pools can use, and mark the others."""
        self.offers = offers
        for name in self._unusable(set().union(*self.offers.values())):
            del self.fields[name]
        mark(self, self.offers)

    @property
    def chosen_features(self) -> set[str]:
        """Those of the chosen pools, or of all while none is chosen."""
        chosen = filter(None, [self.cleaned_data.get("pool"), *self.cleaned_data.get("other_pools", ())])
        ids = [getattr(pool, "pk", pool) for pool in chosen] or self.offers
        return set().union(*(self.offers[each] for each in ids))

    def clean(self) -> dict[str, Any]:
        """A field that the choice of pool has hidden counts for nothing, whatever was typed in it before."""
        if any(self.data.get(name) and name not in self.fields for name in ("gpu_slice_gib", "mig_profile")):
            # The form was opened before they went, and would now ask for a whole GPU.
            self.add_error(None, Phrase("That slice is no longer offered. Check the GPUs, and try again."))
        return self.cleaned_data | dict.fromkeys(self._unusable(self.chosen_features))

    def _unusable(self, features: Collection[str]) -> list[str]:
        return [name for name in self.fields if name in NEEDS and NEEDS[name] not in features]
