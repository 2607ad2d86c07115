"""HAMi advertises each board many times over, and lists the real ones in an annotation of the node."""

from dataclasses import replace

from hardware.errors import BadFile
from hardware.importers.description import MAX_GPU_MEMORY_GIB, GpuDescription, boards
from hardware.importers.documents import Record, load_json
from hardware.phrases import Phrase

FIELDS = ("id", "count", "devmem", "devcore", "type", "numa", "health")  # in the older, plain form


def devices(node: Record, resource: str) -> list[Record]:
    """The boards that are registered behind a resource, if any."""
    annotations = node.record("metadata.annotations")
    names = [f"hami.io/node-register-{resource.partition('/')[2]}"]
    if resource == "nvidia.com/gpu":
        names = ["hami.io/node-nvidia-register", "4pd.io/node-nvidia-register"]
    name = next((name for name in names if annotations.data.get(name)), None)
    if name is None:
        return []
    text = str(annotations.data[name]).strip()
    try:
        if text.startswith("["):
            entries = load_json(text, node.file)[0]
        else:
            entries = [dict(zip(FIELDS, part.split(","), strict=False)) for part in text.split(":") if part]
    except BadFile as error:
        raise annotations.error(name, error.problem) from None
    if not all(isinstance(entry, dict) and "type" in entry for entry in entries):
        raise annotations.error(name, Phrase("It is not HAMi's list of devices."))
    return [Record(entry, node.file, node.row, f"{annotations.path}{name}.") for entry in entries]


def board(device: Record, vendor: str, memory_gib: float | None) -> GpuDescription:
    """A `memory_gib` from elsewhere comes first, since HAMi may be set to overstate a board's."""
    mib = device.number("devmem", MAX_GPU_MEMORY_GIB * 1024)
    model = device.text("type").removeprefix("NVIDIA-")
    (gpu,) = boards(1, model, vendor, memory_gib or (mib / 1024 if mib else None))
    return replace(gpu, uuid=device.text("id"))
