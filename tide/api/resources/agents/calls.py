"""The two routes that agents call. Neither caller is a user, and no other route takes their secrets."""

from typing import cast

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from scheduling.models import Agent, JoinToken, SlurmCluster
from scheduling.services.admin import slurm_setup
from scheduling.services.nodes import agents
from scheduling.services.sync import delegation
from scheduling.services.sync.exchange import exchange
from tide.accounts import rate_limiter
from tide.api.base.authentication import MachineAuthentication
from tide.api.base.json import JsonParser
from tide.api.base.views import validated
from tide.api.resources.agents import slurm_wire, wire
from tide.request_bodies import MAX_PLAIN_BYTES

CALLS_PER_MINUTE = 900  # with one token or credential; a busy agent makes five a second


class JoinAuthentication(MachineAuthentication):
    scheme = "join"
    refusal = "That join token is unknown, expired or revoked. Make another with `tide join_token`."

    def find(self, secret: str) -> JoinToken | None:
        return agents.find_token(secret)


class NodeAuthentication(MachineAuthentication):
    scheme = "node"
    refusal = "This node's credential is unknown or revoked. Join again."

    def find(self, secret: str) -> Agent | SlurmCluster | None:
        return agents.find(secret) or slurm_setup.find(secret)


class AgentParser(JsonParser):
    max_bytes = MAX_PLAIN_BYTES


class AgentCall(APIView):
    parser_classes = [AgentParser]
    permission_classes = []

    def check_throttles(self, request: Request) -> None:
        caller = cast(JoinToken | Agent | SlurmCluster, request.auth)
        if wait_s := rate_limiter.admit(f"{caller._meta.model_name}:{caller.pk}", CALLS_PER_MINUTE):
            self.throttled(request, wait_s)


class Join(AgentCall):
    authentication_classes = [JoinAuthentication]

    @extend_schema(request=wire.JoinIn, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request) -> Response:
        """For `tide-agent join`: trades a join token for the credential of one node or cluster."""
        data = validated(wire.JoinIn(data=request.data))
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
            report = slurm_wire.report(validated(slurm_wire.ExchangeIn(data=request.data)))
            return Response(slurm_wire.reply(delegation.exchange(request.auth, report)))
        agent, data = cast(Agent, request.auth), validated(wire.ExchangeIn(data=request.data))
        return Response(wire.reply(agent.node, exchange(agent, wire.report(data))))
