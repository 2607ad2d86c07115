"""Prices, estimates and statements. Amounts are strings, since a JSON number is not an exact decimal."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.core.access import find_pool, require_admin
from scheduling.models import Price
from scheduling.services.admin import prices
from scheduling.services.reports.charges import Use
from tide.api.base.fields import Input, Output, Text
from tide.api.base.views import Collection


def amount(**options: Any) -> serializers.DecimalField:
    return serializers.DecimalField(None, None, **options)


class CostOut(serializers.Serializer):
    """The two figures differ while the GPU model or the pool is still open."""

    least = amount()
    most = amount()
    currency = serializers.CharField()


class PriceOut(Output):
    per_gpu_hour = amount(source="rate")

    class Meta:
        model = Price
        fields = ["id", "pool", "gpu_model", "start", "since", "currency"]


class NewPrice(Input):
    pool = Text(help_text="Its id or name.")
    gpu_model = Text(default="", help_text="Words of its name, such as A100. Empty is any.")
    start = serializers.DateField(help_text="The first day. A price never holds for time that has passed.")
    per_gpu_hour = serializers.DecimalField(12, 4)
    currency = Text(3, default="", help_text="Such as EUR. Only the first price needs it.")


class Prices(Collection):
    """What an hour of a whole GPU costs. A price never changes: a later one takes over from it."""

    queryset = Price.objects.all()
    serializer_class = PriceOut
    filterset_fields = ["pool"]

    @extend_schema(request=NewPrice, responses={201: PriceOut})
    def create(self, request: Request) -> Response:
        """For admins."""
        require_admin(self.user, Phrase("set prices"))
        body = self.body(NewPrice)
        return self.show(prices.set_price(self.user, find_pool(body.pop("pool")), **body), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        """For admins: withdraw a price under which no GPU has been held yet."""
        prices.remove_price(self.user, self.get_object())
        return Response(status=204)


class StatementQuery(serializers.Serializer):
    month = Text(default="", help_text="Such as 2030-01. By default, this one.")


class StatementLine(serializers.Serializer):
    project = serializers.CharField()
    pool = serializers.CharField(source="price.pool_id")
    gpu_model = serializers.CharField()
    use = serializers.CharField(help_text=f"One of {', '.join(Use.values)}. Lent hours are a credit.")
    gpu_hours = amount()
    per_gpu_hour = amount(source="price.rate")
    cost = amount()


class StatementOut(serializers.Serializer):
    group = serializers.CharField(source="group.name")
    month = serializers.CharField()
    is_final = serializers.BooleanField(help_text="The month is over.")
    currency = serializers.CharField(help_text="Empty if there are no prices.")
    lines = StatementLine(many=True)
    total = amount()
