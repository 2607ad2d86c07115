"""Real use on manual pools: the route that reporters post to, and the readings."""

from typing import Any, cast

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import mixins, serializers
from rest_framework.exceptions import ParseError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from hardware.errors import BadFile
from hardware.importers.reporter import MAX_BYTES, read_report
from scheduling.errors import Refusal
from scheduling.models import ExternalWorkload, GpuReading, NodeReport, Reporter, UseFlag
from scheduling.services.nodes import reporters
from scheduling.services.sync.enforcement import stops
from scheduling.services.sync.usage import latest, receiving
from tide.accounts import rate_limiter
from tide.api.base.authentication import MachineAuthentication
from tide.api.base.fields import Flag, Input, Moment, Output, integers, strings
from tide.api.base.json import TooLarge
from tide.api.base.views import Collection, Resource, post_action
from tide.common import formats

REPORTS_PER_MINUTE = 30  # from one node


class ReporterAuthentication(MachineAuthentication):
    scheme = "reporter"
    refusal = "Send a reporter token that is not revoked. An admin issues them under Settings."

    def find(self, secret: str) -> Reporter | None:
        return reporters.find(secret)


class Report(APIView):
    authentication_classes = [ReporterAuthentication]
    permission_classes = []
    throttle_classes = []  # by node, once that is known

    @extend_schema(
        request={"text/plain": OpenApiTypes.STR},
        responses={204: None},
        parameters=[
            OpenApiParameter("node", description="Its name or address. A node's own token needs none.")
        ],
    )
    def post(self, request: Request) -> Response:
        """For reporters: the output of `nvidia-smi -q -x`, then a line of `PID LOGIN` for each process."""
        reporter, host = cast(Reporter, request.auth), request.query_params.get("node", "").strip()
        if not host.isprintable():
            raise ParseError("The node's name contains a control character.")
        try:
            node = reporters.node_of(reporter, host)
            if wait_s := rate_limiter.admit(f"reports:{node.pk}", REPORTS_PER_MINUTE):
                self.throttled(request, wait_s)
            samples = read_report(_body(request))
            # Only an agent can tell a task's process from outside work, so its readings come first.
            if not hasattr(node, "agent") or node.agent.is_silent:
                receiving.receive(node, samples)
        except (Refusal, BadFile, TooLarge) as refusal:
            reporters.note_outcome(reporter, f"{host[:100]}: {refusal}" if host else str(refusal))
            raise
        reporters.note_outcome(reporter)
        return Response(status=204)


def _body(request: Request) -> bytes:
    body: bytes = request.stream.read(MAX_BYTES + 1) if request.stream else b""
    if len(body) > MAX_BYTES:
        raise TooLarge(f"The report is larger than the limit of {MAX_BYTES >> 20} MiB.")
    return body


class GpuReadingOut(Output):
    logins = strings(help_text="Empty for an unknown owner.")
    flag = serializers.ChoiceField(UseFlag.choices, allow_blank=True, required=False)
    flag_since = Moment(allow_null=True, required=False)

    class Meta:
        model = GpuReading
        fields = [
            *("index", "utilisation_percent", "memory_used_mib", "memory_total_mib", "temperature_celsius"),
            *("watts", "fault", "is_busy", "reservation"),
        ]


class NodeReportOut(Output):
    name = serializers.CharField(source="node.name")
    pool = serializers.CharField(source="node.pool_id")
    is_fresh = serializers.BooleanField(help_text="If not, it says nothing about the present.")
    gpus = GpuReadingOut(many=True)

    class Meta:
        model = NodeReport
        fields = ["node", "at"]


class NodeReportFilter(filters.FilterSet):
    pool = filters.CharFilter("node__pool")
    name = filters.CharFilter("node__name")
    reservation = filters.NumberFilter("gpus__reservation", distinct=True, min_value=0, max_value=2**62)
    flag = filters.ChoiceFilter(choices=UseFlag.choices, method="with_flag", help_text="In a fresh reading.")

    def with_flag(self, rows: QuerySet[NodeReport], name: str, flag: str) -> QuerySet[NodeReport]:
        return latest.flagged(rows, flag)


class Usage(Collection):
    """The latest readings of each node that has a reporter, by the node's id."""

    serializer_class = NodeReportOut
    filterset_class = NodeReportFilter

    def get_queryset(self) -> QuerySet[NodeReport]:
        return latest.reports()


class Worded(serializers.CharField):
    """A message, with its times in the caller's zone."""

    def to_representation(self, value: str) -> str:
        return formats.worded(value)


class UnbookedProcessOut(Output):
    name = serializers.CharField(source="node.name", help_text="Of its node.")
    user = serializers.CharField(source="user.username", allow_null=True)
    gpu_indices = integers()
    since = Moment(source="verdict_since")
    status = Worded(source="outlook.status", help_text="What has been done about it.")
    can_stop = serializers.BooleanField(source="outlook.can_stop")
    can_stop_at_once = serializers.BooleanField(source="outlook.at_once")
    stop_effect = Worded(source="outlook.effect", help_text="Or why it cannot be stopped.")

    class Meta:
        model = ExternalWorkload
        fields = ["id", "node", "pid", "login", "verdict"]


class StopFields(Input):
    at_once = Flag(required=False, help_text="Without the grace period. Its account must have been warned.")


class UnbookedProcesses(mixins.ListModelMixin, Resource):
    """Processes that agents see on a GPU without a booking, or on someone else's."""

    serializer_class = UnbookedProcessOut
    filterset_fields = ["login"]

    def get_queryset(self) -> QuerySet[ExternalWorkload]:
        return stops.unbooked_processes()

    def paginate_queryset(self, queryset: Any) -> Any:
        return stops.with_outlooks(super().paginate_queryset(queryset) or [])

    @post_action(StopFields, inline_serializer("StopOutcome", {"detail": serializers.CharField()}))
    def stop(self, request: Request, pk: str) -> Response:
        """For approvers: warn its account, and stop it after the pool's grace period."""
        return Response({"detail": formats.worded(stops.stop(self.user, int(pk), **self.body(StopFields)))})
