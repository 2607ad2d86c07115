"""The contract's bodies. Unknown properties are ignored, as its schemas allow them."""

from drf_spectacular.utils import inline_serializer
from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    Field,
    FloatField,
    IntegerField,
    Serializer,
)

from tide.api.base.fields import Moment, Text, Whole

ROUNDED_UP = ("usedGpu", "reservedToday", "gpu", "gpuCount")  # where one was rounded, `NAMEExact` is added
SPEC_FIELDS = {
    "task_type": "taskType",
    "pool": "poolId",
    "gpus": "gpuCount",
    "cpus": "cpuCount",
    "memory_gib": "memoryGb",
    "node_count": "nodeCount",
    "start": "startAt",
    "end": "endAt",
}


class CreateReservation(Serializer):
    applicant = Text(allow_blank=True)
    department = Text(allow_blank=True)
    project = Text()
    taskType = Text(source="task_type", allow_blank=True)
    poolId = Text(source="pool", help_text="A pool's id or name.")
    gpuCount = Whole(source="gpus")
    cpuCount = Whole(source="cpus")
    memoryGb = Whole(source="memory_gib")
    nodeCount = Whole(source="node_count", min_value=1)
    startAt = Moment(source="start")
    endAt = Moment(source="end")
    purpose = Text(2000, default="")


class ReservationLifecycle(Serializer):
    action = ChoiceField(["approve", "running", "ended", "conflict", "reject"])


class NodeMigration(Serializer):
    targetPool = Text(help_text="A pool's id or name.")


def _rows(name: str, texts: str, integers: str = "", flags: str = "") -> Serializer:
    kinds = ((texts, CharField), (integers, IntegerField), (flags, BooleanField))
    fields: dict[str, Field] = {each: kind() for names, kind in kinds for each in names.split()}
    fields |= {f"{each}Exact": FloatField(required=False) for each in ROUNDED_UP if each in fields}
    return inline_serializer(f"Snapshot{name}", fields, many=True)


class Snapshot(Serializer):
    """Everything live or upcoming, and what ended in the last seven days."""

    pools = _rows("Pool", "id name type taint status", "nodes totalGpu usedGpu reservedToday cpu memory")
    reservations = _rows("Reservation", "id project applicant pool start end status fulfillment", "gpu")
    tasks = _rows("Task", "name project reservationId pool status start", "gpu")
    nodes = _rows("Node", "id name pool gpuModel labels taints", "totalGpu usedGpu runningTasks")
    policies = _rows("Policy", "name pool label taint effect", flags="enabled")
    scheduleReservations = _rows("Schedule", "reservationId pool start end statusKey", "gpuStart gpuCount")


class SnapshotReply(Serializer):
    snapshot = Snapshot(required=False)


class ReservationReply(SnapshotReply):
    reservationId = CharField()
