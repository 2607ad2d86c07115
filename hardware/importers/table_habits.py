"""Labs head their columns loosely. Here the cells show what `CPU`, `GPU`, `Model` and `Qty` mean."""

import re
from collections import defaultdict
from collections.abc import Callable

from hardware.importers.description import vendor_of
from hardware.importers.gpu_lists import listed_models
from hardware.tables import Table
from hardware.tables.columns import key

PROCESSOR = re.compile(
    r"intel|amd|xeon|epyc|ryzen|threadripper|\bi[3579]-|grace|ampere|apple|kunpeng|鲲鹏|海光|至强",
    re.IGNORECASE,
)
MACHINE = re.compile(
    r"dell|poweredge|supermicro|\bsys-|\bhpe?\b|proliant|lenovo|thinks|\bdgx|asus|gigabyte|inspur|浪潮|联想|戴尔|超微",
    re.IGNORECASE,
)
NO_GPUS = {"no", "nogpu", "nogpus", "cpu", "cpuonly"}
MEMORY_KIND = re.compile(r"(?<=[GTB]) +(\(.*\)|([LPG]*DDR|HBM|ECC|V?RAM).*)", re.IGNORECASE)
NUMBER_FIRST = re.compile(r"(?P<times>\d{1,3}) ?[x×*] ?(?P<each>\d{1,6})(?P<unit> ?[^\W\d]*)", re.IGNORECASE)
NUMBER_LAST = re.compile(r"(?P<each>\d{1,6})(?P<unit> ?[GT]i?B?) ?[x×*] ?(?P<times>\d{1,3})", re.IGNORECASE)
CORES_AND_THREADS = re.compile(r"\d+ ?(?:c|cores|核) ?[/,]? ?(\d+) ?(?:t|threads|线程)", re.IGNORECASE)


def settle(table: Table) -> None:
    """Move and respell cells, so that each column holds what its name says."""
    if any(map(PROCESSOR.search, set(table.texts("cpus")))):
        _rename(table, "cpus", "processor")
    if _numbers_each_nodes_gpus(table):
        _rename(table, "gpus", "gpu_indices")
    _respell(table, "gpus", lambda cell: "0" if key(cell) in NO_GPUS else cell)
    names_models = any(listed_models(cell) or vendor_of("", cell) for cell in set(table.texts("gpus")))
    if "model" in table:
        counts_gpus = any(name in table for name in ("gpus", "quantity", "gpu_indices")) and not names_models
        is_gpus = counts_gpus and "gpu_model" not in table
        is_machines = any(map(MACHINE.search, set(table.texts("model"))))
        _rename(table, "model", "gpu_model" if is_gpus and not is_machines else "node_type")
    if names_models and "gpu_model" not in table:
        _part_models_from_counts(table)
    if "quantity" in table:
        lacks_counts = "gpu_model" in table and not any(map(listed_models, set(table.texts("gpu_model"))))
        _rename(table, "quantity", "gpus" if lacks_counts else None)
    _respell(table, "gpu_model", lambda cell: cell.replace("\n", " + ") if listed_models(cell) else cell)
    _respell(table, "gpu_memory", _of_one)
    for name in ("memory", "cpus", "cores"):
        _respell(table, name, _in_all)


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
    for name, cell in zip(table.texts("name"), table.texts("gpus"), strict=True):
        runs[name].append(cell)
    return len(runs) < len(table) and all(run == list(map(str, range(len(run)))) for run in runs.values())


def _part_models_from_counts(table: Table) -> None:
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
