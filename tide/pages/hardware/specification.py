"""A node's `specification` as text. Sources differ, and a table may hold anything, so nothing is assumed."""

from typing import NamedTuple

from django.utils.translation import gettext

from hardware import mig
from hardware.models import Node
from hardware.phrases import Phrase, marked

TITLES = {"bios": "BIOS", "reserved": Phrase("Kept for the system"), "gpu_resources": Phrase("GPU resources")}
ORDER = ("processor", "reserved", "unified_memory", "profiles", "storage", "network", "bios", "chassis")
AMOUNTS = {
    "clock_ghz": "{amount} GHz",
    "size_gb": "{amount} GB",
    "rate_gbps": "{amount} Gbit/s",
    "memory_gib": marked("{amount} GiB of memory"),
    "gpu_memory_gib": marked("{amount} GiB per GPU"),
    "cpus": marked("{amount} CPU threads"),
}
# The names that our own readers write. Any other is a table's, and stays as it was spelt.
OUR_WORDS = {
    *(marked("processor"), marked("unified memory"), marked("profiles"), marked("storage")),
    *(marked("network"), marked("chassis"), marked("placement"), marked("system"), marked("sockets")),
    *(marked("version"), marked("release date"), marked("serial"), marked("rack"), marked("node")),
    *(marked("region"), marked("zone"), marked("kernel"), marked("driver"), marked("hostname")),
    *(marked("board vendor"), marked("board model"), marked("enabled"), marked("mac")),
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
    return {True: gettext("Yes"), False: gettext("No")}[value] if isinstance(value, bool) else str(value)


def _pair(name: str, value: object) -> str:
    if isinstance(value, bool):
        return _words(name) if value else gettext("{name}: no").format(name=_words(name))
    if name in AMOUNTS and isinstance(value, int | float):
        return gettext(AMOUNTS[name]).format(amount=f"{value:,g}")
    return _text(value) if name in SPEAK_FOR_THEMSELVES else f"{_words(name)} {_text(value)}"


def _words(name: str) -> str:
    words = name.replace("_", " ")
    return gettext(words) if words in OUR_WORDS else words
