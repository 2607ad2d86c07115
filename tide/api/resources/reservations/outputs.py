"""How reservations, and answers about them, are shown."""

import math
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from scheduling.core import holdings
from scheduling.models import Allocation, Amendment, Reservation, Series
from scheduling.models.reservation import TERMS
from scheduling.services import reservations
from scheduling.services.reservations import Preview, access_instructions, occupancy, versions
from tide.api.base.fields import Moment, Output, WholeGpus, WithExactGpus, integers, strings
from tide.api.resources.carbon.receipts import ReceiptOut
from tide.api.resources.gpu_history import MeasuredOut
from tide.api.resources.money import CostOut


class TermsOut(Output):
    named_nodes = integers()
    tolerations = strings()


class AmendmentOut(TermsOut):
    requested_by = serializers.CharField(source="requested_by.username")
    reason = serializers.SerializerMethodField(help_text="Empty to outsiders.")

    class Meta:
        model = Amendment
        fields = ["id", "reservation", "state", *TERMS, "created_at", "closed_at"]

    def get_reason(self, amendment: Amendment) -> str:
        return amendment.reason if self.context["rights"].is_inside(amendment.reservation) else ""


class ReservationOut(TermsOut):
    owner = serializers.CharField(source="owner.username")
    owner_is_active = serializers.BooleanField(source="owner.is_active")
    project = serializers.CharField(source="project.name")
    group = serializers.CharField(source="group.name")
    purpose = serializers.SerializerMethodField(help_text="Empty to outsiders.")
    held_gpus = serializers.SerializerMethodField(help_text="Now, or at its end. Below `gpus` after a loss.")
    held_gpus_exact = serializers.SerializerMethodField(help_text="Not rounded.")
    gpu_hours = serializers.SerializerMethodField(help_text="Held so far and still to come, as charged.")
    actions = serializers.SerializerMethodField(
        help_text="What the caller's rights and its state allow. `preview-changes` says whether it fits."
    )
    amendment = serializers.SerializerMethodField(help_text="The change that awaits approval, if any.")
    version = serializers.SerializerMethodField(help_text="Rises with each edit. Send it back with a change.")
    your_share = serializers.SerializerMethodField(
        help_text="For a student with a share: the GPUs that their tasks may hold in it at once."
    )

    class Meta:
        model = Reservation
        fields = [
            *("id", "state", "conflict_cause", "remark", "pool", "series", "for_class", *TERMS),
            *("given_model", "lends_idle", "applicant", "department", "task_type"),
            *("created_at", "decided_at", "started_at", "closed_at"),
        ]

    def get_purpose(self, reservation: Reservation) -> str:
        return reservation.purpose if self.context["rights"].is_inside(reservation) else ""

    def get_your_share(self, reservation: Reservation) -> float | None:
        share = self.context["rights"].share_in(reservation.project)
        return float(share) if share else None

    def get_version(self, reservation: Reservation) -> int:
        return versions.of(reservation)

    def get_held_gpus(self, reservation: Reservation) -> int:
        return math.ceil(holdings.held_gpus(reservation))

    def get_held_gpus_exact(self, reservation: Reservation) -> float:
        return float(holdings.held_gpus(reservation))

    def get_gpu_hours(self, reservation: Reservation) -> float:
        return holdings.gpu_hours(reservation)

    def get_actions(self, reservation: Reservation) -> list[str]:
        return [action.verb for action in reservations.allowed_actions(self.context["rights"], reservation)]

    @extend_schema_field(AmendmentOut(allow_null=True))
    def get_amendment(self, reservation: Reservation) -> Any:
        waiting = [each for each in reservation.amendments.all() if each.state == Amendment.State.PENDING]
        return AmendmentOut(waiting[0], context=self.context).data if waiting else None


class MachineOut(serializers.Serializer):
    node = serializers.CharField()
    address = serializers.CharField()
    gpu_indices = integers()
    gpu_uuids = strings(help_text="Empty unless all are known.")
    cpus = serializers.IntegerField()
    memory_gib = serializers.IntegerField()
    environment = serializers.DictField(child=serializers.CharField())


class AccessOut(serializers.Serializer):
    machines = MachineOut(many=True)
    is_provisional = serializers.BooleanField(help_text="It may still be moved to other machines or GPUs.")


class ReservationDetailOut(ReservationOut):
    access = serializers.SerializerMethodField(help_text="How to get on its machines. Null to outsiders.")
    measured = MeasuredOut(allow_null=True, help_text="Null if its GPUs were never read.")
    receipt = ReceiptOut(allow_null=True)
    warnings = serializers.SerializerMethodField(help_text="Of outside work on its GPUs. Empty to outsiders.")

    def get_warnings(self, reservation: Reservation) -> list[str]:
        return occupancy.warnings_of(reservation) if self.context["rights"].is_inside(reservation) else []

    @extend_schema_field(AccessOut(allow_null=True))
    def get_access(self, reservation: Reservation) -> Any:
        if not self.context["rights"].is_inside(reservation):
            return None
        return AccessOut(access_instructions.access_details(reservation)).data


