"""Which reader a file needs, told by its content and never by its name."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

from hardware.errors import BadFile, quoted
from hardware.importers import chameleon, edge, gpustack, grid5000, kubernetes, nvidia_smi, table
from hardware.importers.description import NodeDescription, clean
from hardware.importers.documents import Record, load_json, load_yaml
from hardware.importers.slurm import configuration as slurm_conf
from hardware.importers.slurm import listings as slurm_output
from hardware.importers.table_columns import HARDWARE
from hardware.phrases import Phrase, joined, sentences
from hardware.tables import Spelling, decode, read_file, read_headers, read_table
from hardware.tables.columns import Header

MAX_NODES = 50_000
MAX_FILES = 20_000
SUFFIXES = {".json", ".jsonl", ".yaml", ".yml", ".xml", ".csv", ".tsv", ".xlsx"}
FORMATS = Phrase(
    "GPUStack workers, Chameleon or Grid'5000 nodes, CHI@Edge devices, Kubernetes nodes, "
    "Slurm's nodes, nvidia-smi output or a table"
)

JSON = re.compile(r"\s*(\{|//|/\*|\[\s*([\[\]{\"\d]|$))")
YAML = re.compile(r"^(---\s*$|(- +)?(apiVersion|kind|items|metadata):( |$))", re.MULTILINE | re.IGNORECASE)
NVIDIA_SMI_HEADERS = {"index", "uuid", "memorytotal", "pcibusid", "driverversion", "utilizationgpu"}
TOO_MANY = Phrase("An import is limited to {limit:,} nodes. Split it.", limit=MAX_NODES)
NAMED_AFTER_FILE = Phrase("nvidia-smi does not name the machine, so it is named after the file.")
RECORD_READERS = (kubernetes, edge, grid5000, chameleon, gpustack)  # the first that recognises one reads it


@dataclass
class Inventory:
    nodes: list[NodeDescription] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about files; each node has notes of its own
    skipped: list[str] = field(default_factory=list)  # what was not a node, and why
    slurm_files: dict[str, str] = field(default_factory=dict)  # texts by name, which are read together


def read_paths(paths: Iterable[Path], name: str = "", spelling: Spelling | None = None) -> Inventory:
    """Read files, and the inventory files anywhere under folders."""
    files: dict[Path, Path] = {}
    skipped = []
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts)
            if file == path or (file.is_file() and not hidden and _may_hold_nodes(file)):
                files.setdefault(file.resolve(), file)
            elif file.is_file() and not hidden:
                skipped.append(Phrase("{file} does not have the extension of an inventory file.", file=file))
    inventory = read_files(((str(file), read_file(file)) for file in files.values()), name, spelling)
    inventory.skipped += skipped
    return inventory


def _may_hold_nodes(file: Path) -> bool:
    """A folder of Slurm's has other .conf files too, such as those of its plugins."""
    if file.suffix.lower() == ".conf":
        return os.access(file, os.R_OK) and slurm_conf.recognises(read_file(file).decode(errors="replace"))
    return file.suffix.lower() in SUFFIXES


def read_files(
    files: Iterable[tuple[str, bytes]], name: str = "", spelling: Spelling | None = None
) -> Inventory:
    """Read each (file name, content). `name` names the node, when there is just one. Raises BadFile."""
    inventory = Inventory()
    for count, (file, data) in enumerate(files, 1):
        if count > MAX_FILES:
            raise BadFile(Phrase("An import is limited to {limit:,} files. Split it.", limit=MAX_FILES))
        inventory.nodes += _read(data, file, spelling or Spelling(), inventory)
        if len(inventory.nodes) > MAX_NODES:
            raise BadFile(TOO_MANY, file)
    if inventory.slurm_files:
        nodes, remarks = slurm_conf.describe(inventory.slurm_files)
        inventory.nodes += nodes
        inventory.notes += remarks
    if not inventory.nodes:
        raise BadFile(sentences(Phrase("No nodes were found."), *inventory.skipped[:3]))
    if name:
        if len(inventory.nodes) > 1:
            raise BadFile(
                Phrase("A name can be given to one node, but there are {count}.", count=len(inventory.nodes))
            )
        node = inventory.nodes[0]
        notes = tuple(note for note in node.notes if note != NAMED_AFTER_FILE)
        inventory.nodes = [replace(node, name=node_name(name), notes=notes)]
    return inventory


