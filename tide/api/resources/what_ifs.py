from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.models import WhatIf
from scheduling.replay.comparison import COPIES, MAX_VARIANTS
from scheduling.replay.variants import KINDS, MAX_AMOUNT, Change
from scheduling.services.queue import what_if
from tide.api.base.fields import Input, Number, Output, Text, Whole
from tide.api.base.views import ApiView

MAX_CHANGES = 50


class WhatIfChange(Input):
    kind = serializers.ChoiceField(KINDS)
    target = Text(
        default="", help_text="A pool, by default the largest; a group; or a parameter of the policy."
    )
    value = Number(-MAX_AMOUNT, MAX_AMOUNT, allow_null=True, help_text="Null lifts a quota or ceiling.")
    node_gpus = Whole(default=0, help_text="Of each new node. By default, as the pool's commonest.")


class WhatIfVariant(Input):
    changes = serializers.ListField(child=WhatIfChange(), max_length=MAX_CHANGES)


class NewWhatIf(Input):
    variants = serializers.ListField(child=WhatIfVariant(), max_length=MAX_VARIANTS)
    days = Whole(default=what_if.DAYS)
    copies = Whole(default=COPIES)


class WhatIfOut(Output):
    title = serializers.SerializerMethodField()

    class Meta:
        model = WhatIf
        fields = ["id", "asked_at", "days", "copies", "percent", "error", "answer"]

    def get_title(self, question: WhatIf) -> str:
        return what_if.title_of(question)


@extend_schema(tags=["scheduler"])
class WhatIfs(ApiView):
    admin_only = what_if.ASKING

    @extend_schema(responses=WhatIfOut(many=True))
    def get(self, request: Request) -> Response:
        """For admins: the latest questions, newest first. `answer` is null until a worker has finished."""
        return Response(WhatIfOut(WhatIf.objects.all(), many=True).data)

    @extend_schema(request=NewWhatIf, responses={202: WhatIfOut})
    def post(self, request: Request) -> Response:
        """For admins: replay the last days as they were, and with each variant's changes."""
        body = self.body(NewWhatIf)
        variants = [[Change(**each) for each in variant["changes"]] for variant in body.pop("variants")]
        return Response(WhatIfOut(what_if.ask(self.user, variants, **body)).data, 202)
