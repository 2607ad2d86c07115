"""A node's `specification` as text. Sources differ, and a table may hold anything, so nothing is assumed."""

from typing import NamedTuple

from hardware import mig
from hardware.models import Node

TITLES = {"bios": "BIOS", "reserved": "Kept for the system", "gpu_resources": "GPU resources"}
ORDER = ("processor", "reserved", "unified_memory", "profiles", "storage", "network", "bios", "chassis")
AMOUNTS = {
    "clock_ghz": "{} GHz",
    "size_gb": "{} GB",
    "rate_gbps": "{} Gbit/s",
    "memory_gib": "{} GiB of memory",
    "gpu_memory_gib": "{} GiB per GPU",
    "cpus": "{} CPU threads",
}
SPEAK_FOR_THEMSELVES = {"device", "model", "vendor", "name", "manufacturer", "interface", "media_type", "os"}


class Section(NamedTuple):
    title: str
    lines: list[str]


def sections(node: Node) -> list[Section]:
    known = node.specification | {mig.LISTED_UUIDS: None}  # they are shown beside the slices
    names = [name for name in dict.fromkeys([*ORDER, *known]) if known.get(name)]
    return [Section(TITLES.get(name, _words(name).capitalize()), _lines(known[name])) for name in names]


def _lines(value: object) -> list[str]:
    return [_text(each) for each in (value if isinstance(value, list) else [value])]


def _text(value: object) -> str:
    if isinstance(value, dict):
        return " · ".join(_pair(name, each) for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return {True: "Yes", False: "No"}[value] if isinstance(value, bool) else str(value)


def _pair(name: str, value: object) -> str:
    if isinstance(value, bool):
        return _words(name) if value else f"{_words(name)}: no"
    if name in AMOUNTS and isinstance(value, int | float):
        return AMOUNTS[name].format(f"{value:,g}")
    return _text(value) if name in SPEAK_FOR_THEMSELVES else f"{_words(name)} {_text(value)}"


def _words(name: str) -> str:
    return name.replace("_", " ")
