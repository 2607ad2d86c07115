"""What the hardware routes take."""

from typing import Any

from rest_framework import serializers

from hardware.importers.description import MAX_CPUS, MAX_GPU_MEMORY_GIB, MAX_GPUS, MAX_MEMORY_GIB
from hardware.tables.columns import parse_mapping
from scheduling.backends import registry
from scheduling.services import nodes
from scheduling.services.nodes import evictions
from tide.api.base.fields import Flag, Input, Moment, Number, Text, Whole, parse_pairs
from tide.common import uploads


class TypeQuery(serializers.Serializer):
    is_device = serializers.BooleanField(allow_null=True, default=None)


class SlotQuery(serializers.Serializer):
    hours = serializers.FloatField(default=1, help_text="The least length.")


class Loss(Input):
    """A change that may take capacity away."""

    handling = serializers.ChoiceField(
        list(nodes.Handling),
        default=nodes.Handling.REFUSE,
        help_text="What to do about work that cannot be moved.",
    )
    preview = Flag(default=False, help_text="Say who would be affected, and change nothing.")


class Migration(Loss):
    confirm_evictions = Flag(required=False, help_text=evictions.HELP)
    pool = Text(help_text="The new pool's id or name.")


class Outage(Loss):
    reason = Text(200, default="")


class GpuIndex(Input):
    index = Whole(0, MAX_GPUS - 1)


class GpuOutage(GpuIndex, Outage):
    pass


class NewMaintenance(Outage):
    node = Whole(1)
    start = Moment()
    end = Moment()


class DeviceProjects(Loss):
    owner = Text(default="", help_text="A project's name.")
    authorised = serializers.ListField(child=Text(), max_length=1000, default=list)
    open_to_all = Flag(default=False)


class NodeGpu(Input):
    index = Whole(0, MAX_GPUS - 1, required=False, help_text="By default, its place in the list.")
    model = Text()
    vendor = Text(50, default="")
    memory_gib = Number(0, MAX_GPU_MEMORY_GIB, allow_null=True, default=None)
    uuid = Text(default="")


class NodeFields(Input):
    name = Text(200, required=False, allow_blank=False)
    address = Text(200, required=False)
    type = Text(required=False)
    architecture = Text(50, required=False)
    is_device = Flag(required=False)
    reservable = Flag(required=False)
    cpus = Whole(0, MAX_CPUS, required=False, allow_null=True)
    memory_gib = Number(0, MAX_MEMORY_GIB, required=False, allow_null=True)
    labels = serializers.DictField(child=Text(63, allow_blank=True), required=False)
    taints = serializers.ListField(child=Text(400), max_length=100, required=False)
    gpus = serializers.ListField(
        child=NodeGpu(), max_length=MAX_GPUS, required=False, help_text="All of them."
    )

    def validate_gpus(self, gpus: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [{"index": place, **gpu} for place, gpu in enumerate(gpus)]


class NewNode(NodeFields):
    name = Text(200)
    pool = Text(help_text="Its id or name.")


class NodeEdit(NodeFields, Loss):
    pass


class Upload(Loss):
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        allow_empty=False,
        help_text=f"At most {uploads.LIMITS}.",
    )
    pool = Text(default="", help_text="Created if new. Without it, a table's pool column decides.")
    site = Text(default="", help_text="Of a new pool.")
    backend = serializers.ChoiceField(registry.CHOICES, default="", allow_blank=True)
    name = Text(200, default="", help_text="The name of the one node, as nvidia-smi gives none.")
    ignore_reserve = serializers.BooleanField(default=False)
    max_gpus = serializers.IntegerField(min_value=0, max_value=MAX_GPUS, allow_null=True, default=None)
    encoding = Text(30, default="", help_text="Such as gb18030, if it is not found by itself.")
    columns = serializers.ListField(
        child=Text(300),
        max_length=100,
        default=list,
        help_text="Each is HEADER=NAME, to read a header as that column, or HEADER=- to leave it out.",
    )
    skip_bad_rows = serializers.BooleanField(default=False, help_text="They are listed under `skipped`.")
    decimal = serializers.ChoiceField([".", ","], default="", allow_blank=True)
    preview = serializers.BooleanField(default=False)  # type: ignore[assignment]

    def validate_columns(self, texts: list[str]) -> dict[str, str]:
        return parse_pairs(parse_mapping, texts)
