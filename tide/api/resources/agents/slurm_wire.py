"""The JSON of a Slurm cluster's agent, to values and back. See also `wire`."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from scheduling.backends import stored_logs
from scheduling.models.login import MAX_NAME
from scheduling.models.task import MAX_REPLICAS
from scheduling.services.sync.delegation import Reply, Report
from scheduling.services.sync.logins import Proof
from tide.api.resources.agents import wire


class Printed(serializers.CharField):
    """A command's output, which may run to megabytes. The backend reads it, and refuses what it cannot."""

    def __init__(self) -> None:
        super().__init__(allow_blank=True, trim_whitespace=False)
        self.validators = []

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(data).replace("\0", "")


class JobNoteIn(serializers.Serializer):
    account = wire.Text(MAX_NAME)
    job_id = wire.Text(19)
    refusal = wire.Text(1000)
    signalled = serializers.BooleanField(default=False)
    record = wire.Text(10_000)
    log_bytes = serializers.ListField(child=serializers.IntegerField(), default=list, max_length=MAX_REPLICAS)


class LookIn(serializers.Serializer):
    at = wire.Moment()
    nodes = Printed()
    partitions = Printed()
    reservations = Printed()
    jobs = Printed()
    ours = serializers.DictField(child=JobNoteIn(), default=dict)
    refusals = serializers.DictField(child=wire.Text(1000), default=dict)
    unknown_accounts = serializers.ListField(
        child=wire.Text(MAX_NAME), default=list, max_length=wire.MAX_ITEMS
    )


class SlurmIn(serializers.Serializer):
    look = LookIn(required=False)
    error = wire.Text(1000)


class ExchangeIn(wire.ExchangeIn):
    slurm = SlurmIn(required=False)


def report(data: Mapping[str, Any]) -> Report:
    slurm = data.get("slurm", {})
    return Report(
        look=slurm.get("look"),
        error=slurm.get("error", ""),
        logs={key: stored_logs.Piece(**each) for key, each in data["logs"].items()},
        proofs=[Proof(**each) for each in data["proofs"] if len(each["account"]) <= MAX_NAME],
    )


def reply(wanted: Reply) -> dict[str, Any]:
    if wanted.orders is None:
        return {"version": wanted.version}
    submissions = {
        key: each | {"launch": wire.launch(each["launch"])}
        for key, each in wanted.orders["submissions"].items()
    }
    return {"version": wanted.version, "orders": {**wanted.orders, "submissions": submissions}}
