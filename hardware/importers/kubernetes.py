"""Kubernetes Node objects, as `kubectl get nodes -o json` or the API gives them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hardware import mig
from hardware.errors import quoted
from hardware.importers import hami
from hardware.importers.description import (
    MAX_CPUS,
    MAX_GPU_MEMORY_GIB,
    MAX_GPUS,
    MAX_MEMORY_GIB,
    UNKNOWN_MODEL,
    GpuDescription,
    NodeDescription,
    architecture,
    boards,
    known,
    numbered,
)
from hardware.importers.documents import Record, optional
from hardware.phrases import Phrase
from hardware.tables.columns import key
from hardware.tables.numbers import MIB
from hardware.taints import Effect, Taint, check_label, parse_effect

SOURCE = "kubernetes"
CORDONED = Taint("node.kubernetes.io/unschedulable", "", Effect.NO_SCHEDULE)

QUANTITY = re.compile(r"\+?(\d+\.?\d*|\.\d+)(?:([eE][-+]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?", re.ASCII)
SUFFIXES = {"": 1.0, "n": 1e-9, "u": 1e-6, "m": 1e-3} | {
    suffix: float(base**power)
    for base, suffixes in ((1000, "k M G T P E"), (1024, "Ki Mi Gi Ti Pi Ei"))
    for power, suffix in enumerate(suffixes.split(), 1)
}
# Whole names only: `huawei.com/Ascend910B-memory` and `huawei.com/npu-core` are not cards.
ASCEND = re.compile(r"huawei\.com/Ascend(\d{3}[A-Z]?\d?)")
MIG = re.compile(rf"nvidia\.com/mig-({mig.PROFILE.pattern})")
SLICES = re.compile(r"nvidia\.com/mig-.+|amd\.com/[dqtc]px_nps\d|huawei\.com/Ascend\w+-\d+c.*")
NO_ACCELERATOR = re.compile(
    r"rdma|sriov|roce|hostdev|mlnx|\b(eni|efa|ib|nic|ip|fuse|kvm|tun|sgx)\b|kubevirt|network|ipv4|cpu|hugepages"
    r"|storage|volume|(?<!gpu)(?<!gpu-)memory",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Offer:
    """Identical GPUs behind one extended resource. The cluster may advertise each many times."""

    resource: str
    vendor: str
    model: str
    memory_gib: float | None = None
    replicas: int = 1


def mig_profile(resource: str) -> str:
    """That of a resource of the mixed strategy, or else empty."""
    return found[1] if (found := MIG.fullmatch(resource.removesuffix(".shared"))) else ""


def recognises(record: Record) -> bool:
    """Items of the API's NodeList carry no `kind`."""
    kind = key(record.text("kind"))
    return kind == "node" or (not kind and isinstance(record.get("metadata"), dict))


def describe_node(node: Mapping[str, Any], file: str = "") -> NodeDescription:
    """Describe one Node object, in the API's own spelling (camelCase). Raises BadFile."""
    return describe(Record(node, file))


def describe(node: Record) -> NodeDescription:
    labels = node.record("metadata.labels")
    capacity, allocatable = node.record("status.capacity"), node.record("status.allocatable")
    capacity, allocatable = (
        (capacity if capacity.data else allocatable),
        (allocatable if allocatable.data else capacity),
    )
    notes: list[str] = []
    possible = [
        *_nvidia(labels, capacity, notes),
        *_others(labels, capacity, notes),
        *_mixed(labels, capacity, notes),
    ]
    offers = [
        (each, gpus) for each in possible if (gpus := _boards(each, node, capacity, allocatable, notes))
    ]
    unread = _unread(capacity, possible, [offer for offer, _ in offers], notes)
    is_silent = not capacity.data or (unread and not any(each.resource in capacity.data for each in possible))
    cpus, reserved_cpus = _total_and_reserve(capacity, allocatable, "cpu", 1, MAX_CPUS)
    memory_gib, reserved_gib = _total_and_reserve(capacity, allocatable, "memory", 2**30, MAX_MEMORY_GIB)
    info = node.record("status.nodeInfo")
    addresses = {each.text("type"): each.text("address") for each in node.records("status.addresses")}
    disk_bytes = optional(lambda: _quantity(capacity, "ephemeral-storage"), notes)
    details = {
        "system": known({"os": info.text("osImage"), "kernel": info.text("kernelVersion")}),
        "placement": known({n: labels.text(f"topology.kubernetes.io/{n}") for n in ("region", "zone")}),
        "storage": [{"device": "ephemeral", "size_gb": round(disk_bytes / 1e9)}] if disk_bytes else [],
        "gpu_resources": {mig.profile_of(offer.model) or offer.vendor: offer.resource for offer, _ in offers},
    }
    return NodeDescription(
        name=node.text("metadata.name"),
        source=SOURCE,
        file=node.file,
        row=node.row,
        source_id=node.text("metadata.uid"),
        source_version=info.text("kubeletVersion"),
        gpus=numbered(gpu for _, gpus in offers for gpu in gpus),
        lists_gpus=bool(offers) or not is_silent,
        lists_slices=True,
        cpus=cpus,
        memory_gib=memory_gib,
        reserved_cpus=reserved_cpus,
        reserved_memory_gib=reserved_gib,
        node_type=labels.text("node.kubernetes.io/instance-type"),
        architecture=architecture(info.text("architecture") or labels.text("kubernetes.io/arch")),
        address=addresses.get("InternalIP") or addresses.get("Hostname", ""),
        labels=node.labels("metadata.labels", notes) or {},
        taints=_taints(node),
        details=known(details),
        notes=tuple(notes),
    )


