import dataclasses

from django.views.decorators.debug import sensitive_variables
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.models import CarbonSource, Site
from hardware.phrases import Phrase
from scheduling.errors import NotFound
from scheduling.services.carbon import sources
from scheduling.services.carbon.outlook import Outlook, outlooks
from tide.api.base.fields import FreeGpus, ModelInput, Moment, Output, Text, WholeGpus, WithExactGpus
from tide.api.base.views import Resource


class CarbonSourceOut(Output):
    """Its username and its key or password are never shown."""

    credit = serializers.CharField(help_text="To show wherever its figures are.")

    class Meta:
        model = CarbonSource
        fields = [
            *("kind", "basis", "region", "fixed_grams_per_kwh", "fetched_at", "error", "note"),
            *("forecast_error", "yesterday_error", "error_days"),
        ]


class CarbonSourceIn(ModelInput):
    secret = Text(500, required=False, help_text="Empty keeps the stored one, unless the kind changes.")

    class Meta:
        model = CarbonSource
        fields = [each.name for each in dataclasses.fields(sources.SourceSpec)]


class CarbonHour(serializers.Serializer):
    start = Moment()
    grams_per_kwh = serializers.FloatField(allow_null=True)
    origin = serializers.CharField(help_text="actual, forecast (the source's), own_forecast, or empty.")
    renewable_pct = serializers.FloatField(allow_null=True)
    planned_gpus = serializers.FloatField()


class PlannedTask(WithExactGpus):
    task = serializers.IntegerField()
    name = serializers.CharField()
    start = Moment()
    end = Moment()
    gpus = WholeGpus()
    advisory = serializers.BooleanField()


class SiteGrid(WithExactGpus):
    id = serializers.IntegerField(source="site.pk")
    name = serializers.CharField(source="site.name")
    pue = serializers.FloatField(source="site.pue")
    source = CarbonSourceOut(allow_null=True)  # type: ignore[assignment]
    present = CarbonHour()
    reading_grams_per_kwh = serializers.FloatField(allow_null=True, help_text="The latest actual figure.")
    reading_age_s = serializers.SerializerMethodField(help_text="Since its hour ended.")
    is_stale = serializers.BooleanField()
    renewable_pct = serializers.FloatField(allow_null=True)
    gpus = serializers.IntegerField()
    free_gpus = FreeGpus()
    hours = CarbonHour(many=True, help_text="The last 24, this one and the next 48.")

    def get_reading_age_s(self, outlook: Outlook) -> float | None:
        return None if outlook.reading_age is None else outlook.reading_age.total_seconds()


class SiteGridDetail(SiteGrid):
    planned = PlannedTask(many=True)


class Grids(Resource):
    """Each site's carbon intensity now and ahead, with its capacity."""

    queryset = Site.objects.all()
    serializer_class = SiteGridDetail
    filter_backends = []

    @extend_schema(responses=SiteGrid(many=True))
    def list(self, request: Request) -> Response:
        return self.show_page(SiteGrid, outlooks())

    def retrieve(self, request: Request, pk: str) -> Response:
        """One site, with the tasks that are planned there."""
        return self.show(_outlook(pk))

    @extend_schema(request=CarbonSourceIn)
    @action(["put"], detail=True)
    @sensitive_variables()
    def source(self, request: Request, pk: str) -> Response:
        """For admins: choose where its intensities come from."""
        sources.configure(self.user, self.get_object(), sources.SourceSpec(**self.body(CarbonSourceIn)))
        return self.show(_outlook(pk))

    @extend_schema(responses={204: None})
    @source.mapping.delete
    def disconnect(self, request: Request, pk: str) -> Response:
        """For admins: forget its source and key. History and receipts stay."""
        sources.disconnect(self.user, self.get_object())
        return Response(status=204)


def _outlook(site: str) -> Outlook:
    for outlook in outlooks():
        if outlook.site.pk == int(site):
            return outlook
    raise NotFound(Phrase("There is no such site."))
