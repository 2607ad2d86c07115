"""An agent's JSON, to values and back. Times are Unix seconds on our clock.

Agents may be older or newer than the server, so both sides ignore what they do not know.
"""

import binascii
import re
from base64 import b64decode
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from hardware.characters import plain_line
from hardware.importers import nvidia_smi
from hardware.importers.description import (
    MAX_CPUS,
    MAX_MEMORY_GIB,
    NodeDescription,
    architecture,
    known,
)
from hardware.importers.formats import node_name
from hardware.importers.reporter import Owner
from hardware.models import Node
from scheduling.backends import runs, stored_logs
from scheduling.backends.state import MAX_LOG_BYTES, DesiredAttempt, DesiredReplica, Launch, ReplicaStatus
from scheduling.engine.messages import worded
from scheduling.models import Order, ReplicaState
from scheduling.models.login import MAX_NAME
from scheduling.services.nodes.agents import Machine
from scheduling.services.sync.enforcement.orders import KILL_AFTER_S
from scheduling.services.sync.enforcement.results import Result
from scheduling.services.sync.exchange import Reading, ReplicaReport, Reply, Report
from scheduling.services.sync.logins import Proof

SOURCE = "agent"
KEY = re.compile(r"[0-9]{1,18}-[0-9]{1,12}\.[0-9]{1,9}")
MAX_ITEMS = 5000  # of replicas, logs or processes in one request
MAX_FAULTS = 20


class Text(serializers.CharField):
    """One line, cut to length: refusing it would lose the rest of the agent's news."""

    def __init__(self, length: int = 500) -> None:
        super().__init__(default="", allow_blank=True)
        self.length = length

    def to_internal_value(self, data: Any) -> str:
        return plain_line(super().to_internal_value(data)[: self.length])


class Moment(serializers.FloatField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=2**33, **options)


class FaultIn(serializers.Serializer):
    code = Text(50)
    detail = Text()


class InventoryIn(serializers.Serializer):
    name = serializers.CharField(max_length=200)
    address = Text(255)
    cpus = serializers.IntegerField(min_value=0, max_value=MAX_CPUS, default=None, allow_null=True)
    memory_gib = serializers.FloatField(min_value=0, max_value=MAX_MEMORY_GIB, default=None, allow_null=True)
    architecture = Text(50)
    processor = Text(200)
    os = Text(200)
    kernel = Text(200)
    boot_id = Text(64)
    attach_program = Text()


class ProcessIn(serializers.Serializer):
    pid = serializers.IntegerField(min_value=1, max_value=2**31 - 1)
    start = serializers.FloatField(default=None, allow_null=True)
    account = Text(64)
    replica = Text(50)
    protected = Text(10)


class ReadingIn(serializers.Serializer):
    at = Moment()
    xml = serializers.CharField()
    processes = serializers.ListField(child=ProcessIn(), default=list, max_length=MAX_ITEMS)


class ReplicaIn(serializers.Serializer):
    state = Text(20)
    exit_code = serializers.IntegerField(min_value=-255, max_value=255, default=None, allow_null=True)
    detail = Text(1000)
    interrupted = serializers.BooleanField(default=None, allow_null=True)
    unrecoverable = serializers.BooleanField(default=False)
    started_at = Moment(default=None, allow_null=True)
    ended_at = Moment(default=None, allow_null=True)
    log_bytes = serializers.IntegerField(min_value=0, default=0)


class LogIn(serializers.Serializer):
    offset = serializers.IntegerField(min_value=0)
    data = serializers.CharField(help_text="Base64.")  # type: ignore[assignment]

    def validate_data(self, text: str) -> bytes:
        try:
            return b64decode(text, validate=True)
        except (binascii.Error, ValueError):
            raise serializers.ValidationError("It is not base64.") from None


class ResultIn(serializers.Serializer):
    id = Text(100)
    outcome = Text(20)
    detail = Text()


class ProofIn(serializers.Serializer):
    digest = Text(64)
    user = Text(150)
    account = Text(300)
    uid = serializers.IntegerField(min_value=0, max_value=2**32 - 1)


class ByKey(serializers.DictField):
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if isinstance(data, dict):
            if len(data) > MAX_ITEMS:
                raise serializers.ValidationError(f"It has more than {MAX_ITEMS:,} members.")
            data = {key: value for key, value in data.items() if KEY.fullmatch(key)}
        return super().to_internal_value(data)


class JoinIn(serializers.Serializer):
    version = Text(50)
    slurm = serializers.BooleanField(default=False, help_text="It speaks for a Slurm cluster.")
    inventory = InventoryIn()
    reading = ReadingIn(required=False)


