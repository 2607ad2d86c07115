"""Workstations with an agent. Each agent calls us (`services/sync/exchange`), so nothing here calls out."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Case, Exists, OuterRef, Q, When
from django.utils import timezone

from hardware.models import Gpu, Node, Pool
from hardware.phrases import Phrase
from scheduling.backends.base import Backend, HaltedNode, PoolSetup
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.results import Location, by_rsync, destination
from scheduling.backends.routes import Ports, Route, by_ssh
from scheduling.backends.state import Desired, Observed, ReplicaStatus
from scheduling.engine.messages import Message
from scheduling.models import Agent, Replica, ReplicaState, Reservation, Task
from scheduling.models.attempt import PRESENT

WITHDRAWN = "withdrawn"  # the handle of a replica that no agent was given, and now none will be
MAX_LISTED = 50
KILL_MARGIN = timedelta(seconds=10)  # by this long after its deadline, a supervisor has killed its replica


class AgentBackend(Backend):
    """A target is a pool. A handle is the replica's key, and is set when its launch is first sent."""

    name = "agent"
    label = Phrase("Agent")
    summary = Phrase("workstations that run tasks as their owners")
    capabilities = Capabilities(
        runs_tasks=True,
        runs_sessions=True,
        runs_as_user=True,
        pins_devices=True,
        shares_gpus=True,
        allows_direct_use=True,
        takes_reporters=True,
        has_agents=True,
        stops_processes=True,
    )

    def setups(self, pools: Sequence[Pool]) -> dict[str, PoolSetup]:
        halted: dict[str, list[HaltedNode]] = defaultdict(list)
        unfit = Q(agent=None) | Q(agent__silent_at__lte=timezone.now()) | ~Q(agent__faults=[])
        nodes = Node.objects.filter(unfit, pool__in=pools).exclude(state=Node.State.RETIRED)
        nodes = nodes.annotate(has_gpus=Exists(Gpu.objects.filter(node=OuterRef("pk"))))
        for node in nodes.select_related("agent").defer("specification"):
            if reason := _why_halted(node, node.has_gpus):
                halted[node.pool_id].append(HaltedNode(node.pk, node.name, reason))
        return {pool.pk: PoolSetup(halted_nodes=halted[pool.pk]) for pool in pools}

    def instructions(self, subject: Pool | Reservation | Task) -> dict[str, Any]:
        is_silent = Q(agent__silent_at__lte=timezone.now())
        if isinstance(subject, Pool):
            nodes = subject.nodes.exclude(state=Node.State.RETIRED).select_related("agent")
            is_well = Q(agent=None) | (~is_silent & Q(agent__faults=[], agent__refusal=""))
            first = nodes.order_by(Case(When(is_well, then=1), default=0), "name")[:MAX_LISTED]
            return {"pool": subject, "nodes": first, "more": max(nodes.count() - MAX_LISTED, 0)}
        if isinstance(subject, Task):
            live = Replica.objects.filter(attempt__task=subject, state__in=PRESENT)
            silent = Node.objects.filter(is_silent, pk__in=live.values("allocation__node"))
            if names := ", ".join(silent.values_list("name", flat=True)[:MAX_LISTED]):
                return {"silent": names}
        return {}

    def results(self, task: Task, replicas: Sequence[Replica]) -> list[Location]:
        """One for each machine, unless they share their folders."""
        accounts = {each.allocation.node: each.account for each in replicas if each.handle != WITHDRAWN}
        nodes = list(accounts)[: 1 if replicas[0].allocation.pool.shared_folders else None]
        return [
            by_rsync(
                node.name,
                accounts[node],
                node.address or node.name,
                task.directory or "~",
                destination(task, node.name if len(nodes) > 1 else ""),
            )
            for node in nodes
        ]

    def route(self, replica: Replica, ports: Ports | None) -> Route:
        node = replica.allocation.node
        program = Agent.objects.filter(node=node).values_list("attach_program", flat=True).first()
        prompt = [program, replica.handle] if program else []
        return by_ssh(node.name, node.address or node.name, replica.account, prompt, ports)

    def reconcile(self, desired: Desired) -> Observed:
        """End the replicas of silent nodes that cannot be running: those never sent, or long overdue."""
        now, statuses = timezone.now(), {}
        rows = Replica.objects.filter(attempt__in=[attempt.id for attempt in desired.attempts])
        unheard = Q(allocation__node__agent=None) | Q(allocation__node__agent__silent_at__lte=now)
        rows = rows.filter(unheard | Q(handle=WITHDRAWN)).exclude(state=ReplicaState.GONE)
        for replica in rows.select_related("attempt", "allocation__node__agent"):
            node, deadline = replica.allocation.node, replica.allocation.end
            # An exchange sets the handle by the same kind of update, so only one of the two can succeed.
            if Replica.objects.filter(pk=replica.pk, handle__in=["", WITHDRAWN]).update(handle=WITHDRAWN):
                detail, began = f"The agent of {node} did not ask for it.", replica.attempt.started_at
                status = ReplicaStatus(ReplicaState.GONE, detail=detail, rejected=True, ended_at=began)
                statuses[replica.pk] = status
            elif (
                not hasattr(node, "agent") or node.state == Node.State.RETIRED
            ) and now > deadline + KILL_MARGIN:
                detail = f"{node} has no agent to say how it ended."
                statuses[replica.pk] = ReplicaStatus(ReplicaState.GONE, detail=detail, ended_at=deadline)
        return Observed(statuses)


def _why_halted(node: Node, has_gpus: bool) -> str:
    agent: Agent | None = getattr(node, "agent", None)
    if agent is None:
        return Message("node_without_agent", node=node)
    if agent.is_silent:
        return Message("agent_silent", node=node)
    codes = [fault["code"] for fault in agent.faults]
    if "disk_full" in codes:
        return Message("agent_disk_full", node=node)
    is_blind = has_gpus and any(code.startswith("nvidia_smi_") for code in codes)
    return Message("agent_sees_no_gpus", node=node) if is_blind else ""