def _read(data: bytes, file: str, spelling: Spelling, inventory: Inventory) -> list[NodeDescription]:
    if not data.startswith(b"PK\x03\x04"):
        text, notes = decode(data, file, spelling.encoding)
        if _is_xml(text):
            return [_machine(nvidia_smi.read_xml(text, file), file)]
        if "==NVSMI LOG==" in text[:200] or "| NVIDIA-SMI" in text[:400]:
            raise BadFile(
                Phrase("This is nvidia-smi's display for people. Save `nvidia-smi -q -x` instead."), file
            )
        if load := _loader(text):
            inventory.notes += notes
            return list(_described(load(text, file), file, inventory, spelling.skip_bad_rows))
        if slurm_output.recognises(text):
            nodes, notes = slurm_output.describe(text, file)
            inventory.notes += notes
            return nodes
        if slurm_conf.recognises(text):
            inventory.slurm_files[file] = text
            return []
    sheet = read_table(data, file, table.COLUMNS, spelling, MAX_NODES)
    if _is_nvidia_smi(sheet.cells, sheet.unknown):
        return [_machine(nvidia_smi.read_csv(data, file, spelling), file)]
    if not any(name in sheet for name in HARDWARE):
        seen = joined(map(quoted, sheet.unknown[:12])) or Phrase("no other column")
        raise BadFile(
            Phrase("No column for gpus, cpus or memory was found. It has {headers}.", headers=seen), file
        )
    nodes = table.describe(sheet)
    inventory.notes += dict.fromkeys(sheet.notes)
    inventory.skipped += map(str, sorted(sheet.left_out, key=lambda error: error.row or 0))
    if sheet.unknown:
        inventory.notes.append(
            Phrase(
                "Columns of {file} not read: {columns}.",
                file=file,
                columns=list(map(quoted, sheet.unknown[:20])),
            )
        )
    return nodes


def _is_xml(text: str) -> bool:
    """The driver prints its warnings ahead of the document."""
    return text.lstrip().startswith("<") or "\n<nvidia_smi_log>" in text[:5000]


def _loader(text: str) -> Callable[[str, str], list[Any]] | None:
    return load_json if JSON.match(text) else load_yaml if YAML.search(text[:2000]) else None


def is_table(data: bytes, file: str, spelling: Spelling) -> bool:
    """Whether the file is read by the columns of a table of nodes."""
    try:
        if not data.startswith(b"PK\x03\x04"):
            text, _ = decode(data, file, spelling.encoding)
            if _is_xml(text) or _loader(text) or slurm_output.recognises(text) or slurm_conf.recognises(text):
                return False
        headers = read_headers(data, file, table.COLUMNS, spelling)
    except BadFile:
        return False
    return not _is_nvidia_smi(headers.values(), headers)


def _is_nvidia_smi(columns: Collection[str], titles: Iterable[str]) -> bool:
    ours = any(name in columns for name in HARDWARE)
    return not ours and any(Header(title).stem in NVIDIA_SMI_HEADERS for title in titles)


def _machine(readings: list[nvidia_smi.Reading], file: str) -> NodeDescription:
    node = nvidia_smi.describe(readings, node_name(PurePath(file).stem), file)
    return replace(node, notes=(NAMED_AFTER_FILE, *node.notes))


def node_name(text: str) -> str:
    try:
        return clean(text)
    except ValueError as error:
        raise BadFile(str(error), field="name") from None


def _described(
    documents: list[Any], file: str, inventory: Inventory, skip_bad: bool
) -> Iterator[NodeDescription]:
    items = [item for document in documents for item in _items(document, file)]
    if len(items) > MAX_NODES:
        raise BadFile(TOO_MANY, file)
    if not items:
        inventory.skipped.append(Phrase("{file} lists nothing.", file=file))
    for number, item in enumerate(items, 1):
        row = Phrase("item {number}", number=number) if len(items) > 1 else None
        record = Record(item if isinstance(item, dict) else {}, file, row)
        if reader := next((each for each in RECORD_READERS if each.recognises(record)), None):
            try:
                yield reader.describe(record)
            except BadFile as error:
                if not skip_bad:
                    raise
                inventory.skipped.append(str(error))
        elif kind := _other_kind(record):
            inventory.skipped.append(
                Phrase("{file}, {row}, is a {kind}, not a node.", file=file, row=row, kind=kind)
                if row
                else Phrase("{file} is a {kind}, not a node.", file=file, kind=kind)
            )
        else:
            raise BadFile(Phrase("It is not in a known format: {formats}.", formats=FORMATS), file, row)


def _items(document: Any, file: str) -> list[Any]:
    """The APIs of Kubernetes, Chameleon and GPUStack all wrap their lists in `items`."""
    if isinstance(document, dict) and isinstance(items := Record(document, file).get("items"), list):
        return items
    return document if isinstance(document, list) else [document]


def _other_kind(record: Record) -> str:
    """Recognise the items that are not nodes, in a Kubernetes list or Chameleon's repository."""
    return record.text("kind") or (record.text("type") if record.text("type") in ("site", "cluster") else "")
