"""What the hardware routes answer."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from hardware.models import Gpu, Node
from scheduling.models import DeviceAccess, Maintenance, Task
from scheduling.services import nodes
from scheduling.services.nodes.merge import Outcome
from tide.api.base.fields import FreeGpus, Moment, Output, WholeGpus, slugs, strings


class BoardOut(Output):
    mig_profile = serializers.CharField(help_text="Empty unless it is a MIG slice, in place of its board.")
    board = serializers.IntegerField(allow_null=True, help_text="Of a slice: the lowest index on its board.")

    class Meta:
        model = Gpu
        fields = ["index", "vendor", "model", "memory_gib", "uuid", "in_service"]


class GpuOut(BoardOut):
    node_name = serializers.CharField(source="node.name")
    pool = serializers.CharField(source="node.pool_id")

    class Meta:
        model = Gpu
        fields = ["id", "node", *BoardOut.Meta.fields]


class NodeOut(Output):
    site = serializers.CharField(source="pool.site.name")
    gpus = BoardOut(many=True)
    gpu_count = serializers.IntegerField()
    gpu_summary = serializers.SerializerMethodField(help_text="As in 4 × A100 + 2 × T4.")
    free_gpus = FreeGpus()
    occupied_gpus = WholeGpus(help_text="In use without a booking, and so not free.")
    is_free = serializers.BooleanField()

    class Meta:
        model = Node
        fields = [
            *("id", "name", "pool", "state", "state_reason", "reservable", "type", "is_device"),
            *("architecture", "address", "cpus", "memory_gib"),
        ]

    def get_gpu_summary(self, node: Node) -> str:
        return nodes.gpu_summary(node)


class DeviceAccessOut(Output):
    owner: Any = serializers.SlugRelatedField(slug_field="name", read_only=True, allow_null=True)
    authorised = slugs("name")

    class Meta:
        model = DeviceAccess
        fields = ["open_to_all"]


class NodeDetailOut(NodeOut):
    all_labels = serializers.SerializerMethodField(help_text="Its own, and its pool's.")
    all_taints = serializers.SerializerMethodField(help_text="Its own, and its pool's.")
    access = DeviceAccessOut(allow_null=True, help_text="The projects that may book it, if it is limited.")
    drains_until = Moment(source="drain.expected_end", allow_null=True)

    class Meta:
        model = Node
        fields = [
            *NodeOut.Meta.fields,
            *("labels", "taints", "specification", "source", "source_id", "source_version"),
        ]

    def get_all_labels(self, node: Node) -> dict[str, str]:
        return nodes.labels_and_taints(node)[0]

    def get_all_taints(self, node: Node) -> list[str]:
        return list(map(str, nodes.labels_and_taints(node)[1]))


class KnownHardwareOut(serializers.Serializer):
    types = strings()
    gpu_models = strings()


class FreeSlotOut(serializers.Serializer):
    start = Moment(allow_null=True, help_text="Null if the node cannot be booked at all.")
    end = Moment(allow_null=True, help_text="Null if nothing is booked after it.")


class MaintenanceOut(Output):
    node_name = serializers.CharField(source="node.name")

    class Meta:
        model = Maintenance
        fields = ["id", "node", "start", "end", "reason"]


class AffectedOut(serializers.Serializer):
    kind = serializers.SerializerMethodField()
    id = serializers.IntegerField(source="work.pk")
    title = serializers.CharField(source="work")
    project = serializers.CharField(source="work.project")
    start = Moment()
    end = Moment()
    fate = serializers.CharField(
        source="outcome", help_text="What becomes of it if the change goes ahead now."
    )

    @extend_schema_field(serializers.ChoiceField(["reservation", "task"]))
    def get_kind(self, affected: nodes.Affected) -> str:
        return "task" if isinstance(affected.work, Task) else "reservation"


class ImpactOut(serializers.Serializer):
    moved = AffectedOut(many=True)
    in_the_way = AffectedOut(many=True)
    waits_until = Moment(allow_null=True, help_text="Set if the change is put off until that work is over.")
    without_room = AffectedOut(many=True, help_text="Pending requests that no longer fit.")
    cut_off = strings(help_text="Which reporter tokens can no longer report for which nodes.")


class NodeChangeOut(serializers.Serializer):
    preview = serializers.BooleanField()
    impact = ImpactOut()
    node = NodeDetailOut(help_text="As it is now.")


class ScheduledOut(serializers.Serializer):
    preview = serializers.BooleanField()
    impact = ImpactOut()
    maintenance = MaintenanceOut(help_text="In a preview, its id is null.")


class ImportedNodeOut(serializers.Serializer):
    name = serializers.CharField()
    outcome = serializers.ChoiceField(list(Outcome))
    pool = serializers.CharField(help_text="Its name.")
    gpus = serializers.CharField()
    differences = strings()
    warnings = strings()
    notes = strings(source="description.notes")


class ImportOut(serializers.Serializer):
    preview = serializers.BooleanField()
    summary = serializers.CharField(source="report")
    counts = serializers.DictField(
        source="report.counts", child=serializers.IntegerField(), help_text="Nodes, by outcome."
    )
    gpus = serializers.IntegerField(source="report.gpus")
    new_pools = strings(source="report.new_pools")
    nodes = ImportedNodeOut(source="report.entries", many=True)
    notes = strings(source="inventory.notes")
    skipped = strings(source="inventory.skipped", help_text="What was not a node, and why.")
    impact = ImpactOut(source="report.impact")
