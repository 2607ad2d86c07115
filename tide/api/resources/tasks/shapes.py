from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from scheduling.models import Attempt, Deferral, Replica, Role, Task
from scheduling.services.tasks import RoleSpec, TaskSpec, accounts, arrays, ignored, results, resuming, spec
from tide.api.base.fields import (
    ModelInput,
    Moment,
    Output,
    TakesExactGpus,
    Text,
    Whole,
    WholeGpus,
    WithExactGpus,
    integers,
    strings,
)
from tide.api.resources.carbon.receipts import ReceiptOut
from tide.api.resources.gpu_history import MeasuredOut
from tide.api.resources.money import CostOut
from tide.api.resources.tasks import chains


class NewRole(TakesExactGpus, ModelInput):
    """The amounts are per replica."""

    command = Text(10_000, default="", help_text="Run by a shell. Only a batch task has one.")

    class Meta:
        model = Role
        fields = list(spec.ROLE_OPTIONS)
        extra_kwargs = {
            name: {"default": f.default} for name, f in spec.ROLE_OPTIONS.items() if f.has_default()
        }


class NewTask(ModelInput):
    """Name either a reservation, or a project and pools."""

    roles = NewRole(many=True, min_length=1, max_length=spec.MAX_ROLES)  # type: ignore[call-arg]
    reservation = Whole(1, required=False)
    project = Text(required=False, help_text="A new name creates one. Without it, the default project.")
    pools = serializers.ListField(
        child=Text(),
        required=False,
        max_length=spec.MAX_ENTRIES,
        help_text="Ids or names; the first is home.",
    )
    node_labels = serializers.DictField(child=Text(63, allow_blank=True), required=False)
    tolerations = serializers.ListField(child=Text(400), required=False, max_length=spec.MAX_ENTRIES)
    environment = serializers.DictField(
        child=Text(spec.MAX_ENVIRONMENT, allow_blank=True, trim_whitespace=False), required=False
    )
    directory = Text(4096, required=False, trim_whitespace=False, help_text="From / or ~/. The default is ~.")
    node = Text(253, required=False, help_text="The name of the only machine to run on.")
    submitted_from = Text(
        253, required=False, help_text="A host. The task stays on it, if its pool does not share folders."
    )
    captured_environment = chains.CapturedVariables(
        required=False,
        help_text="A shell's variables, in place of a login profile. For its owner's eyes.",
    )
    umask = Whole(0, 0o777, required=False, help_text="Goes with `captured_environment`.")
    after = chains.predecessors("have succeeded")
    after_any = chains.predecessors("have ended")
    array = Text(
        arrays.MAX_ARRAY_LENGTH,
        required=False,
        help_text="Makes a sweep, such as 1-50%8. The reply is its first run.",
    )
    each = serializers.ListField(
        child=Text(arrays.MAX_ITEM_LENGTH, allow_blank=True),
        required=False,
        max_length=arrays.MAX_RUNS,
        help_text="Makes a sweep with a run for each text that is not blank, which is in TIDE_ITEM.",
    )
    max_running = Whole(1, arrays.MAX_RUNS, required=False, help_text="Of a sweep's runs at once.")

    class Meta:
        model = Task
        fields = ["kind", *spec.TASK_OPTIONS]
        # The service supplies the defaults, and answers 409 for a name in use.
        extra_kwargs = {name: {"required": False, "validators": []} for name in spec.TASK_OPTIONS}


def task_spec(body: dict[str, Any]) -> TaskSpec:
    roles = [RoleSpec(**role) for role in body.pop("roles")]
    return TaskSpec(roles=roles, **body)


class RoleOut(Output):
    class Meta:
        model = Role
        fields = list(spec.ROLE_OPTIONS)


class ReplicaOut(Output):
    role = serializers.CharField(source="role.name")
    node = serializers.CharField(source="allocation.node.name")
    pool = serializers.CharField(source="allocation.pool_id")
    gpus = integers(source="allocation.gpu_indices")
    gpus_exact = serializers.FloatField(source="allocation.gpus", help_text="How much of those it holds.")

    class Meta:
        model = Replica
        fields = ["rank", "state", "exit_code", "detail"]


class AttemptOut(Output):
    replicas = ReplicaOut(many=True)

    class Meta:
        model = Attempt
        fields = ["number", "started_at", "ended_at", "borrowed", "stop_cause", "reason"]


class WindowOut(serializers.Serializer):
    start = Moment()
    end = Moment()

    def to_representation(self, instance: tuple[datetime, datetime]) -> dict[str, Any]:
        return super().to_representation({"start": instance[0], "end": instance[1]})


class PlanOut(Output):
    """Where and when the carbon planner would have it run."""

    site = serializers.CharField(source="site.name", allow_null=True)
    reason = serializers.CharField()
    windows = WindowOut(source="periods", many=True, help_text="Its planned runs, to the end of its limit.")

    class Meta:
        model = Deferral
        fields = ["verdict", "start", "grams", "grams_at_once", "advisory"]


