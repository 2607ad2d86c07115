from django.http import HttpResponse
from django_filters import rest_framework as filters
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.models import Receipt
from scheduling.services.carbon.totals import totals
from tide.api.base.fields import Output, figure, strings
from tide.api.base.views import Collection, get_action
from tide.common.downloads import receipt_csv


class ReceiptOut(Output):
    """Estimated operational emissions. Grams are null until the actual intensities are in."""

    group = serializers.CharField(source="group.name")
    project = serializers.CharField(source="project.name")
    saved_grams = figure("Negative for a loss.")
    baseline_grams = figure("Had it started at home when it first could have.")

    class Meta:
        model = Receipt
        fields = [
            *("id", "task", "reservation", "counted", "site", "home", "started_at", "ended_at", "gpu_hours"),
            *("energy_kwh", "energy_source", "basis", "mixes_bases", "grams"),
            *("time_saved_grams", "region_saved_grams", "added_wait_s"),
        ]


class ReceiptFilter(filters.FilterSet):
    task = filters.NumberFilter(min_value=0, max_value=2**62)
    reservation = filters.NumberFilter(min_value=0, max_value=2**62)
    site = filters.NumberFilter(min_value=0, max_value=2**62)
    group = filters.CharFilter("group__name")
    project = filters.CharFilter("project__name")
    first = filters.DateFilter("month", "gte", input_formats=["%Y-%m"], help_text="A month, like 2030-01.")
    last = filters.DateFilter("month", "lte", input_formats=["%Y-%m"], help_text="A month, like 2030-01.")


class CarbonTotal(serializers.Serializer):
    name = serializers.CharField()
    receipts = serializers.IntegerField()
    unpriced = serializers.IntegerField(help_text="Receipts that add energy, and as yet no grams.")
    uncompared = serializers.IntegerField(help_text="Shifts with grams, and as yet no saving or loss.")
    gpu_hours = serializers.FloatField()
    energy_kwh = serializers.FloatField()
    grams = figure()
    baseline_grams = figure("Had everything started at home when it first could have.")
    time_saved_grams = figure("Net of losses.")
    region_saved_grams = figure("Net of losses.")
    shifted = serializers.IntegerField()
    losses = serializers.IntegerField(help_text="Shifts that turned out worse.")
    mean_added_wait_h = serializers.FloatField()
    bases = strings()
    mixes_bases = serializers.BooleanField()


class CarbonTotals(serializers.Serializer):
    rows = CarbonTotal(many=True)
    total = CarbonTotal()


class AddUpBy(serializers.Serializer):
    by = serializers.ChoiceField(["month", "group", "project"], default="month")


class Receipts(Collection):
    """The energy and estimated operational emissions of finished tasks and reservations. Latest first."""

    queryset = Receipt.objects.prefetch_related("group", "project").defer("runs", "intensities")
    serializer_class = ReceiptOut
    filterset_class = ReceiptFilter

    @get_action(responses={(200, "text/csv"): str})
    def export(self, request: Request, pk: str) -> HttpResponse:
        """As CSV, with every input: a line for each hour that it ran, and that it is compared with."""
        return receipt_csv(self.get_object())

    @get_action(AddUpBy, CarbonTotals, detail=False, filters=True)
    def totals(self, request: Request) -> Response:
        """Receipts added up, with time shifting and region shifting apart."""
        rows, whole = totals(self.query(AddUpBy)["by"], self.filter_queryset(Receipt.objects.all()))
        return Response(CarbonTotals({"rows": rows, "total": whole}).data)
