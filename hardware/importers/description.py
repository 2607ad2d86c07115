"""What any source can say about a node. None and "" mean that the source does not know."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from hardware.characters import CONTROL, INVISIBLE
from hardware.errors import BadFile, quoted
from hardware.phrases import Phrase
from hardware.taints import Taint

MAX_GPUS = 63  # the ledger keeps a node's GPUs as the bits of a signed 64-bit integer
MAX_CPUS = 100_000
MAX_MEMORY_GIB = 65_536
MAX_GPU_MEMORY_GIB = 2_048
MAX_TEXT_LENGTH = 200
UNKNOWN_MODEL = "Unknown GPU"

VENDORS = {
    "AMD": r"\bamd\b|advanced micro|radeon|instinct|\bmi\d{2,3}|rocm",
    "Huawei": r"huawei|ascend|\bcann\b|\b[39]10[abp]|昇腾|华为",
    "Apple": r"apple",
    "Intel": r"intel|gaudi|data center gpu",
    "NVIDIA": r"nvidia|tesla|geforce|quadro|cuda|英伟达|\b[rg]tx"
    r"|\b(g?[ahb]\d{2,4}|[vpk]\d{2,3}|[tl]40?)(?!\d)",
}


@dataclass(frozen=True, slots=True)
class GpuDescription:
    """One board, however it is shared, or a MIG slice in its place."""

    index: int
    model: str
    vendor: str = ""
    memory_gib: float | None = None
    reserved_gib: float = 0
    uuid: str = ""

    @property
    def usable_gib(self) -> float | None:
        return None if self.memory_gib is None else round(max(self.memory_gib - self.reserved_gib, 0), 2)


@dataclass(frozen=True, slots=True)
class NodeDescription:
    name: str
    source: str  # the format
    file: str = ""
    row: int | str | None = None
    source_id: str = ""
    source_version: str = ""
    pool: str = ""
    site: str = ""

    gpus: tuple[GpuDescription, ...] = ()
    lists_gpus: bool = True  # False if the source says nothing of GPUs, rather than that there are none
    lists_slices: bool = False  # it would tell of MIG slices, if there were any
    cpus: float | None = None  # threads
    memory_gib: float | None = None
    reserved_cpus: float = 0
    reserved_memory_gib: float = 0
    unified_memory: bool = False

    node_type: str = ""
    architecture: str = ""
    address: str = ""
    labels: Mapping[str, str] | None = None
    taints: tuple[Taint, ...] | None = None
    reservable: bool | None = None
    # processor, bios, chassis, storage, network, placement, system: what is shown but not scheduled on
    details: Mapping[str, Any] = field(default_factory=dict)

    device_type: str = ""
    profiles: tuple[str, ...] = ()
    owning_project: str = ""
    authorized_projects: tuple[str, ...] | None = None  # may hold "all"

    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.name:
            raise self.error(Phrase("The node has no name."), "name")
        if len(self.gpus) > MAX_GPUS:
            raise self.error(
                Phrase(
                    "A node can have at most {limit} GPUs, not {count}.", limit=MAX_GPUS, count=len(self.gpus)
                ),
                "gpus",
            )
        indices = [gpu.index for gpu in self.gpus]
        if len(set(indices)) < len(indices) or not all(0 <= index < MAX_GPUS for index in indices):
            raise self.error(
                Phrase("GPU indices must differ, and lie between 0 and {limit}.", limit=MAX_GPUS - 1), "gpus"
            )

    def error(self, problem: str, field: str = "") -> BadFile:
        return BadFile(problem, self.file, self.row, field)

    @property
    def usable_cpus(self) -> int | None:
        return _whole(self.cpus, self.reserved_cpus)

    @property
    def usable_memory_gib(self) -> int | None:
        return _whole(self.memory_gib, self.reserved_memory_gib)

    def without_reserve(self) -> "NodeDescription":
        gpus = tuple(replace(gpu, reserved_gib=0) for gpu in self.gpus)
        return replace(self, gpus=gpus, reserved_cpus=0, reserved_memory_gib=0)

    def with_at_most(self, gpus: int) -> "NodeDescription":
        return replace(self, gpus=self.gpus[:gpus])


def _whole(total: float | None, reserved: float) -> int | None:
    """Rounded down, so that we never promise what is not there."""
    return None if total is None else max(math.floor(total - reserved + 1e-6), 0)


def clean(text: str) -> str:
    """One line of printable text. Raises ValueError."""
    text = " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(
            Phrase("{value} is longer than {limit} characters.", value=quoted(text), limit=MAX_TEXT_LENGTH)
        )
    if CONTROL.search(text):
        raise ValueError(Phrase("{value} holds a character that cannot be shown.", value=quoted(text)))
    return text


def known(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, "", [], {})}


def architecture(text: str) -> str:
    """Go and the kernel name the same processors differently."""
    text = text.lower()
    return {"amd64": "x86_64", "x86-64": "x86_64", "x64": "x86_64", "arm64": "aarch64"}.get(text, text)


def vendor_of(given: str, *hints: str) -> str:
    """One spelling per vendor. Where none is given, the model or the runtime may tell."""
    for text in (given,) if re.search(r"[^\W\d]", given) else hints:
        for vendor, pattern in VENDORS.items():
            if re.search(pattern, text, re.IGNORECASE):
                return vendor
    return given if re.search(r"[^\W\d]", given) else ""


def boards(
    count: int, model: str, vendor: str = "", memory_gib: float | None = None
) -> tuple[GpuDescription, ...]:
    """`count` identical GPUs. A name such as `A100 PCIe 40GB` gives the memory if nothing else does."""
    if memory_gib is None and (named := re.search(r"(?<![\d.])(\d{1,3}) ?Gi?B?\b", model, re.IGNORECASE)):
        memory_gib = float(named[1])
    gpu = GpuDescription(0, model or UNKNOWN_MODEL, vendor_of(vendor, model), memory_gib)
    return numbered([gpu] * count)


def numbered(gpus: Iterable[GpuDescription]) -> tuple[GpuDescription, ...]:
    return tuple(replace(gpu, index=index) for index, gpu in enumerate(gpus))
