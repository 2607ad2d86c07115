"""slurm.conf, the files that it includes and gres.conf. They are read together, in any order."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from hardware.errors import BadFile
from hardware.importers.description import NodeDescription
from hardware.importers.host_ranges import MAX_HOSTS
from hardware.importers.slurm import nodes, syntax
from hardware.importers.slurm.syntax import Fields
from hardware.phrases import Phrase

SETTING = re.compile(
    r"^[ \t]*(NodeName|NodeSet|PartitionName|SlurmctldHost|ControlMachine|AutoDetect|Name[ \t]*=[ \t]*gpu\b)"
    r"(?:(?<=gpu)|[ \t]*=)",
    re.IGNORECASE | re.MULTILINE,
)


def recognises(text: str) -> bool:
    return bool(SETTING.search(text))


def describe(files: Mapping[str, str]) -> tuple[list[NodeDescription], list[str]]:
    """The nodes of these texts, which are by file name, and notes. Raises BadFile."""
    cluster = _Cluster()
    for file, text in files.items():
        for number, line in _lines(text):
            try:
                cluster.read(line, file)
            except ValueError as error:
                raise BadFile(str(error), file, Phrase("line {number}", number=number)) from None
    if not cluster.nodes:
        problem = Phrase("No line defines a node. Give slurm.conf as well, and any file that it includes.")
        raise BadFile(problem, ", ".join(files))
    return cluster.descriptions(), cluster.notes


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and with continued lines joined."""
    begun = ""
    for number, line in enumerate(text.splitlines(), 1):
        begun += re.split(r"(?<!\\)#", line, maxsplit=1)[0].rstrip()
        if begun.endswith("\\"):
            begun = begun[:-1]
        else:
            yield number, re.sub(r" ?=(?: (?!\w+=))?", "=", " ".join(begun.split()))
            begun = ""


class _Cluster:
    def __init__(self) -> None:
        self.nodes: dict[str, tuple[str, Fields]] = {}  # each with its file
        self.node_defaults: Fields = {}
        self.partition_defaults: Fields = {}
        self.partitions: dict[str, list[str]] = {}  # their hosts, sets of nodes, or ALL
        self.default_partition = ""
        self.node_sets: dict[str, tuple[list[str], str]] = {}  # hosts, and a feature that others may have
        self.gpu_types: dict[str, Counter[str]] = defaultdict(Counter)  # of gres.conf, by host or ""
        self.down: dict[str, str] = {}
        self.notes: list[str] = []

    def read(self, line: str, file: str) -> None:
        given, kind = syntax.fields(line), line.partition("=")[0].lower()
        if line.lower().startswith("include "):
            self.notes.append(
                Phrase(
                    "{file} includes {other}, which is read only if you give it too.",
                    file=file,
                    other=line[8:200].strip(),
                )
            )
        elif "name" in given or "autodetect" in given:
            self._read_gres(given)
        elif kind == "nodename":
            self._read_nodes(given, file)
        elif kind == "partitionname" and given.get(kind, "").upper() == "DEFAULT":
            self.partition_defaults |= given
        elif kind == "partitionname" and kind in given:
            given = self.partition_defaults | given
            self.partitions[given[kind]] = syntax.hosts(given.get("nodes", "").replace(" ", ""))
            if given.get("default", "").upper() == "YES":
                self.default_partition = given[kind]
        elif kind == "nodeset" and kind in given:
            self.node_sets[given[kind]] = syntax.hosts(given.get("nodes", "")), given.get("feature", "")
        elif kind == "downnodes":
            self.down |= dict.fromkeys(syntax.hosts(given.get(kind, "")), given.get("state", "DOWN"))

    def _read_nodes(self, given: Fields, file: str) -> None:
        if "feature" in given:
            given["features"] = given.pop("feature")
        if given.get("nodename", "").upper() == "DEFAULT":
            self.node_defaults |= given
            return
        for name in syntax.hosts(given.get("nodename", "")):
            if name in self.nodes:
                raise ValueError(Phrase("The node {name} is defined twice.", name=name))
            self.nodes[name] = file, {"gres": ""} | self.node_defaults | given | {"nodename": name}
        if len(self.nodes) > MAX_HOSTS:
            raise ValueError(Phrase("There are more than the limit of {limit:,} nodes.", limit=MAX_HOSTS))

    def _read_gres(self, given: Fields) -> None:
        if given.get("name", "").lower() == "gpu":
            count = len(syntax.hosts(given.get("file", ""))) or syntax.number(given, "count") or 1
            for name in syntax.hosts(given.get("nodename", "")) or [""]:
                self.gpu_types[name][given.get("type", "")] += count

    def descriptions(self) -> list[NodeDescription]:
        member_of = defaultdict(list)
        for partition, named in self.partitions.items():
            for name in dict.fromkeys(node for each in named for node in self._members(each)):
                member_of[name].append(partition)
        found = []
        for name, (file, record) in self.nodes.items():
            record = record | {"partitions": ",".join(member_of[name]), "gres": self._gres(name, record)}
            record |= {"state": self.down[name]} if name in self.down else {}
            found.append(nodes.describe(record, self.default_partition, file))
        return found

    def _members(self, name: str) -> list[str]:
        if name.upper() == "ALL":
            return list(self.nodes)
        if name not in self.node_sets:
            return [name]
        hosts, feature = self.node_sets[name]
        alike = (
            node for node, (_, its) in self.nodes.items() if feature in syntax.items(its.get("features", ""))
        )
        return [*(self.nodes if hosts == ["ALL"] else hosts), *alike]

    def _gres(self, name: str, record: Fields) -> str:
        """slurm.conf says how many GPUs a node offers. gres.conf may add which they are."""
        offered, types = syntax.gpus(record["gres"]), self.gpu_types.get(name) or self.gpu_types.get("")
        if not types or not offered or any(kind for kind, _ in offered):
            return record["gres"]
        total = sum(count for _, count in offered)
        if len(types) == 1:
            types = Counter(dict.fromkeys(types, total))
        typed = ",".join(f"gpu:{kind}:{count}" for kind, count in types.items())
        return typed if types.total() == total else record["gres"]
