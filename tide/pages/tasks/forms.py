import re
from typing import Any, cast

from django import forms
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone
from django.utils.text import capfirst, format_lazy
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.backends.registry import capabilities
from scheduling.core import sharing
from scheduling.models import Reservation, Task
from scheduling.models.gpus import GpusField
from scheduling.models.task import MAX_LIMIT_S
from scheduling.services.tasks import RoleSpec, TaskSpec, arrays, spec
from tide.common.fields import GpusInput, offer_mig_profiles
from tide.pages.support import EntriesField, IdempotencyKeyField, LocalDateTimeField
from tide.pages.support.features import FollowsPools, OfferingCheckboxes, OfferingSelect, of_pools


def _input(option: models.Field) -> forms.Field:
    """The form's field for an option of a task or role. Left empty, the option takes its default."""
    if isinstance(option, models.DateTimeField):
        return LocalDateTimeField(label=capfirst(option.verbose_name), required=False)
    settings: dict[str, Any] = {"required": bool(option.choices)}
    if isinstance(option, models.IntegerField | models.FloatField):
        least, most = spec.bounds(option)
        settings |= {"min_value": least, "max_value": most, "initial": None}
    if isinstance(option, GpusField):
        settings["form_class"] = GpusInput
    return cast("forms.Field", option.formfield(**settings))


class Pairs(EntriesField):
    def clean(self, value: Any) -> dict[str, str]:
        lines = [line.partition("=") for line in super().clean(value)]
        for number, (_key, sign, _text) in enumerate(lines, start=1):
            if not sign:
                raise ValidationError(
                    Phrase("Line {number} needs an equals sign, as in NAME=value.", number=number)
                )
        return {key.strip(): text for key, _sign, text in lines}


class Lines(forms.CharField):
    """Blank ones too, so that the service can name a line by its number."""

    def clean(self, value: Any) -> list[str]:
        return re.split(r"\r\n?|\n", text) if (text := super().clean(value)).strip() else []


class RoleForm(forms.Form):
    LABELS = {"name": _("Role name"), "replicas": _("Copies (replicas)")}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.use_required_attribute = True  # a formset turns this off, for rows that may stay empty
        for name, option in spec.ROLE_OPTIONS.items():
            field = self.fields[name] = _input(option)
            field.label, field.initial = self.LABELS.get(name, field.label), option.get_default() or None
            field.required = option.default != 0
        self.fields["replicas"].help_text = _(
            "They start together. Each gets the GPUs, CPUs and memory given."
        )
        self.fields["command"].widget = forms.Textarea(
            {"rows": 3, "class": "mono", "spellcheck": "false", "placeholder": "python train.py"}
        )

    def spec(self) -> RoleSpec:
        return RoleSpec(**{name: value for name, value in self.cleaned_data.items() if value is not None})


Roles = forms.formset_factory(
    RoleForm, extra=0, min_num=1, max_num=spec.MAX_ROLES, absolute_max=spec.MAX_ROLES, validate_max=True
)


