"""The two routes that agents call. Neither caller is a user, and no other route takes their secrets."""

from typing import Any, cast

from django.contrib.auth.models import AnonymousUser
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from scheduling.models import Agent, JoinToken, SlurmCluster
from scheduling.services.admin import slurm_setup
from scheduling.services.nodes import agents
from scheduling.services.sync import slurm
from scheduling.services.sync.exchange import exchange
from tide.accounts import rate_limiter
from tide.api.base.authentication import BearerScheme, bearer_secret
from tide.api.base.json import JsonParser
from tide.api.resources.agents import slurm_wire, wire
from tide.request_bodies import MAX_PLAIN_BYTES

CALLS_PER_MINUTE = 900  # with one token or credential; a busy agent makes five a second

Caller = JoinToken | Agent | SlurmCluster


class JoinAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Caller]:
        if not (token := agents.find_token(bearer_secret(request) or "")):
            raise AuthenticationFailed(
                "That join token is unknown, expired or revoked. Make another with `tide join_token`."
            )
        return AnonymousUser(), token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class NodeAuthentication(JoinAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Caller]:
        secret = bearer_secret(request) or ""
        if not (agent := agents.find(secret) or slurm_setup.find(secret)):
            raise AuthenticationFailed("This node's credential is unknown or revoked. Join again.")
        return AnonymousUser(), agent


class JoinScheme(BearerScheme):
    target_class = JoinAuthentication
    name = "join"


class NodeScheme(BearerScheme):
    target_class = NodeAuthentication
    name = "node"


class AgentParser(JsonParser):
    max_bytes = MAX_PLAIN_BYTES


class AgentCall(APIView):
    parser_classes = [AgentParser]
    permission_classes = []

    def check_throttles(self, request: Request) -> None:
        caller = cast(Caller, request.auth)
        if wait_s := rate_limiter.admit(f"{caller._meta.model_name}:{caller.pk}", CALLS_PER_MINUTE):
            self.throttled(request, wait_s)

    def body(self, shape: type[serializers.Serializer]) -> dict[str, Any]:
        serializer = shape(data=self.request.data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)


class Join(AgentCall):
    authentication_classes = [JoinAuthentication]

    @extend_schema(request=wire.JoinIn, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request) -> Response:
        """For `tide-agent join`: trades a join token for the credential of one node or cluster."""
        data = self.body(wire.JoinIn)
        if data["slurm"]:
            cluster, credential = slurm_setup.join(cast(JoinToken, request.auth), data["inventory"]["name"])
            node = {"name": cluster.host, "cluster": cluster.name}
            return Response({"credential": credential, "node": node, "prefix": cluster.prefix})
        machine = wire.machine(data["inventory"], data.get("reading", {}).get("xml", ""))
        agent, credential = agents.join(cast(JoinToken, request.auth), machine, data["version"])
        return Response({"credential": credential, "node": wire.node(agent.node)})


class Exchange(AgentCall):
    authentication_classes = [NodeAuthentication]

    @extend_schema(request=slurm_wire.ExchangeIn, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request) -> Response:
        """For `tide-agent run`: takes what is true of its node or cluster, and says what should be."""
        if isinstance(request.auth, SlurmCluster):
            report = slurm_wire.report(self.body(slurm_wire.ExchangeIn))
            return Response(slurm_wire.reply(slurm.exchange(request.auth, report)))
        agent = cast(Agent, request.auth)
        return Response(wire.reply(agent.node, exchange(agent, wire.report(self.body(wire.ExchangeIn)))))
