"""What may be sent about reservations."""

from typing import Any

from django.utils import timezone
from rest_framework import serializers

from scheduling.core import default_projects
from scheduling.engine.parts import LEAST_GPUS
from scheduling.models import Series, User
from scheduling.services.reservations import ReservationSpec, applicants, node_counts
from scheduling.services.reservations.create import MAX_AMOUNT
from scheduling.services.reservations.lifecycle import MAX_REASON
from tide.api.base.fields import Flag, Gpus, GpusParameter, Input, Moment, Number, TakesExactGpus, Text, Whole


class Reason(Input):
    reason = Text(MAX_REASON, default="", help_text="For the project's members and the pool's approvers.")


class Versioned(Reason):
    version = Whole(
        max_value=2**53,
        default=None,
        allow_null=True,
        help_text="The reservation's `version` as you read it. If it has been edited since, this is a 409.",
    )


class Terms(TakesExactGpus):
    pool = Text(required=False, help_text="An id or a name.")
    start = Moment(required=False, help_text="A start in the past is now.")
    end = Moment(required=False)
    gpus = Gpus(required=False, help_text="Whole, or part of one. Amounts are spread evenly over the nodes.")
    node_count = Whole(required=False)
    cpus = Whole(required=False)
    memory_gib = Whole(required=False)
    gpu_model = Text(required=False, help_text="Empty is any one model.")
    gpu_memory_gib = Whole(required=False, help_text="The least that each GPU must have.")
    named_nodes = serializers.ListField(
        child=Whole(), max_length=2000, required=False, help_text="The ids of the only nodes that will do."
    )
    tolerations = serializers.ListField(child=Text(400), max_length=50, required=False)
    lends_idle = Flag(required=False, help_text="Preemptible tasks may borrow its idle GPUs.")
    applicant = Text(required=False)
    department = Text(required=False)
    task_type = Text(required=False)
    purpose = Text(2000, required=False)


class Changes(Terms, Versioned):
    """What is left out stays as it is."""


class Wanted(Terms):
    pool = Text(help_text="An id or a name.")
    end = Moment()
    gpu_slice_gib = Number(
        required=False, help_text="In place of `gpus`: the part of one with this much memory."
    )
    mig_profile = Text(30, required=False, help_text="In place of `gpus`: one MIG slice, such as 1g.10gb.")
    node_count = Whole(required=False, help_text="Without it, as few as can hold the GPUs.")
    project = Text(default="", help_text="A new name creates one. Without it, the default project.")
    owner = Text(150, default="", help_text="For admins: the user name of the person to book for.")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if "gpus" not in values and not (values.get("gpu_slice_gib") or values.get("mig_profile")):
            raise serializers.ValidationError({"gpus": [self.fields["gpus"].error_messages["required"]]})
        return {"gpus": 1} | values


class NewReservation(Wanted):
    must_fit = Flag(default=False, help_text="If it collides, answer 409 instead of storing a conflict.")


class NewSeries(Wanted):
    every = serializers.ChoiceField(Series.Every.values)
    until = serializers.DateField(help_text="The last day on which one may start.")
    skip_collisions = Flag(default=False, help_text="Otherwise a date that collides is stored as a conflict.")


class SearchQuery(serializers.Serializer):
    gpus = GpusParameter(min_value=LEAST_GPUS, max_value=MAX_AMOUNT, help_text="1 with a slice.")
    gpu_slice_gib = serializers.FloatField(min_value=0, max_value=MAX_AMOUNT, required=False)
    mig_profile = Text(30, required=False)
    hours = serializers.FloatField()
    gpu_model = Text(required=False, help_text="All or some of the words of a model's name.")
    gpu_memory_gib = serializers.IntegerField(min_value=0, max_value=MAX_AMOUNT, required=False)
    after = Moment(required=False)
    project = Text(required=False, help_text="Whose group's limits count. Without it, the caller's group's.")


def owner_and_spec(caller: User, body: dict[str, Any]) -> tuple[User, ReservationSpec]:
    owner = applicants.owner(caller, body["owner"])
    given = {
        name: body[name] for name in body.keys() & {*Terms().get_fields(), "gpu_slice_gib", "mig_profile"}
    }
    given.setdefault("start", timezone.now())
    spec = ReservationSpec(project=body["project"] or default_projects.name_for(owner), **given)
    return owner, spec if "node_count" in body else node_counts.on_fewest_nodes(spec)
