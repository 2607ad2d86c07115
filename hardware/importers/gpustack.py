"""GPUStack workers."""

from typing import Any

from hardware.importers.description import (
    MAX_CPUS,
    MAX_GPU_MEMORY_GIB,
    MAX_GPUS,
    MAX_MEMORY_GIB,
    UNKNOWN_MODEL,
    GpuDescription,
    NodeDescription,
    architecture,
    known,
    numbered,
    vendor_of,
)
from hardware.importers.documents import Record, optional
from hardware.phrases import Phrase

SOURCE = "gpustack"


def recognises(record: Record) -> bool:
    return isinstance(record.get("status"), dict) and any(
        record.get(path) is not None for path in ("status.gpu_devices", "status.memory", "system_reserved")
    )


def describe(worker: Record) -> NodeDescription:
    notes: list[str] = []
    status = worker.record("status")
    devices = status.records("gpu_devices")
    labels = worker.labels("labels", notes)
    gpus = _gpus(devices, _reserve(worker, "vram", "gpu_memory"), notes)
    return NodeDescription(
        name=worker.text("name") or worker.text("hostname"),
        source=SOURCE,
        file=worker.file,
        row=worker.row,
        source_id=worker.text("worker_uuid") or worker.text("id"),
        source_version=worker.text("worker_version"),
        gpus=gpus,
        lists_gpus=status.get("gpu_devices") is not None,
        cpus=status.count("cpu.total", MAX_CPUS) or None,
        memory_gib=status.gib("memory.total", MAX_MEMORY_GIB) or None,
        reserved_memory_gib=_reserve(worker, "ram", "memory"),
        unified_memory=any(each.flag("memory.is_unified_memory") for each in (status, *devices)),
        architecture=architecture(status.text("kernel.architecture") or (labels or {}).get("arch", "")),
        address=worker.text("ip") or worker.text("hostname"),
        labels=labels,
        details=optional(lambda: _details(worker, devices), notes) or {},
        notes=tuple(notes),
    )


def _details(worker: Record, devices: list[Record]) -> dict[str, Any]:
    status = worker.record("status")
    system = {
        "os": f"{status.text('os.name')} {status.text('os.version')}".strip(),
        "kernel": status.text("kernel.release"),
        "hostname": worker.text("hostname"),
    }
    network = [
        known({"device": each.text("network.iface"), "mac": each.text("network.mac")}) for each in devices
    ]
    storage = [
        known({"device": disk.text("name"), "size_gb": round((disk.number("total") or 0) / 1e9) or None})
        for disk in status.records("filesystem")
    ]
    return known({"system": known(system), "network": list(filter(None, network)), "storage": storage})


def _reserve(worker: Record, name: str, older_name: str) -> float:
    reserved = worker.record("system_reserved")
    return reserved.gib(name, MAX_MEMORY_GIB) or reserved.gib(older_name, MAX_MEMORY_GIB) or 0


def _gpus(devices: list[Record], reserved_gib: float, notes: list[str]) -> tuple[GpuDescription, ...]:
    indices = [device.count("index", MAX_GPUS - 1) for device in devices]
    gpus = [
        GpuDescription(
            index=index or 0,
            model=device.text("name") or UNKNOWN_MODEL,
            vendor=vendor_of(device.text("vendor"), device.text("name"), device.text("type")),
            memory_gib=device.gib("memory.total", MAX_GPU_MEMORY_GIB) or None,
            reserved_gib=reserved_gib,
            uuid=device.text("uuid"),
        )
        for index, device in zip(indices, devices, strict=True)
    ]
    if None in indices or len(set(indices)) < len(indices):
        notes.append(
            Phrase("Its GPU indices repeat or are missing, so the GPUs are numbered in the file's order.")
        )
        return numbered(gpus)
    return tuple(sorted(gpus, key=lambda gpu: gpu.index))
