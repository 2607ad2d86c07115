"""The shapes that tasks and sweeps share: what they follow, and retrying them."""

from rest_framework import serializers

from scheduling.models import Dependency
from scheduling.services.tasks import spec
from tide.api.base.fields import Flag, Input, Output, Text, Whole, strings


class CapturedVariables(serializers.DictField):
    max_length = spec.MAX_CAPTURED_VARIABLES
    child = Text(2**20, allow_blank=True, trim_whitespace=False)  # the service has the real limits


def predecessors(ending: str) -> serializers.ListField:
    return serializers.ListField(
        child=Text(),
        required=False,
        max_length=spec.MAX_ENTRIES,
        help_text=f"It is held until these {ending}. Each is a name, a task's id, or a sweep's as sweep/7.",
    )


class PredecessorOut(Output):
    name = serializers.CharField(source="predecessor.name")
    task = serializers.IntegerField(source="on_task_id", allow_null=True)
    sweep = serializers.IntegerField(source="on_sweep_id", allow_null=True)

    class Meta:
        model = Dependency
        fields = ["needs_success", "is_met"]


class Retry(Input):
    failed_only = Flag(required=False, help_text="Leave what was stopped as it is.")
    captured_environment = CapturedVariables(
        required=False, help_text="Used only if the one that it was submitted with has been erased."
    )
    umask = Whole(0, 0o777, required=False, help_text="Goes with `captured_environment`.")


class RetriedTasks(serializers.Serializer):
    count = serializers.IntegerField(help_text="Of its own tasks that wait again.")
    followers = strings(help_text="The names of the followers that are back.")
    warnings = strings(help_text="Why other followers stay stopped.")


class Name(serializers.Serializer):
    name = serializers.CharField(max_length=200)


class Named(serializers.Serializer):
    """One of the two is null."""

    task = serializers.IntegerField(allow_null=True)
    sweep = serializers.IntegerField(allow_null=True)
