"""One call from an agent: record what it observed, then tell it what is desired of its node.

An exchange without news takes no lock, and writes only now and then. Any exchange may be repeated.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple

import orjson
from django.utils import timezone

from hardware.errors import BadFile
from hardware.importers import nvidia_smi, reporter
from hardware.models import Node, Pool
from hardware.phrases import marked
from scheduling.backends import runs, stored_logs
from scheduling.backends.environment import master_port, rendezvous, visible_devices
from scheduling.backends.state import DesiredAttempt, DesiredReplica, ReplicaStatus
from scheduling.core import jobs
from scheduling.errors import Refusal
from scheduling.models import Agent, Order, Replica, ReplicaState
from scheduling.models.attempt import PRESENT
from scheduling.services.nodes import agents
from scheduling.services.nodes.agents import BACKEND, Machine
from scheduling.services.sync import desired, logins
from scheduling.services.sync.enforcement import orders, results
from scheduling.services.sync.enforcement.results import Result
from scheduling.services.sync.usage import faulty_gpus, receiving
from scheduling.services.tasks import statuses

EXCHANGES_PER_S = 10  # of all idle agents together: a larger fleet has a longer interval
MIN_INTERVAL_S, MAX_INTERVAL_S = 1, 60
INTERVALS_PER_READING = 10
MAX_READING_INTERVAL_S = 270  # one may be lost before the last is stale
MAX_ENFORCED_READING_INTERVAL_S = 30
INTERVALS_PER_WRITE = 4  # of `Agent.seen_at`
RETRY_S = 20  # an agent that has lost us tries again within this time
MAX_CAPTURED_BYTES_PER_REPLY = 8 * 2**20  # half of what an agent will read
NOT_IN_HOST = re.compile(r"^-|[^\w.:%-]")  # an agent reports its own address, which goes into commands


class ReplicaReport(NamedTuple):
    status: ReplicaStatus
    log_bytes: int = 0


class Reading(NamedTuple):
    at: datetime
    xml: str
    owners: Mapping[int, reporter.Owner]  # by pid


@dataclass(frozen=True, slots=True)
class Report:
    """What an agent sends. Replicas and logs are by the replica's key."""

    version: str = ""
    faults: list[dict[str, str]] | None = None
    replicas: Mapping[str, ReplicaReport] = field(default_factory=dict)
    logs: Mapping[str, stored_logs.Piece] = field(default_factory=dict)
    machine: Machine | None = None
    attach_program: str = ""  # comes with `machine`
    reading: Reading | None = None
    proofs: Sequence[logins.Proof] = ()
    results: Sequence[Result] = ()


@dataclass(frozen=True, slots=True)
class Reply:
    attempts: Sequence[DesiredAttempt]
    log_offsets: Mapping[str, int]
    interval_s: float
    reading_interval_s: float
    inventory_due: bool
    orders: Sequence[Order]


def exchange(agent: Agent, report: Report) -> Reply:
    _record_contact(agent, report)
    log_offsets = _record_replicas(agent.node, report)
    results.record(agent.node, report.results)
    if agent.node.state != Node.State.RETIRED:
        _record_hardware(agent, report)
        logins.record_proofs(agent.node, report.proofs)
    return Reply(
        attempts=_desired_attempts(agent),
        log_offsets=log_offsets,
        interval_s=agent.interval_s,
        reading_interval_s=_reading_interval_s(agent),
        inventory_due=not agent.boot_id and not report.machine,
        orders=orders.after_reading(agent.node, report.reading.at.timestamp()) if report.reading else [],
    )


def _reading_interval_s(agent: Agent) -> float:
    usual = min(INTERVALS_PER_READING * agent.interval_s, MAX_READING_INTERVAL_S)
    only_watches = agent.node.pool.enforcement == Pool.Enforcement.WATCH
    return usual if only_watches else min(usual, MAX_ENFORCED_READING_INTERVAL_S)


def _timeout(agent: Agent) -> timedelta:
    """How long after `seen_at` an agent counts as silent, and how late a launch may be."""
    return timedelta(seconds=2 * INTERVALS_PER_WRITE * agent.interval_s + RETRY_S)


def _record_contact(agent: Agent, report: Report) -> None:
    said: dict[str, object] = {"version": report.version or agent.version}
    if report.faults is not None:
        said["faults"] = report.faults
    if report.machine:
        said |= {"address": report.machine.address, "boot_id": report.machine.boot_id}
        said["attach_program"] = report.attach_program
    now, was_silent = timezone.now(), agent.is_silent
    has_news = was_silent or any(getattr(agent, name) != value for name, value in said.items())
    age_s = abs(now - (agent.seen_at or now)).total_seconds()
    if has_news or age_s >= INTERVALS_PER_WRITE * agent.interval_s:
        agent.interval_s = min(max(Agent.objects.count() / EXCHANGES_PER_S, MIN_INTERVAL_S), MAX_INTERVAL_S)
        said |= {"seen_at": now, "silent_at": now + _timeout(agent), "interval_s": agent.interval_s}
        vars(agent).update(said)
        Agent.objects.filter(pk=agent.pk).update(**said)
    if has_news:  # the node may take work again
        jobs.request_tick()


