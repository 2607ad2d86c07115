"""CHI@Edge devices."""

from hardware.importers.description import NodeDescription
from hardware.importers.documents import Record
from hardware.phrases import Phrase

SOURCE = "chi-edge"


def recognises(record: Record) -> bool:
    return record.get("device_name") is not None or record.get("device_type") is not None


def describe(device: Record) -> NodeDescription:
    if not device.text("device_type"):
        raise device.error("device_type", Phrase("The device has no type."))
    return NodeDescription(
        name=device.text("device_name"),
        source=SOURCE,
        file=device.file,
        row=device.row,
        source_id=device.text("uuid"),
        lists_gpus=False,
        device_type=device.text("device_type"),
        profiles=device.texts("supported_device_profiles"),
        owning_project=device.text("owning_project"),
        authorized_projects=device.texts("authorized_projects"),
    )
