"""What `scontrol show nodes` and `sinfo` print."""

import re

from hardware.errors import BadFile
from hardware.importers.description import NodeDescription
from hardware.importers.host_ranges import MAX_HOSTS
from hardware.importers.slurm import nodes, syntax
from hardware.importers.slurm.syntax import Fields
from hardware.phrases import Phrase

SCONTROL = re.compile(r"^[ \t]*NodeName=\S+\s[^#]{0,300}?\bCPU(Alloc|Tot)=", re.MULTILINE)
SINFO_HEADER = re.compile(
    r"^(?=[A-Z_:/()| \t]+\r?$)(?=.*\b(NODELIST|HOSTNAMES)\b).*\S[ |]+\S.*", re.MULTILINE
)
# sinfo's titles, and scontrol's names for the same. Of two titles for one name, the later counts.
COLUMNS = {
    "HOSTNAMES": "nodename",
    "NODELIST": "nodename",
    "PARTITION": "partitions",
    "STATE": "state",
    "GRES": "gres",
    "CPUS": "cputot",
    "MEMORY": "realmemory",
    "FEATURES": "features",
    "ACTIVE_FEATURES": "features",
    "AVAIL_FEATURES": "features",
}
WITH_GPUS = "sinfo -N -o '%N|%P|%G|%c|%m|%f|%T'"


def recognises(text: str) -> bool:
    return bool(SCONTROL.search(text) or _sinfo_header(text))


def describe(text: str, file: str) -> tuple[list[NodeDescription], list[str]]:
    """The nodes, and notes. Raises BadFile."""
    if not (header := _sinfo_header(text)):
        return [nodes.describe(each, file=file) for each in node_records(text)], []
    records, default = _sinfo_records(header[0], text[header.end() :].splitlines(), file)
    found = [nodes.describe(each, default, file) for each in records]
    if "GRES" in header[0]:
        return found, []
    return found, [
        Phrase(
            "{file} does not list GPUs. For those, save the output of {command}.",
            file=file,
            command=WITH_GPUS,
        )
    ]


def node_records(text: str) -> list[Fields]:
    """Of `scontrol show nodes`, which leaves out no node's GPUs."""
    return [{"gres": ""} | each for each in syntax.records(text, "NodeName")]


def _sinfo_header(text: str) -> re.Match[str] | None:
    return SINFO_HEADER.search(text[:2000])


def _sinfo_records(header: str, lines: list[str], file: str) -> tuple[list[Fields], str]:
    """A node has a row for each of its partitions. Also returns the default one, which has a star."""
    titles = [each.strip() for each in header.split("|")] if "|" in header else header.split()
    found: dict[str, Fields] = {}
    default = ""
    for number, line in enumerate(lines):
        if not line.strip():
            continue
        try:
            cells = dict(reversed(list(zip(titles, _cells(line, header, titles), strict=False))))
            row = {name: cells[title] for title, name in COLUMNS.items() if title in cells}
            hosts = syntax.hosts(row.get("nodename", ""))
            if len(found) + len(hosts) > MAX_HOSTS:
                raise ValueError(Phrase("There are more than the limit of {limit:,} nodes.", limit=MAX_HOSTS))
        except ValueError as error:
            raise BadFile(str(error), file, Phrase("line {number} under the titles", number=number)) from None
        partition = row.pop("partitions", "")
        default = partition[:-1] if partition.endswith("*") else default
        row = {name: value for name, value in row.items() if name == "gres" or value not in syntax.UNSET}
        for name in hosts:
            record = found.setdefault(name, row | {"nodename": name, "partitions": ""})
            record["partitions"] += f",{partition.rstrip('*')}"
    return list(found.values()), default


def _cells(line: str, header: str, titles: list[str]) -> list[str]:
    if "|" in header:
        return [each.strip() for each in line.split("|")]
    cells = line.split(maxsplit=len(titles) - 1)  # a reason, which has spaces, comes last
    is_empty_partition = titles[-1] == "NODELIST" and len(cells) == len(titles) - 1 and "0" in cells
    if len(cells) < len(titles) and not is_empty_partition:
        raise ValueError(
            Phrase(
                "Its columns run together or are cut short. Save the output of {command}.", command=WITH_GPUS
            )
        )
    return cells