def _quantity(resources: Record, name: str) -> float | None:
    text = resources.text(name)
    if not text:
        return None
    if not (parts := QUANTITY.fullmatch(text)):
        raise resources.error(
            name, Phrase("{value} is not a Kubernetes quantity, such as 64 or 512Gi.", value=quoted(text))
        )
    amount = float(parts[1] + (parts[2] or "")) * SUFFIXES[parts[3] or ""]
    if amount >= 2**63:
        raise resources.error(name, Phrase("{value} is too large.", value=quoted(text)))
    return amount


def _total_and_reserve(
    capacity: Record, allocatable: Record, name: str, unit: int, most: int
) -> tuple[float | None, float]:
    total, usable = _quantity(capacity, name), _quantity(allocatable, name)
    if total is None:
        return None, 0
    if total > most * unit:
        raise capacity.error(
            name, Phrase("{value} is more than one node can have.", value=quoted(capacity.text(name)))
        )
    return total / unit, 0 if usable is None else max(total - usable, 0) / unit


def _nvidia(labels: Record, capacity: Record, notes: list[str]) -> list[Offer]:
    """Whole boards, or the slices of the single strategy, which go by the same resource."""
    model, profile = _product(labels)
    resource = "nvidia.com/gpu.shared" if _quantity(capacity, "nvidia.com/gpu.shared") else "nvidia.com/gpu"
    advertised = int(_quantity(capacity, resource) or 0)
    count = labels.count("nvidia.com/gpu.count") or 0
    if profile and not mig.PROFILE.fullmatch(profile):
        notes.append(
            Phrase(
                "Its MIG slices were left out, since their profile is given as {profile}.",
                profile=quoted(profile),
            )
        )
        return []
    layout = labels.text("nvidia.com/mig.config")  # an admin's label, which outlasts a gap in the others
    if advertised and not (model or profile) and layout.startswith("all-") and layout != "all-disabled":
        notes.append(
            Phrase(
                "Its {advertised} MIG slices ({layout}) were left out, since no label names their board.",
                advertised=advertised,
                layout=layout,
            )
        )
        return []
    if count and not advertised and not any(map(mig_profile, capacity.data)):
        notes.append(
            Phrase("Its labels tell of {count} GPUs, but the cluster offers none of them whole.", count=count)
        )
    # The replicas label can be 0 or 1 when nothing is shared, and can lag behind the device plugin.
    replicas = labels.count("nvidia.com/gpu.replicas") or 1
    replicas = labels.count("cloud.google.com/gke-max-shared-clients-per-gpu") or replicas
    if advertised % replicas:
        replicas = 1
    if count and advertised > count * replicas:
        replicas = advertised // count
    memory_gib = _memory_gib(labels, "nvidia.com/gpu", notes)
    if profile:
        return [_slices(resource, model, profile, memory_gib, replicas)]
    return [Offer(resource, "NVIDIA", model, memory_gib, replicas)]


def _product(labels: Record) -> tuple[str, str]:
    """The boards' model, and the profile if all are divided alike."""
    product = labels.text("nvidia.com/gpu.product") or labels.text("cloud.google.com/gke-accelerator")
    model, _, profile = product.removesuffix("-SHARED").partition("-MIG-")
    return model.replace("-", " "), profile or labels.text("cloud.google.com/gke-gpu-partition-size")


def _memory_gib(labels: Record, stem: str, notes: list[str]) -> float | None:
    mib = optional(lambda: labels.number(f"{stem}.memory", MAX_GPU_MEMORY_GIB * 1024, MIB), notes)
    return mib / 1024 if mib else None


def _mixed(labels: Record, capacity: Record, notes: list[str]) -> Iterator[Offer]:
    """The slices of the mixed strategy, which has a resource for each profile."""
    for resource in sorted(filter(mig_profile, capacity.data)):
        stem, advertised = resource.removesuffix(".shared"), int(_quantity(capacity, resource) or 0)
        replicas = labels.count(f"{stem}.replicas") or 1
        replicas = 1 if advertised % replicas else replicas
        memory_gib = _memory_gib(labels, stem, notes)
        yield _slices(resource, _product(labels)[0], mig_profile(resource), memory_gib, replicas)


def _slices(resource: str, model: str, profile: str, memory_gib: float | None, replicas: int) -> Offer:
    named_gib = float(re.findall(r"(\d+)gb", profile)[0])
    return Offer(
        resource, "NVIDIA", mig.named(model or UNKNOWN_MODEL, profile), memory_gib or named_gib, replicas
    )


