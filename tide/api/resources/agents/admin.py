"""Agents' health, and managing their tokens and credentials."""

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.models import Agent, JoinToken
from scheduling.services.nodes import agents
from tide.api.base.fields import Input, Output, Text, Whole, strings
from tide.api.base.views import Collection


class AgentOut(Output):
    name = serializers.CharField(source="node.name")
    pool = serializers.CharField(source="node.pool_id")
    is_silent = serializers.BooleanField(help_text="If so, its node gets no new work.")
    faults = strings(source="problems")

    class Meta:
        model = Agent
        fields = ["node", "version", "joined_at", "seen_at"]


class AgentFilter(filters.FilterSet):
    pool = filters.CharFilter("node__pool")


class Agents(Collection):
    """The agent of each node that has joined, by the node's id."""

    serializer_class = AgentOut
    filterset_class = AgentFilter

    def get_queryset(self) -> QuerySet[Agent]:
        return Agent.objects.select_related("node")

    def destroy(self, request: Request, pk: str) -> Response:
        """Revoke the node's credential."""
        agents.revoke(self.user, self.get_object().node)
        return Response(status=204)


class JoinTokenIn(Input):
    pool = Text(help_text="A new name makes a pool. A manual pool becomes an agent pool.")
    site = Text(default="", help_text="Of a new pool.")
    hours = Whole(default=agents.TOKEN_HOURS, help_text="Until it expires.")


class JoinTokenOut(Output):
    class Meta:
        model = JoinToken
        fields = ["id", "pool", "created_at", "expires_at"]


class NewJoinTokenOut(JoinTokenOut):
    secret = serializers.CharField(help_text="It is not stored, so it cannot be shown again.")


class JoinTokens(Collection):
    """The join tokens that have not expired."""

    serializer_class = JoinTokenOut
    admin_only = Phrase("manage join tokens")

    def get_queryset(self) -> QuerySet[JoinToken]:
        return agents.valid_tokens()

    @extend_schema(request=JoinTokenIn, responses={201: NewJoinTokenOut})
    def create(self, request: Request) -> Response:
        """Issue one, for `tide-agent join`."""
        asked = self.body(JoinTokenIn)
        token, secret = agents.issue_token(self.user, asked["pool"], asked["site"], asked["hours"])
        return self.show(token, 201, secret=secret)

    def destroy(self, request: Request, pk: str) -> Response:
        """Revoke it. The nodes that joined with it keep their credentials."""
        agents.revoke_token(self.user, self.get_object().pk)
        return Response(status=204)