class TaskOut(Output):
    """Commands, the folder, the image, the environment and replicas' details are empty for outsiders."""

    owner = serializers.CharField(source="owner.username")
    project = serializers.CharField(source="project.name")
    group = serializers.CharField(source="group.name")
    roles = RoleOut(many=True)
    node = serializers.CharField(source="node.name", allow_null=True, help_text="The one that it stays on.")
    environment = serializers.DictField(child=serializers.CharField())
    restart_cost_s = serializers.FloatField(help_text="If resumable: as stated, and then as learned.")
    plan = PlanOut(source="deferral", allow_null=True)

    class Meta:
        model = Task
        fields = [
            *("id", "state", "reason_code", "reason", "estimated_start", "likely_start"),
            *("reservation", "pool", "pools", "gpus", "kind", *spec.TASK_OPTIONS),
            *("sweep", "index", "item", "is_held", "is_paused", "used_s", "missed_deadline"),
            *("submitted_at", "started_at", "ended_at"),
        ]

    def to_representation(self, instance: Task) -> dict[str, Any]:
        shown = super().to_representation(instance)
        if not self.context["rights"].is_inside(instance):
            shown |= dict.fromkeys(("image", "directory", "setup", "item", "sbatch_options"), "")
            shown["environment"] = {}
            for role in shown["roles"]:
                role["command"] = ""
            for attempt in shown.get("attempts", []):
                for replica in attempt["replicas"]:
                    replica["detail"] = ""
        return shown


class LocationOut(serializers.Serializer):
    machine = serializers.CharField()
    folder = serializers.CharField()
    copy = serializers.CharField(help_text="A line of shell that fetches it. Empty if nothing is left.")
    note = serializers.CharField()


class TaskDetail(TaskOut):
    attempts = AttemptOut(many=True)
    exit_code = serializers.SerializerMethodField()
    held_until = serializers.SerializerMethodField()
    measured = MeasuredOut(allow_null=True, help_text="Null if its GPUs were never read.")
    receipt = ReceiptOut(allow_null=True)
    warnings = serializers.SerializerMethodField(
        help_text="Options that have no effect. Empty for outsiders."
    )
    accounts = serializers.SerializerMethodField(help_text="Its owner's Unix accounts, if it runs as them.")
    captured_environment = serializers.SerializerMethodField(
        help_text="For its owner only, while it is kept."
    )
    results = serializers.SerializerMethodField(help_text="Where its files are. Empty for outsiders.")
    follows = chains.PredecessorOut(source="dependencies", many=True, help_text="For a run, see its sweep.")

    @extend_schema_field(Moment(allow_null=True, help_text="When a task that has started must be gone."))
    def get_held_until(self, task: Task) -> Any:
        live = (attempt for attempt in task.attempts.all() if not attempt.ended_at)
        ends = [replica.allocation.end for attempt in live for replica in attempt.replicas.all()]
        return Moment().to_representation(max(ends)) if ends else None

    @extend_schema_field(LocationOut(many=True))
    def get_results(self, task: Task) -> Any:
        is_shown = task.attempts.all() and self.context["rights"].is_inside(task)
        return LocationOut(results.locations(task) if is_shown else [], many=True).data

    def get_accounts(self, task: Task) -> list[str]:
        return accounts.names(task) if self.context["rights"].is_inside(task) else []

    def get_captured_environment(self, task: Task) -> dict[str, str]:
        return accounts.captured_variables(self.context["request"].user, task)

    def get_warnings(self, task: Task) -> list[str]:
        return ignored.warnings_of(task) if self.context["rights"].is_inside(task) else []

    @extend_schema_field(
        serializers.IntegerField(allow_null=True, help_text="Of its last attempt, once it ends.")
    )
    def get_exit_code(self, task: Task) -> int | None:
        attempts = list(task.attempts.all())
        if not task.ended_at or not attempts:
            return None
        # The replica that failed by itself comes before those that were stopped because of it.
        no_failure = (None, *resuming.success_codes(task))
        replicas = sorted(
            attempts[-1].replicas.all(),
            key=lambda each: (each.exit_code in no_failure, bool(each.interrupted)),
        )
        return replicas[0].exit_code


class CarbonPreview(serializers.Serializer):
    grams_now = serializers.FloatField(allow_null=True)
    grams_later = serializers.FloatField(allow_null=True)
    start = Moment()
    delay_h = serializers.FloatField()
    site = serializers.CharField(allow_null=True)
    reason = serializers.CharField()
    advise_only = serializers.BooleanField()
    pauses = serializers.IntegerField()
    finish = Moment()


class TaskPreview(WithExactGpus):
    gpus = WholeGpus(source="task.gpus")
    limit_s = serializers.IntegerField(source="task.limit_s")
    deferrable = serializers.BooleanField(source="task.deferrable")
    cost = CostOut(allow_null=True, help_text="Until its time limit. Null if it has no price.")
    carbon = CarbonPreview(allow_null=True)
    warnings = strings()