class OfferedTermsOut(WithExactGpus):
    pool = serializers.CharField()
    start = Moment()
    end = Moment()
    gpus = WholeGpus()
    node_count = serializers.IntegerField()
    cpus = serializers.IntegerField()
    memory_gib = serializers.IntegerField()
    gpu_model = serializers.CharField()
    gpu_memory_gib = serializers.IntegerField()
    named_nodes = integers()
    tolerations = strings()


class OfferOut(serializers.Serializer):
    change = serializers.CharField(allow_null=True, help_text="later, fewer, shorter or elsewhere.")
    automatic = serializers.BooleanField(help_text="It would need no approver.")
    warnings = strings(help_text="Given only by a search.")
    terms = OfferedTermsOut(source="spec", help_text="Send these as a new request, or as changes.")


class ChangedOut(ReservationDetailOut):
    """Describes the answer to a change."""

    withdrawn = serializers.IntegerField(allow_null=True, help_text="The waiting amendment that this ended.")


class RequestedOut(ReservationDetailOut):
    """Describes the answer to a new request."""

    alternatives = OfferOut(many=True, help_text="What would fit, if it was stored as a conflict.")


class BlockerOut(serializers.Serializer):
    kind = serializers.CharField()
    id = serializers.IntegerField()
    name = serializers.CharField()
    start = Moment()
    end = Moment()


class MonthOut(serializers.Serializer):
    """In GPU-hours."""

    first_day = serializers.DateField()
    budget = serializers.IntegerField()
    spent = serializers.FloatField()
    asked = serializers.FloatField()
    left = serializers.FloatField()


class PreviewOut(serializers.Serializer):
    fits = serializers.BooleanField()
    automatic = serializers.BooleanField(help_text="It would take effect without an approver.")
    detail = serializers.CharField(source="sentence")
    warnings = strings(help_text="Of outside work on its GPUs.")
    gpu_hours = serializers.FloatField()
    cost = CostOut(allow_null=True, help_text="Of the time to come. Null if it has no price.")
    budget = MonthOut(many=True, help_text="Empty if the group has none.")
    week = MonthOut(
        allow_null=True, help_text="The owner's week with the least left, if the pool has a weekly limit."
    )
    blockers = serializers.SerializerMethodField()
    competitors: Any = serializers.PrimaryKeyRelatedField(
        many=True, read_only=True, pk_field=serializers.IntegerField(), help_text="Undecided requests."
    )
    withdraws = serializers.IntegerField(
        source="withdraws.pk", allow_null=True, help_text="The waiting amendment that an edit would end."
    )
    alternatives = OfferOut(many=True)

    @extend_schema_field(BlockerOut(many=True))
    def get_blockers(self, preview: Preview) -> Any:
        return BlockerOut(preview.conflict.facts["blockers"] if preview.conflict else [], many=True).data


class DateOut(serializers.Serializer):
    day = serializers.DateField()
    fits = serializers.BooleanField()
    left_out = serializers.BooleanField(source="is_left_out", help_text="It is not stored at all.")
    automatic = serializers.BooleanField()
    detail = serializers.SerializerMethodField(help_text="Why it does not fit.")

    def get_detail(self, date: Any) -> str:
        return str(date.refusal or date.conflict or "")


class RepeatsOut(serializers.Serializer):
    dates = DateOut(many=True)
    cost = CostOut(allow_null=True, help_text="Of the dates that fit. Null if it has no price.")
    budget = MonthOut(many=True, help_text="With all the dates that fit. Empty if the group has none.")
    week = MonthOut(allow_null=True, help_text="Likewise, the owner's week with the least left.")


class SeriesOut(Output):
    reservations = ReservationOut(many=True)

    class Meta:
        model = Series
        fields = ["id", "every", "time_zone"]


class RequestedSeriesOut(SeriesOut):
    """Describes the answer to a new series."""

    left_out = DateOut(many=True, help_text="The dates that were not stored. A retry does not list them.")


class LeftOutPoolOut(serializers.Serializer):
    pool = serializers.CharField()
    detail = serializers.CharField()


class FoundOut(serializers.Serializer):
    offers = OfferOut(many=True, help_text="For each pool and GPU model, soonest first.")
    left_out = LeftOutPoolOut(many=True)


class AllocationOut(Output):
    node_name = serializers.CharField(source="node.name")
    gpu_indices = integers()

    class Meta:
        model = Allocation
        fields = [
            *("id", "kind", "reservation", "task", "maintenance", "parent", "pool", "node"),
            *("gpus", "cpus", "memory_gib", "start", "end"),
        ]
