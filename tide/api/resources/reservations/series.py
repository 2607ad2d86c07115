from functools import partial
from typing import Any

from django.db.models import Prefetch
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.core.idempotency import idempotent
from scheduling.models import Series
from scheduling.services import reservations
from scheduling.services.reservations import Repeat
from tide.api.base.fields import Flag, integers, strings
from tide.api.base.views import IDEMPOTENCY_KEY, Resource, post_action
from tide.api.resources.reservations import inputs, outputs
from tide.api.resources.reservations.views import RESERVATIONS


class Cancellation(inputs.Reason):
    from_date = serializers.DateField(
        default=None, help_text="Only this day, on the series' clock, and those after it."
    )
    preview = Flag(default=False, help_text="Only say which dates would be cancelled.")


class CancelledOut(outputs.SeriesOut):
    """Describes the answer to a cancellation."""

    cancelled = integers(help_text="The reservations' ids.")


class DecidedOut(outputs.SeriesOut):
    """Describes the answer to a decision."""

    decided = serializers.IntegerField(help_text="How many dates.")
    refused = strings(help_text="Why each other date still waits.")


def _repeat(body: dict[str, Any]) -> Repeat:
    return Repeat(body["every"], body["until"], body["skip_collisions"])


class AllSeries(mixins.RetrieveModelMixin, Resource):
    """Daily or weekly repeats, on the owner's clock. Each date is a reservation, decided by itself."""

    queryset = Series.objects.prefetch_related(Prefetch("reservations", RESERVATIONS.order_by("start")))
    serializer_class = outputs.SeriesOut

    @extend_schema(
        request=inputs.NewSeries, responses={201: outputs.RequestedSeriesOut}, parameters=[IDEMPOTENCY_KEY]
    )
    def create(self, request: Request) -> Response:
        """Request the same GPUs every day or every week. An approver's own dates are approved at once."""
        body = self.body(inputs.NewSeries)
        owner, spec = inputs.owner_and_spec(self.user, body)
        only_once = partial(idempotent, self.user, self.idempotency_key, Series, body)
        made = reservations.request_series(owner, spec, _repeat(body), by=self.user, idempotently=only_once)
        left_out = outputs.DateOut(made.left_out, many=True).data
        return self.show(self.get_queryset().get(pk=made.series.pk), 201, left_out=left_out)

    @post_action(inputs.NewSeries, outputs.RepeatsOut, detail=False)
    def preview(self, request: Request) -> Response:
        """Which dates would fit? Nothing is stored."""
        body = self.body(inputs.NewSeries)
        owner, spec = inputs.owner_and_spec(self.user, body)
        repeats = reservations.preview_series(owner, spec, _repeat(body), by=self.user)
        return Response(outputs.RepeatsOut(repeats).data)

    @post_action(inputs.Reason, DecidedOut)
    def approve(self, request: Request, pk: str) -> Response:
        """For approvers: approve each undecided date that fits."""
        return self._decide(int(pk), approve=True)

    @post_action(inputs.Reason, DecidedOut)
    def reject(self, request: Request, pk: str) -> Response:
        """For approvers: reject the undecided dates."""
        return self._decide(int(pk), approve=False)

    @post_action(Cancellation, CancelledOut)
    def cancel(self, request: Request, pk: str) -> Response:
        """For members and approvers: cancel the dates that have not started."""
        body = self.body(Cancellation)
        if body["preview"]:
            dates = reservations.cancellable_dates(self.user, int(pk), body["from_date"])
        else:
            dates = reservations.cancel_series(self.user, int(pk), body["reason"], body["from_date"])
        return self.show(self.get_object(), cancelled=[each.pk for each in dates])

    def _decide(self, pk: int, approve: bool) -> Response:
        reason = self.body(inputs.Reason)["reason"]
        decided = reservations.decide_series(self.user, pk, approve=approve, reason=reason)
        refused = [Phrase("{about}: {what}", about=what, what=refusal) for what, refusal in decided.refusals]
        return self.show(self.get_object(), decided=decided.count, refused=refused)