def _others(labels: Record, capacity: Record, notes: list[str]) -> list[Offer]:
    offers = []
    for resource in capacity.data:
        if ascend := ASCEND.fullmatch(resource):
            offers.append(Offer(resource, "Huawei", f"Ascend {ascend[1]}"))
        elif resource == "amd.com/gpu" or resource.startswith("amd.com/spx_nps"):
            offers += _amd(resource, labels, capacity, notes)
        elif resource == "habana.ai/gaudi":
            offers.append(Offer(resource, "Intel", "Gaudi"))
        elif (
            SLICES.fullmatch(resource)
            and not mig_profile(resource)
            and (slices := _quantity(capacity, resource))
        ):
            notes.append(
                Phrase(
                    "Its {slices:.0f} slices of {resource} are not whole GPUs and were left out.",
                    slices=slices,
                    resource=resource,
                )
            )
    return offers


def _amd(resource: str, labels: Record, capacity: Record, notes: list[str]) -> list[Offer]:
    def label(name: str) -> str:
        return labels.text(f"amd.com/{name}") or labels.text(f"beta.amd.com/{name}")

    partition = label("compute-memory-partition")
    if resource == "amd.com/gpu" and partition and not partition.startswith("spx"):
        slices = capacity.text(resource)
        notes.append(
            Phrase(
                "Its {slices} {partition} partitions are not whole GPUs and were left out.",
                slices=slices,
                partition=partition,
            )
        )
        return []
    vram = re.fullmatch(r"(\d{1,3})G", label("gpu.vram"))
    return [Offer(resource, "AMD", label("gpu.product-name").replace("_", " "), vram and float(vram[1]))]


def _unread(capacity: Record, possible: list[Offer], counted: list[Offer], notes: list[str]) -> list[str]:
    """Unknown extended resources that may be accelerators, except those of a vendor already counted."""
    read = {offer.resource for offer in possible} | {"nvidia.com/gpu"}
    domains = tuple(offer.resource.partition("/")[0] + "/" for offer in counted)
    unread = [
        name
        for name in capacity.data
        if "/" in name
        and name not in read
        and not (name.startswith(domains) or SLICES.fullmatch(name) or NO_ACCELERATOR.search(name))
        and capacity.text(name) not in ("", "0")
    ]
    notes += [
        Phrase(
            "Its resource {name}, of {amount}, is not a known kind of GPU and was left out.",
            name=quoted(name),
            amount=capacity.text(name),
        )
        for name in unread
    ]
    return unread


def _boards(
    offer: Offer, node: Record, capacity: Record, allocatable: Record, notes: list[str]
) -> tuple[GpuDescription, ...]:
    devices = [] if mig.profile_of(offer.model) else hami.devices(node, offer.resource)
    if not devices:
        count = _board_count(offer, capacity, allocatable, notes)
        return boards(count, offer.model, offer.vendor, offer.memory_gib)
    shares = max(device.count("count") or 1 for device in devices)
    offered = int(_quantity(allocatable, offer.resource) or 0) // shares
    healthy = [device for device in devices if device.flag("health")][:offered]
    if shares > 1:
        notes.append(
            Phrase(
                "HAMi advertises each of its {count} GPUs {shares} times; each counts once.",
                count=len(devices),
                shares=shares,
            )
        )
    if lost := len(devices) - len(healthy):
        notes.append(
            Phrase(
                "{lost} of its {count} GPUs are not healthy or allocatable and were left out.",
                lost=lost,
                count=len(devices),
            )
        )
    return tuple(hami.board(device, offer.vendor, offer.memory_gib) for device in healthy)


def _board_count(offer: Offer, capacity: Record, allocatable: Record, notes: list[str]) -> int:
    advertised = int(_quantity(capacity, offer.resource) or 0)
    fitted = advertised // offer.replicas
    healthy = min(int(_quantity(allocatable, offer.resource) or 0) // offer.replicas, fitted)
    if fitted > MAX_GPUS:
        problem = Phrase(
            "{fitted} is more than {limit} GPUs. If they are shared, label the node with their count.",
            fitted=fitted,
            limit=MAX_GPUS,
        )
        raise capacity.error(offer.resource, problem)
    if fitted and offer.replicas > 1:
        notes.append(
            Phrase(
                "Its {fitted} GPUs are advertised as {advertised} by time-slicing; each counts once.",
                fitted=fitted,
                advertised=advertised,
            )
        )
    if healthy < fitted:
        notes.append(
            Phrase(
                "{lost} of its {fitted} GPUs are not allocatable and were left out.",
                lost=fitted - healthy,
                fitted=fitted,
            )
        )
    return healthy


def _taints(node: Record) -> tuple[Taint, ...]:
    taints = [CORDONED] if node.flag("spec.unschedulable") else []
    for taint in node.records("spec.taints"):
        name, value, effect = taint.text("key"), taint.text("value"), taint.text("effect")
        try:
            check_label(name, value)
            taints.append(Taint(name, value, parse_effect(effect)))
        except ValueError as error:
            raise node.error("spec.taints", str(error)) from None
    return tuple({(taint.key, taint.effect): taint for taint in taints}.values())
