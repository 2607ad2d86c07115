from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.models import Scheduler
from scheduling.services.carbon import options
from tide.api.base.fields import Flag, Input, Number, Text
from tide.api.base.views import ApiView


class CarbonOptions(Input):
    advise_only = Flag(source="carbon_advise_only", help_text="No task is delayed or moved.")
    across_bases = Flag(source="carbon_across_bases", help_text="Sites on different bases may be ranked.")
    min_gain_pct = Number(max_value=100, source="carbon_min_gain_pct")
    min_gain_grams = Number(source="carbon_min_gain_grams")
    urgent_room_pct = Number(max_value=100, source="carbon_urgent_room_pct")


class Options(ApiView):
    serializer_class = CarbonOptions

    def get(self, request: Request) -> Response:
        """How work is shifted."""
        return Response(CarbonOptions(Scheduler.get()).data)

    def patch(self, request: Request) -> Response:
        """For admins: change how work is shifted."""
        options.set_options(self.user, **self.body(CarbonOptions, partial=True))
        return self.get(request)


class BoardName(Input):
    name = Text()


class BoardIn(BoardName):
    watts = Number()


class RatedBoard(BoardIn):
    built_in_watts = serializers.FloatField(allow_null=True)
    edited = serializers.BooleanField()


@extend_schema(responses=RatedBoard(many=True))
class Boards(ApiView):
    def get(self, request: Request) -> Response:
        """The rated power of GPU boards."""
        return Response(RatedBoard(options.boards(), many=True).data)

    @extend_schema(request=BoardIn)
    def post(self, request: Request) -> Response:
        """For admins: add a board, or correct one."""
        options.set_board(self.user, **self.body(BoardIn))
        return self.get(request)

    @extend_schema(parameters=[BoardName])
    def delete(self, request: Request) -> Response:
        """For admins: go back to the built-in figure, or remove an added board."""
        options.reset_board(self.user, **self.query(BoardName))
        return self.get(request)
