"""What readings showed of the GPUs of a node, a reservation or a task."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.models import Reservation, Task
from scheduling.models.reading import KEPT_FOR
from scheduling.services.sync.usage import history, metering
from tide.api.base.fields import Moment, figure
from tide.api.base.views import Resource, get_action


class MeasuredOut(serializers.Serializer):
    """Sums over the time that was observed, which may be less than was held. They are kept for good."""

    seen_gpu_hours = serializers.FloatField(help_text="Known to be busy or idle.")
    used_gpu_hours = serializers.FloatField(help_text="Busy with its own work.")
    mean_utilisation_percent = figure()
    peak_memory_mib = serializers.FloatField(help_text="On any one GPU. 0 if it is not known.")
    metered_gpu_hours = serializers.FloatField(help_text="Those for which the power is known.")
    board_kwh = serializers.FloatField(help_text="Drawn in the metered hours.")
    mean_watts = figure("Per GPU.")

    def get_attribute(self, work: Reservation | Task) -> Any:
        return metering.measured(work)


class HistoryQuery(serializers.Serializer):
    step_s = serializers.ChoiceField(
        list(KEPT_FOR), required=False, help_text="By default, the finest that is kept for the whole period."
    )


class GpuSeriesOut(serializers.Serializer):
    node = serializers.IntegerField()
    node_name = serializers.CharField()
    index = serializers.IntegerField()
    utilisation_percent = serializers.ListField(child=figure(), source="means.utilisation_percent")
    memory_used_mib = serializers.ListField(child=figure(), source="means.memory_used_mib")
    watts = serializers.ListField(child=figure(), source="means.watts")


class HistoryOut(serializers.Serializer):
    step_s = serializers.IntegerField()
    times = serializers.ListField(child=Moment(), help_text="Each step's start, then the end of the last.")
    gpus = GpuSeriesOut(many=True, help_text="A mean for each step, or null where nothing was read.")
    present = serializers.DictField(child=figure(), help_text="Each figure now, as a mean per GPU.")
    nodes_left_out = serializers.IntegerField(help_text=f"Those after the first {history.MAX_NODES} by name.")


class WithGpuHistory(Resource):
    @get_action(HistoryQuery, HistoryOut)
    def gpu_history(self, request: Request, pk: str) -> Response:
        """The utilisation, memory and power of each of its GPUs over time, while they were its own."""
        return Response(HistoryOut(history.of(self.get_object(), **self.query(HistoryQuery))).data)
