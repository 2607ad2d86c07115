from functools import partial

from django.db.models import Prefetch
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.models import Series
from scheduling.services import reservations
from scheduling.services.once import once
from scheduling.services.reservations import Repeat
from tide.api.base.views import IDEMPOTENCY_KEY, Resource
from tide.api.resources.reservations import inputs, outputs
from tide.api.resources.reservations.views import RESERVATIONS


def _repeat(body: dict) -> Repeat:
    return Repeat(body["every"], body["until"], body["skip_collisions"])


class AllSeries(mixins.RetrieveModelMixin, Resource):
    """Daily or weekly repeats, on the owner's clock. Each date is a reservation, decided by itself."""

    queryset = Series.objects.prefetch_related(Prefetch("reservations", RESERVATIONS.order_by("start")))
    serializer_class = outputs.SeriesOut

    @extend_schema(
        request=inputs.NewSeries, responses={201: outputs.RequestedSeriesOut}, parameters=[IDEMPOTENCY_KEY]
    )
    def create(self, request: Request) -> Response:
        """Request the same GPUs every day or every week."""
        body = self.body(inputs.NewSeries)
        owner, ask = inputs.owner_and_ask(self.user, body)
        only_once = partial(once, self.user, self.idempotency_key, Series, body)
        made = reservations.request_series(owner, ask, _repeat(body), by=self.user, once=only_once)
        left_out = [each for each in made.dates if not (each.reservation and each.reservation.pk)]
        response = self.show(self.get_queryset().get(pk=made.series.pk), 201)
        response.data["left_out"] = outputs.DateOut(left_out, many=True).data
        return response

    @extend_schema(request=inputs.NewSeries, responses=outputs.RepeatsOut)
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        """Which dates would fit? Nothing is stored."""
        body = self.body(inputs.NewSeries)
        repeats = reservations.preview_series(*inputs.owner_and_ask(self.user, body), _repeat(body))
        return Response(outputs.RepeatsOut(repeats).data)

    @extend_schema(request=inputs.Reason)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        """For members and approvers: cancel the dates that have not started."""
        reservations.cancel_series(self.user, int(pk), self.body(inputs.Reason)["reason"])
        return self.show(self.get_object())
