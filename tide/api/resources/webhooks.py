from typing import Any

from django_filters.rest_framework import BooleanFilter, FilterSet, NumberFilter
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.core.access import find_pool
from scheduling.models import Delivery, Webhook
from scheduling.services.notifications import channels
from tide.api.base.fields import Flag, Input, Output, Text
from tide.api.base.views import Collection, post_action
from tide.api.resources.notices import topics_field
from tide.common.fields import MAX_ID


class WebhookOut(Output):
    host = serializers.CharField(help_text="The rest of its address is never shown.")
    topics = topics_field()

    class Meta:
        model = Webhook
        fields = ["id", "name", "format", "pool", "enabled"]


class WebhookWithSecret(WebhookOut):
    secret = serializers.CharField(read_only=True)


class WebhookIn(Input):
    name = Text()
    url = Text(channels.MAX_ADDRESS)
    format = serializers.ChoiceField(Webhook.Format.choices, required=False, help_text="By default, json.")
    bot_secret = Text(200, required=False, help_text="From Feishu or DingTalk. It is never shown.")
    topics = topics_field()
    pool = Text(required=False, allow_null=True, help_text="An id or a name. Without one, all pools.")
    enabled = Flag(required=False)


class DeliveryOut(Output):
    kind = serializers.CharField(source="event.kind")
    user = serializers.CharField(source="user.username", allow_null=True, help_text="For e-mail.")
    state = serializers.CharField(help_text="waiting, retrying, sent or failed.")

    class Meta:
        model = Delivery
        fields = ["id", "event", "webhook", "tries", "tried_at", "due_at", "error"]


class Webhooks(Collection):
    """Receivers of notices. For admins."""

    queryset = Webhook.objects.all()
    serializer_class = WebhookOut
    filterset_fields = ["enabled"]
    admin_only = channels.MANAGE

    @extend_schema(request=WebhookIn, responses={201: WebhookWithSecret})
    def create(self, request: Request) -> Response:
        """Add a webhook. Its signing secret is shown only here."""
        made = channels.save_webhook(self.user, None, **self._asked(partial=False))
        return Response(WebhookWithSecret(made).data, 201)

    @extend_schema(request=WebhookIn)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the fields that are given."""
        webhook = self.get_object()
        kept = {field: getattr(webhook, field) for field in ("name", "topics", "pool", "enabled")}
        return self.show(channels.save_webhook(self.user, webhook, **kept | self._asked(partial=True)))

    def destroy(self, request: Request, pk: str) -> Response:
        """Remove it, and whatever waits to go to it."""
        channels.remove_webhook(self.user, self.get_object())
        return Response(status=204)

    @post_action(responses=WebhookWithSecret)
    def secret(self, request: Request, pk: str) -> Response:
        """Replace its signing secret."""
        return Response(WebhookWithSecret(channels.replace_secret(self.user, self.get_object())).data)

    @post_action(responses={202: DeliveryOut})
    def test(self, request: Request, pk: str) -> Response:
        """Send it a test notice. The delivery shows the result."""
        return Response(DeliveryOut(channels.send_test(self.user, self.get_object())).data, 202)

    def _asked(self, *, partial: bool) -> dict[str, Any]:
        asked = self.body(WebhookIn, partial=partial)
        if "pool" in asked:
            asked["pool"] = find_pool(asked["pool"]) if asked["pool"] else None
        return asked


class DeliveryFilter(FilterSet):
    webhook = NumberFilter(min_value=0, max_value=MAX_ID)
    unsent = BooleanFilter("sent_at", "isnull")


class Deliveries(Collection):
    """Notices on their way by e-mail or webhook, newest first. For admins."""

    queryset = Delivery.objects.select_related("event", "user").order_by("-id")
    serializer_class = DeliveryOut
    filterset_class = DeliveryFilter
    admin_only = channels.MANAGE

    @post_action(responses=inline_serializer("Retried", {"count": serializers.IntegerField()}), detail=False)
    def retry(self, request: Request) -> Response:
        """Try again now all that failed in the last three days."""
        return Response({"count": channels.retry(self.user)})