class TaskForm(FollowsPools):
    """Options that are not declared here come from the model. Inside a reservation, the queue's go."""

    FOR_THE_QUEUE = ("project", "pool", "other_pools", "priority", "preemptible", "deferrable")
    AS_USER = ("directory", "setup", "node")  # only for pools that run a task as its owner
    # The template places these options by name. Any other goes with the environment.
    PLACED = (
        *("name", "image", "priority", "preemptible", "deferrable", "deadline", "wait_limit_s", "resumable"),
        *("restart_s", "least_run_s", "gpu_model", "gpu_vendor", "gpu_memory_gib", "gpu_slice_gib"),
        *("mig_profile", "node_labels", "tolerations", *AS_USER),
    )

    idempotency_key = IdempotencyKeyField()
    project = forms.CharField(
        label=_("Project"),
        max_length=100,
        widget=forms.TextInput({"list": "projects"}),
        help_text=_("A new name creates a project."),
    )
    pool = forms.ModelChoiceField(
        Pool.objects.none(), label=_("Pool"), empty_label=None, widget=OfferingSelect
    )
    other_pools = forms.ModelMultipleChoiceField(
        Pool.objects.none(), label=_("May also run in"), required=False, widget=OfferingCheckboxes
    )
    hours = forms.FloatField(
        label=_("Time limit (hours)"),
        required=False,
        min_value=0.001,
        max_value=MAX_LIMIT_S // 3600,
        help_text=_("Shorter starts sooner."),
    )
    deferrable = forms.NullBooleanField(
        label=_("Wait for cleaner electricity"),
        required=False,
        widget=forms.Select(choices=[("", _("As the pool does")), (True, _("Yes")), (False, _("No"))]),
        help_text=_("Up to 4 h if high, 8 h if normal, 24 h if low. If resumable, up to its deadline."),
    )
    node = forms.ChoiceField(label=_("Machine"), required=False, help_text=_("If only one has the folder."))
    environment = Pairs(label=_("Environment"), help_text=_("NAME=value, one to a line."))
    node_labels = Pairs(label=_("Node labels"), help_text=_("key=value, one to a line."))
    tolerations = EntriesField(
        label=_("Tolerations"), help_text=_("key or key=value, with :Effect if only one.")
    )
    array = forms.CharField(
        label=_("A run for each index"),
        required=False,
        widget=forms.TextInput({"class": "mono", "placeholder": "1-50"}),
        help_text=format_lazy(_("It is in $TIDE_INDEX. At most {most:,} runs."), most=arrays.MAX_RUNS),
    )
    each = Lines(
        label=_("Or for each line"),
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 3, "class": "mono", "spellcheck": "false"}),
        help_text=_('It is in $TIDE_ITEM. If the lines are commands, run eval "$TIDE_ITEM".'),
    )
    max_running = forms.IntegerField(
        label=_("Most runs at once"), required=False, min_value=1, max_value=arrays.MAX_RUNS
    )
    after = EntriesField(
        label=_("After these succeed"), commas=True, help_text=_("Names of tasks or sweeps.")
    )
    after_any = EntriesField(label=_("After these end"), commas=True, help_text=_("However they end."))

    def __init__(
        self, *args: Any, pools: list[Pool], reservation: Reservation | None, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self.reservation = reservation
        self.fields = {name: _input(option) for name, option in spec.TASK_OPTIONS.items()} | self.fields
        del self.fields["limit_s"]  # `hours` stands for it
        for name in ("pool", "other_pools"):
            self.fields[name].queryset = Pool.objects.filter(pk__in=[pool.pk for pool in pools])  # type: ignore[attr-defined]
        as_user = [
            pool for pool in ([reservation.pool] if reservation else pools) if capabilities(pool).runs_as_user
        ]
        nodes = Node.objects.filter(pool__in=as_user).exclude(state=Node.State.RETIRED).order_by("name")
        names = nodes.values_list("name", "name")
        self.fields["node"].choices = [("", _("Any")), *names]  # type: ignore[attr-defined]
        code = {"class": "mono", "spellcheck": "false"}
        self.fields["directory"].widget = forms.TextInput(code | {"placeholder": "~/project"})
        self.fields["directory"].help_text = _("It begins with / or ~/. Without one, your home.")
        self.fields["setup"].widget = forms.Textarea(
            code | {"rows": "2", "placeholder": "source .venv/bin/activate"}
        )
        self.fields["sbatch_options"].widget = forms.TextInput(code)
        offer_mig_profiles(self, [] if reservation else sharing.mig_profiles(pools), _("MIG slice"))
        for name in self.FOR_THE_QUEUE if reservation else ():
            del self.fields[name]
        self.follow(of_pools([reservation.pool] if reservation else pools))

    @property
    def runs_as_user(self) -> bool:
        """Whether a pool that was chosen does so."""
        return "folders" in self.chosen_features

    @property
    def other_options(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in spec.TASK_OPTIONS and field.name not in self.PLACED]

    def spec(self, roles: list[RoleSpec]) -> TaskSpec:
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        given.pop("idempotency_key", None)
        if hours := given.pop("hours", None):
            given["limit_s"] = round(hours * 3600)
        if self.reservation:
            return TaskSpec(roles=roles, reservation=self.reservation.pk, **given)
        pools = [pool.pk for pool in (given.pop("pool"), *given.pop("other_pools"))]
        return TaskSpec(roles=roles, pools=pools, **given)


def copy_of(task: Task) -> dict[str, Any]:
    """A form's initial values, to run a task again."""
    blank = TaskSpec(roles=())
    return {
        **{
            name: value
            for name in spec.TASK_OPTIONS
            if (value := getattr(task, name)) != getattr(blank, name)
        },
        "name": "",
        "node": task.node.name if task.node else "",
        "deadline": task.deadline if task.deadline and task.deadline > timezone.now() else None,
        "pool": task.pool,
        "project": task.project.name,
        "other_pools": task.pools.exclude(pk=task.pool_id),
        "hours": round(task.limit_s / 3600, 3),
        "environment": "\n".join(f"{key}={value}" for key, value in task.environment.items()),
        "node_labels": "\n".join(f"{key}={value}" for key, value in task.node_labels.items()),
        "tolerations": "\n".join(task.tolerations),
    }


def runs_of(task: Task, *, all_runs: bool) -> dict[str, Any]:
    """More initial values, to run again one run of a sweep, or the whole sweep."""
    if not task.sweep:
        return {}
    runs = task.sweep.runs.order_by("id").only("sweep", "index", "item") if all_runs else [task]
    if task.item:
        which = {"each": "\n".join(run.item for run in runs)}
    else:
        which = {"array": arrays.as_array([run.index or 0 for run in runs])}
    return {**which, "max_running": task.sweep.max_running if all_runs else None}