def _record_replicas(node: Node, report: Report) -> dict[str, int]:
    """Other nodes' replicas are ignored. Returns the size of each log of which we want more."""
    if not report.replicas:
        return {}
    ours = Replica.objects.filter(allocation__node=node, attempt__backend=BACKEND)
    # By id, since a replica that was stopped before its launch was sent has no handle.
    rows = ours.filter(pk__in=[int(key.partition("-")[0]) for key in report.replicas])
    offsets: dict[str, int] = {}
    seen: dict[Replica, ReplicaStatus] = {}
    for replica in rows.select_related("attempt").annotate(log_size=stored_logs.SIZE):
        key = runs.key(replica.pk, replica.attempt.started_at)
        if not (said := report.replicas.get(key)):
            continue
        size = stored_logs.receive(replica.pk, replica.log_size, report.logs.get(key))
        if size < stored_logs.MAX_BYTES:
            offsets[key] = size
        if replica.state != ReplicaState.GONE:
            is_log_whole = size >= min(said.log_bytes, stored_logs.MAX_BYTES)
            seen[replica] = _status(replica, said, is_log_whole=is_log_whole)
    statuses.record(seen)
    return offsets


def _status(replica: Replica, said: ReplicaReport, *, is_log_whole: bool) -> ReplicaStatus:
    status = said.status
    if status.state != ReplicaState.GONE:
        return status
    if not is_log_whole:  # whoever follows the log stops reading once its replica has gone
        return ReplicaStatus(ReplicaState.RUNNING)
    if replica.state == ReplicaState.RECORDED and not status.started_at and status.exit_code is None:
        detail = replica.detail or ("" if replica.attempt.stop_cause else marked("Its launch came too late."))
        return replace(status, detail=detail, rejected=True, ended_at=replica.attempt.started_at)
    return status


def _record_hardware(agent: Agent, report: Report) -> None:
    """A reading that cannot be used is shown on the node's page, and holds up no other news."""
    node, refusal = agent.node, ""
    try:
        if report.machine:
            agents.complete(node, report.machine.description)
        if not report.reading:
            return
        gpus = nvidia_smi.read_xml(report.reading.xml, "The reading")
        known = node.gpus.exclude(uuid="")
        on_record = {(gpu.uuid, gpu.model, gpu.cuda_uuid) for gpu in known if gpu.mig_profile}
        seen = {(each.uuid, each.model, each.listed_uuid or each.uuid) for gpu in gpus for each in gpu.slices}
        if gpus and (not known or on_record != seen):
            agents.complete(node, nvidia_smi.describe(gpus, node.name, "The reading"))
        faulty_gpus.withdraw(node, gpus)
        if gpus:
            receiving.receive(node, reporter.samples(gpus, report.reading.owners))
    except (BadFile, Refusal) as error:
        refusal = str(error)
    if refusal != agent.refusal:
        Agent.objects.filter(pk=agent.pk).update(refusal=refusal)


def _desired_attempts(agent: Agent) -> list[DesiredAttempt]:
    live = Replica.objects.filter(allocation__node=agent.node_id, state__in=PRESENT)
    if not (pools := list(live.order_by().values_list("allocation__pool", flat=True).distinct())):
        return []
    ours = desired.live_replicas(BACKEND, pools).filter(allocation__node=agent.node_id)
    attempts, _ = desired.attempts(ours, BACKEND)  # the pool's sync records why a replica may not launch
    found, captured_bytes = [], 0
    for attempt in attempts:
        replicas = []
        for replica in attempt.replicas:
            captured_bytes += len(orjson.dumps(replica.launch.captured_environment)) if replica.launch else 0
            fits = captured_bytes <= MAX_CAPTURED_BYTES_PER_REPLY  # or else the next reply launches it
            replicas.append(_for_agent(agent, attempt, replica) if fits else replace(replica, launch=None))
        found.append(replace(attempt, replicas=replicas))
    return found


def _for_agent(agent: Agent, attempt: DesiredAttempt, replica: DesiredReplica) -> DesiredReplica:
    if not replica.launch:
        return replica
    key = runs.key(replica.id, attempt.started_at)
    # The backend withdraws a silent node's replica by the same kind of update, so only one can succeed.
    is_ours = Replica.objects.filter(pk=replica.id, handle__in=["", key]).update(handle=key)
    if not is_ours or timezone.now() - attempt.started_at > _timeout(agent):
        # A late launch would have the outage counted against its limit. In this state the agent reports the
        # replica if it has it, and otherwise as gone, which puts the task back in the queue at no charge.
        return replace(replica, launch=None, state=ReplicaState.STARTING)
    environment = {
        **replica.launch.environment,
        **rendezvous(NOT_IN_HOST.sub("_", _address_of_rank_0(agent, attempt)), master_port(attempt.id)),
        **visible_devices(replica.launch.devices),
    }
    return replace(replica, launch=replace(replica.launch, environment=environment))


def _address_of_rank_0(caller: Agent, attempt: DesiredAttempt) -> str:
    """An agent on the server's own host, or behind a tunnel, knows only a loopback address."""
    if attempt.replicas[0].rank == 0:
        first = caller.node
    else:
        first = Node.objects.get(allocations__replica__attempt=attempt.id, allocations__replica__rank=0)
    agent = getattr(first, "agent", None)
    if agent and agent.address and (not _is_loopback(agent.address) or agent.boot_id == caller.boot_id):
        return str(agent.address)
    return first.address or first.name


def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"