class ExchangeIn(serializers.Serializer):
    version = Text(50)
    faults = serializers.ListField(child=FaultIn(), required=False, max_length=MAX_FAULTS)
    inventory = InventoryIn(required=False)
    reading = ReadingIn(required=False)
    replicas = ByKey(child=ReplicaIn(), default=dict)
    logs = ByKey(child=LogIn(), default=dict)
    proofs = serializers.ListField(child=ProofIn(), default=list, max_length=MAX_ITEMS)
    results = serializers.ListField(child=ResultIn(), default=list, max_length=MAX_ITEMS)


def machine(inventory: dict[str, Any], xml: str = "") -> Machine:
    name = node_name(inventory["name"])
    seen = NodeDescription(name, SOURCE, lists_gpus=False)
    if xml:
        seen = nvidia_smi.describe(nvidia_smi.read_xml(xml, "The reading"), name, "")
    system = known({"os": inventory["os"], "kernel": inventory["kernel"], **seen.details.get("system", {})})
    description = replace(
        seen,
        source=SOURCE,
        cpus=inventory["cpus"],
        memory_gib=inventory["memory_gib"],
        architecture=architecture(inventory["architecture"]),
        details=known({"processor": known({"model": inventory["processor"]}), "system": system}),
    )
    return Machine(description, inventory["address"], inventory["boot_id"])


def report(data: dict[str, Any]) -> Report:
    return Report(
        version=data["version"],
        faults=data.get("faults"),
        replicas={
            key: _replica_report(each)
            for key, each in data["replicas"].items()
            if each["state"] in ReplicaState.values
        },
        logs={key: stored_logs.Piece(**each) for key, each in data["logs"].items()},
        machine=machine(data["inventory"]) if "inventory" in data else None,
        attach_program=data.get("inventory", {}).get("attach_program", ""),
        reading=_reading(data["reading"]) if "reading" in data else None,
        proofs=[Proof(**each) for each in data["proofs"] if len(each["account"]) <= MAX_NAME],
        results=[Result(each["id"], each["outcome"], each["detail"]) for each in data["results"]],
    )


def _replica_report(said: dict[str, Any]) -> ReplicaReport:
    status = ReplicaStatus(
        ReplicaState(said["state"]),
        said["exit_code"],
        said["detail"],
        unrecoverable=said["unrecoverable"],
        interrupted=said["interrupted"],
        ended_at=said["ended_at"] and datetime.fromtimestamp(said["ended_at"], UTC),
        started_at=said["started_at"] and datetime.fromtimestamp(said["started_at"], UTC),
    )
    return ReplicaReport(status, said["log_bytes"])


def _reading(said: dict[str, Any]) -> Reading:
    owners = {
        each["pid"]: Owner(each["account"], each["pid"], each["start"], each["protected"], each["replica"])
        for each in said["processes"]
    }
    return Reading(datetime.fromtimestamp(said["at"], UTC), said["xml"], owners)


def node(row: Node) -> dict[str, Any]:
    return {"id": row.pk, "name": row.name, "pool": row.pool_id}


def reply(row: Node, wanted: Reply) -> dict[str, Any]:
    return {
        "now": timezone.now().timestamp(),
        "node": node(row),
        "interval_s": wanted.interval_s,
        "reading_interval_s": wanted.reading_interval_s,
        "inventory_due": wanted.inventory_due,
        "log_offsets": wanted.log_offsets,
        "orders": [_order(each) for each in wanted.orders],
        "attempts": [
            {
                "grace_s": attempt.grace_s,
                "stop": attempt.stop,
                "replicas": [_replica(attempt, each) for each in attempt.replicas],
            }
            for attempt in wanted.attempts
        ],
    }


def _order(order: Order) -> dict[str, Any]:
    """An order is sent only in reply to a reading, which has just confirmed it."""
    if order.kind == Order.Kind.STOP:
        process = {"pid": order.pid, "start": order.process_start, "read_at": order.seen_at.timestamp()}
        return {"id": order.key, "kind": "stop", "grace_s": KILL_AFTER_S, **process}
    zone = order.user.zone if order.user else timezone.get_default_timezone()
    return {"id": order.key, "kind": "warn", "account": order.login, "text": worded(order.text, zone)}


def _replica(attempt: DesiredAttempt, replica: DesiredReplica) -> dict[str, Any]:
    return {
        "key": runs.key(replica.id, attempt.started_at),
        "state": replica.state.value,
        "signal_at": replica.signal_at.timestamp(),
        "deadline": replica.deadline.timestamp(),
        **({"launch": launch(replica.launch)} if replica.launch else {}),
    }


def launch(wanted: Launch) -> dict[str, Any]:
    return {
        "account": wanted.account,
        "uid": wanted.uid,
        "command": wanted.command,
        "kind": wanted.kind,
        "directory": wanted.directory,
        "setup": wanted.setup,
        "environment": wanted.environment,
        "captured_environment": wanted.captured_environment,
        "umask": wanted.umask,
        "max_log_bytes": MAX_LOG_BYTES,
    }
