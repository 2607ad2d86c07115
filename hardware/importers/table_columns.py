"""Column headers are often vague, so the cells decide what `CPU`, `GPU`, `Model` and `Qty` mean."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from hardware.errors import quoted
from hardware.importers.description import MAX_TEXT_LENGTH, vendor_of
from hardware.importers.gpu_lists import listed_models
from hardware.importers.host_ranges import MAX_HOSTS, expand
from hardware.importers.processors import PROCESSOR, cpus_named
from hardware.phrases import Phrase
from hardware.tables import Table
from hardware.tables.columns import key

MACHINE = re.compile(
    r"dell|poweredge|supermicro|\bsys-|\bhpe?\b|proliant|lenovo|thinks|\bdgx|asus|gigabyte|inspur|浪潮|联想|戴尔|超微",
    re.IGNORECASE,
)
NO_GPUS = {"no", "nogpu", "nogpus", "cpu", "cpuonly", "none", "无"}
HARDWARE = ("gpus", "gpu_model", "cpus", "cores", "memory", "device_type")
MEMORY_KIND = re.compile(r"(?<=[GTB]) +(\(.*\)|([LPG]*DDR|HBM|ECC|V?RAM).*)", re.IGNORECASE)
NUMBER_FIRST = re.compile(r"(?P<times>\d{1,3}) ?[x×*] ?(?P<each>\d{1,6})(?P<unit> ?[^\W\d]*)", re.IGNORECASE)
NUMBER_LAST = re.compile(r"(?P<each>\d{1,6})(?P<unit> ?[GT]i?B?) ?[x×*] ?(?P<times>\d{1,3})", re.IGNORECASE)
CORES_AND_THREADS = re.compile(r"\d+ ?(?:c|cores|核) ?[/,]? ?(\d+) ?(?:t|threads|线程)", re.IGNORECASE)


def clarify(table: Table) -> None:
    """Move and respell cells, so that each column holds what its name says."""
    _drop_section_titles(table)
    _split_processors_from_counts(table)
    if _numbers_each_nodes_gpus(table):
        _rename(table, "gpus", "gpu_indices")
    _respell(table, "gpus", lambda cell: "0" if key(cell) in NO_GPUS else cell)
    names_models = any(listed_models(cell) or vendor_of("", cell) for cell in set(_cells(table, "gpus")))
    if "model" in table:
        counts_gpus = any(name in table for name in ("gpus", "quantity", "gpu_indices")) and not names_models
        is_gpus = counts_gpus and "gpu_model" not in table
        is_machines = any(map(MACHINE.search, set(_cells(table, "model"))))
        _rename(table, "model", "gpu_model" if is_gpus and not is_machines else "node_type")
    if names_models and "gpu_model" not in table:
        _split_models_from_counts(table)
    if "quantity" in table:
        lacks_counts = "gpu_model" in table and not any(map(listed_models, set(_cells(table, "gpu_model"))))
        _rename(table, "quantity", "gpus" if lacks_counts and not _counts_hosts(table) else None)
    _respell(table, "gpu_model", lambda cell: cell.replace("\n", " + ") if listed_models(cell) else cell)
    _respell(table, "gpu_memory", _of_one)
    for name in ("memory", "cpus", "cores"):
        _respell(table, name, _in_all)


def _cells(table: Table, name: str) -> list[str]:
    """Unchecked: a bad cell is reported when its column is read."""
    return table.cells.get(name) or [""] * len(table)


def _drop_section_titles(table: Table) -> None:
    """A row of one text is a title, unless the text is a name like those of the other rows."""

    def stem(name: str) -> str:
        return re.sub(r"\d+", "0", name.casefold())

    rows = [{name: cells[i] for name, cells in table.cells.items() if cells[i]} for i in range(len(table))]
    stems = {stem(row.get("name", "")) for row in rows if len(row) > 1}
    keep = []
    for index, row in enumerate(rows):
        is_node = len(row) > 1 or ("name" in row and stem(row["name"]) in stems)
        if is_node or not stems or any(name in row for name in HARDWARE):
            keep.append(index)
        else:
            number, title = table.rows[index], "".join(map(quoted, row.values()))
            table.notes.append(
                Phrase(
                    "Row {number} of {file}, {title}, describes no hardware and was left out.",
                    number=number,
                    file=table.file,
                    title=title,
                )
                if title
                else Phrase(
                    "Row {number} of {file} describes no hardware and was left out.",
                    number=number,
                    file=table.file,
                )
            )
    table.keep(keep)


def _split_processors_from_counts(table: Table) -> None:
    counts, header = _cells(table, "cpus"), table.headers.get("cpus")
    names = _cells(table, "processor")
    if header and any(map(PROCESSOR.search, set(counts))):
        is_count = [cell[:1].isdigit() and not PROCESSOR.search(cell) for cell in counts]
        names = ["" if bare else cell for cell, bare in zip(counts, is_count, strict=True)]
        counts = [cell if bare else "" for cell, bare in zip(counts, is_count, strict=True)]
        table.cells["cpus"] = counts
        if "processor" not in table:
            table.cells["processor"], table.headers["processor"] = names, header
    found: dict[str, int | None] = {}
    for index, (name, count, cores) in enumerate(zip(names, counts, _cells(table, "cores"), strict=True)):
        if name and not count and not cores:
            found[name] = cpus_named(name)
            counts[index] = str(found[name] or "")
    if any(found.values()):
        table.cells["cpus"] = counts
        table.headers.setdefault("cpus", table.headers["processor"])
    table.notes += [
        Phrase("{name} in {file} was read as {count} CPUs.", name=quoted(name), file=table.file, count=count)
        if count
        else Phrase(
            "{name} in {file} gives no number of CPUs. Add a column for them.",
            name=quoted(name),
            file=table.file,
        )
        for name, count in found.items()
    ]


def _rename(table: Table, old: str, new: str | None) -> None:
    """A column with no new name, or whose new name is taken, is reported as not read."""
    cells, header = table.cells.pop(old), table.headers.pop(old)
    if new is None or new in table:
        table.unknown.append(header)
    else:
        table.cells[new], table.headers[new] = cells, header


def _respell(table: Table, name: str, spell: Callable[[str], str]) -> None:
    if name in table:
        table.cells[name] = [cell if cell.isdigit() else spell(cell) for cell in table.cells[name]]


def _numbers_each_nodes_gpus(table: Table) -> bool:
    """Does the column run 0, 1, 2 down the rows of each node?"""
    runs = defaultdict(list)
    for name, cell in zip(_cells(table, "name"), _cells(table, "gpus"), strict=True):
        runs[name].append(cell)
    return len(runs) < len(table) and all(run == list(map(str, range(len(run)))) for run in runs.values())


def _counts_hosts(table: Table) -> bool:
    """Beside `gpu[1-4]`, a quantity of 4 may be that of the machines."""
    budget, counts = MAX_HOSTS, []
    with suppress(ValueError):
        for name in _cells(table, "name"):
            counts.append(len(expand(name[:MAX_TEXT_LENGTH], budget)))
            budget -= counts[-1]
    return max(counts, default=0) > 1 and list(map(str, counts)) == _cells(table, "quantity")


def _split_models_from_counts(table: Table) -> None:
    cells = table.cells["gpus"]
    table.cells["gpus"] = [cell if cell.isdigit() else "" for cell in cells]
    table.cells["gpu_model"] = ["" if cell.isdigit() else cell for cell in cells]
    table.headers["gpu_model"] = table.headers["gpus"]
    if not any(table.cells["gpus"]):
        del table.cells["gpus"]


def _multiple(cell: str) -> re.Match[str] | None:
    return NUMBER_FIRST.fullmatch(cell) or NUMBER_LAST.fullmatch(cell)


def _without_kind(cell: str) -> str:
    return cell[: kind.start()] if (kind := MEMORY_KIND.search(cell[:100])) and "|" not in cell else cell


def _of_one(cell: str) -> str:
    """`8 x 80GB HBM2e` is `80GB`."""
    cell = _without_kind(cell)
    return found["each"] + found["unit"] if (found := _multiple(cell)) else cell


def _in_all(cell: str) -> str:
    """`16 x 64GB DDR4` is `1024GB`, and `64C/128T` is `128`."""
    cell = _without_kind(cell)
    if found := _multiple(cell):
        return f"{int(found['times']) * int(found['each'])}{found['unit']}"
    return found[1] if (found := CORES_AND_THREADS.fullmatch(cell)) else cell
