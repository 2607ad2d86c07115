"""Spreadsheets of nodes."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from hardware.errors import quoted
from hardware.importers.description import (
    MAX_CPUS,
    MAX_GPU_MEMORY_GIB,
    MAX_GPUS,
    MAX_MEMORY_GIB,
    GpuDescription,
    NodeDescription,
    architecture,
    boards,
    clean,
    known,
)
from hardware.importers.documents import load_json
from hardware.importers.gpu_lists import listed_models
from hardware.importers.table_columns import clarify
from hardware.importers.table_rows import expanded, has_a_row_per_gpu, joined
from hardware.phrases import Phrase, sentences
from hardware.tables import GIB, Column, Table
from hardware.tables.numbers import Ambiguous, at_most, is_missing, parse_number
from hardware.tables.table import NO, YES
from hardware.taints import Taint, parse_label

T = TypeVar("T")

SOURCE = "table"
EACH_GPU = "|"  # between one value per GPU, where a node's GPUs differ
CORES = {"milli": 0.001, "m": 0.001} | dict.fromkeys(("cores", "core", "threads", "vcpus", "核", "个"), 1)
CARDS = dict.fromkeys(("gpus", "gpu", "cards", "x", "张", "卡", "块", "个"), 1)
MAX_BOARD_GIB = 300  # more than this is likelier a node's total


def _column(aliases: str = "", **options: Any) -> Column:
    return Column(*aliases.split(), **options)


COLUMNS = {
    "name": _column(
        "node_name hostname node host server server_name machine machine_name device_name sn "
        "节点名称 节点名 节点 主机名 主机名称 主机 服务器名称 服务器名 机器名 机器名称 设备名称 服务器 名称",
        required=True,
    ),
    "gpus": _column(
        "gpu_count num_gpus gpu_num number_of_gpus no_of_gpus n_gpus gpus_per_node gpu_qty gpu_quantity "
        "gpu_number gpu_capacity gpu_capacity_num of_gpus total_gpus gpu_cards gpu cards accelerators "
        "GPU数量 GPU数 GPU卡数 显卡数量 显卡数 卡数 GPU配置 显卡配置 显卡",
        units=CARDS,
    ),
    "gpu_model": _column(
        "gpu_type gpu_name gpu_product accelerator_type accelerator GPU型号 显卡型号 GPU类型 gpu 显卡"
    ),
    "model": _column("型号"),
    "quantity": _column("qty count 数量"),
    "gpu_vendor": _column("gpu_manufacturer gpu_brand GPU厂商"),
    "gpu_memory": _column(
        "gpu_mem gpu_ram vram vram_per_gpu memory_per_gpu 显存 GPU显存 单卡显存", units=GIB
    ),
    "gpu_indices": _column("gpu_index GPU序号"),
    "gpu_uuids": _column("gpu_uuid"),
    "cpus": _column(
        "cpu_threads threads vcpus vcpu CPU线程数 线程数 cpu_count num_cpus number_of_cpus cpu_num "
        "CPU数量 CPU数 cpu",
        units=CORES,
    ),
    "cores": _column("cpu_cores total_cores CPU核数 CPU核心数 核数 核心数", units=CORES),
    "memory": _column(
        "ram mem system_memory total_memory memory_size ram_size 内存 内存容量 内存大小", units=GIB
    ),
    "unified_memory": _column(),
    "architecture": _column("arch 架构"),
    "processor": _column("cpu_model cpu_type cpu CPU型号 处理器"),
    "node_type": _column("type instance_type 节点类型 类型"),
    "address": _column("ip ip_address login_address IP地址 地址"),
    "rack": _column("机柜 机架"),
    "labels": _column("标签"),
    "taints": _column("污点"),
    "reservable": _column("bookable 可预约"),
    "device_type": _column(),
    "profiles": _column("supported_device_profiles"),
    "owning_project": _column(),
    "authorized_projects": _column("authorised_projects"),
    "pool": _column("资源池"),
    "site": _column("数据中心"),
    "source": _column(),
    "source_id": _column(),
    "source_version": _column(),
    "details": _column(),
}
LABELS = {  # of the columns that an admin may map a header to
    "name": Phrase("Node name"),
    "gpus": Phrase("Number of GPUs"),
    "gpu_model": Phrase("GPU model"),
    "gpu_memory": Phrase("Memory of each GPU"),
    "gpu_vendor": Phrase("GPU vendor"),
    "gpu_indices": Phrase("GPU index"),
    "gpu_uuids": "GPU UUID",
    "cpus": Phrase("CPU threads"),
    "memory": Phrase("Memory"),
    "processor": Phrase("Processor"),
    "architecture": Phrase("Architecture"),
    "node_type": Phrase("Node type"),
    "address": Phrase("Login address"),
    "rack": Phrase("Rack"),
    "labels": Phrase("Labels"),
    "taints": Phrase("Taints"),
    "reservable": Phrase("Reservable"),
    "pool": Phrase("Pool"),
    "site": Phrase("Site"),
}
# The other columns give a node's identity, GPU count and access, so a bad value there is an error.
OPTIONAL = frozenset(
    {"gpu_vendor", "gpu_memory", "cpus", "cores", "memory", "unified_memory", "architecture", "processor"}
    | {"node_type", "address", "rack", "labels", "source_id", "source_version", "details"}
)
LIKELIER_MIB = {"memory": 8192, "gpu_memory": MAX_GPU_MEMORY_GIB}  # from here up, if no unit is named
PLAIN_TEXTS = ("pool", "site", "source_id", "source_version", "node_type", "address")
DEVICE_TEXTS = ("device_type", "owning_project")


def describe(table: Table) -> list[NodeDescription]:
    table.optional = OPTIONAL
    clarify(table)
    return table.read(_nodes)


def _nodes(table: Table) -> list[NodeDescription]:
    _ask_for_units(table)
    gpus = _gpus(table)
    columns: dict[str, list[Any]] = {
        **{name: _texts(table, name) for name in (*PLAIN_TEXTS, *DEVICE_TEXTS)},
        "name": table.values("name", clean, required=True),
        "source": [source or SOURCE for source in _texts(table, "source")],
        "row": table.rows,
        "gpus": gpus,
        "notes": list(map(_doubts, gpus)),
        "cpus": _threads(table),
        "memory_gib": table.numbers("memory", least=0, most=MAX_MEMORY_GIB),
        "unified_memory": [bool(flag) for flag in table.flags("unified_memory")],
        "architecture": [architecture(text) for text in _texts(table, "architecture")],
        "reservable": _reservable(table),
        "lists_gpus": _lists_gpus(table),
        "labels": [each if each is None else dict(each) for each in _lists(table, "labels", parse_label)],
        "taints": _lists(table, "taints", Taint.parse),
        "profiles": [each or () for each in _lists(table, "profiles", clean)],
        "authorized_projects": _lists(table, "authorized_projects", clean),
        "details": _details(table),
    }
    rows = table.each_row(
        lambda _, values: NodeDescription(file=table.file, **dict(zip(columns, values, strict=True))),
        zip(*columns.values(), strict=True),
    )
    return joined(expanded(rows, table), table)


def _ask_for_units(table: Table) -> None:
    def check(cell: str, least: int) -> None:
        if re.fullmatch(r"[0-9]{4,20}(\.0+)?", cell) and float(cell) >= least:
            raise Ambiguous(
                Phrase(
                    "{value} is too large for GiB. Name its unit in the header, as in (MiB).",
                    value=quoted(cell),
                )
            )

    for name, least in LIKELIER_MIB.items():
        if not table.units.get(name):
            table.values(name, partial(check, least=least))


def _lists_gpus(table: Table) -> list[bool]:
    """Empty cells do not say that a node has no GPUs, so a node that has some keeps them."""
    rows = zip(table.texts("gpus"), table.texts("gpu_model"), strict=True)
    return [not (is_missing(count) and is_missing(model)) for count, model in rows]


def _reservable(table: Table) -> list[bool | None]:
    cells = table.texts("reservable")
    for index, cell in enumerate(cells):
        if cell and cell.lower() not in YES | NO:
            problem = Phrase(
                "{value} is neither yes nor no, so the node is not reservable.", value=quoted(cell)
            )
            table.notes.append(str(table.error(index, "reservable", problem)))
    return [cell.lower() in YES if cell else None for cell in cells]


def _threads(table: Table) -> list[float | None]:
    """Beside a column of cores, "CPUs" means sockets or threads, so take the larger of the two."""
    columns = (table.numbers(name, least=0, most=MAX_CPUS) for name in ("cpus", "cores"))
    return [
        max((each for each in row if each is not None), default=None) for row in zip(*columns, strict=True)
    ]


def _doubts(gpus: tuple[GpuDescription, ...]) -> tuple[str, ...]:
    if len(gpus) > 1 and (gib := gpus[0].memory_gib or 0) > MAX_BOARD_GIB:
        return (
            Phrase(
                "Each GPU was read as having {gib:g} GiB. If that is their total, give one GPU's memory.",
                gib=gib,
            ),
        )
    return ()


def _texts(table: Table, name: str) -> list[str]:
    return [text or "" for text in table.values(name, clean)]


def _lists(table: Table, name: str, parse: Callable[[str], T]) -> list[tuple[T, ...] | None]:
    """An empty cell is an empty list; an absent column or a bad cell leaves things as they are."""
    lists = table.values(name, lambda cell: tuple(map(parse, _items(cell))))
    is_empty = [name in table and is_missing(cell) for cell in table.texts(name)]
    return [() if empty else each for each, empty in zip(lists, is_empty, strict=True)]


def _items(cell: str) -> list[str]:
    """Separated by commas, semicolons or lines. An item that holds one of them is in quotation marks."""
    items = re.findall(r' ?"((?:[^"]|"")*+)"(?=[,;\n]|$)|([^,;\n]+)', cell)
    return [item for inner, bare in items if (item := inner.replace('""', '"') or bare.strip())]


def _details(table: Table) -> list[dict[str, Any]]:
    def parse(cell: str) -> dict[str, Any]:
        details, *others = load_json(cell, "")
        if others or not isinstance(details, dict) or re.search(r"\\u(0000|d[89a-f])|NaN|Infinity", cell):
            raise ValueError(Phrase("It must be one JSON object of plain values, as an export writes it."))
        return details

    rows = zip(table.values("details", parse), _texts(table, "processor"), _texts(table, "rack"), strict=True)
    return [
        known({"processor": known({"model": processor}), "placement": known({"rack": rack})})
        | (details or {})
        for details, processor, rack in rows
    ]


def _gpus(table: Table) -> list[tuple[GpuDescription, ...]]:
    rows = zip(
        table.integers("gpus", least=0, most=MAX_GPUS),
        table.values("gpu_model", _each_gpu(clean)),
        table.values("gpu_vendor", _each_gpu(clean)),
        _gpu_memory(table),
        table.values("gpu_indices", _each_gpu(lambda text: int(parse_number(text, {}, whole=True)))),
        table.values("gpu_uuids", _each_gpu(clean)),
        strict=True,
    )
    usual = 1 if has_a_row_per_gpu(table) else None
    return table.each_row(lambda index, row: _row_gpus(table, index, usual, *row), rows)


def _each_gpu(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    return lambda cell: [parse(part.strip()) for part in cell.split(EACH_GPU, MAX_GPUS)]


def _gpu_memory(table: Table) -> list[list[float | None]]:
    def parse(text: str) -> float | None:
        if is_missing(text):
            return None
        return at_most(
            MAX_GPU_MEMORY_GIB, parse_number(text, GIB, table.units["gpu_memory"], decimal="."), text
        )

    cells = table.texts("gpu_memory")
    lists = table.values("gpu_memory", lambda cell: _each_gpu(parse)(cell) if EACH_GPU in cell else None)
    singles = replace(table, cells=table.cells | {"gpu_memory": ["" if EACH_GPU in c else c for c in cells]})
    numbers = singles.numbers("gpu_memory", least=0, most=MAX_GPU_MEMORY_GIB)
    return [each or [number] for each, number in zip(lists, numbers, strict=True)]


def _row_gpus(
    table: Table,
    row: int,
    usual_count: int | None,
    count: int | None,
    models: list[str] | None,
    vendors: list[str] | None,
    memories: list[float | None],
    indices: list[int] | None,
    uuids: list[str] | None,
) -> tuple[GpuDescription, ...]:
    if count == 0 or (count is None and models in (None, ["0"])):
        return ()
    if models and (counted := listed_models(models[0]) if len(models) == 1 else models) is not None:
        if count is not None and count != len(counted):
            raise table.error(
                row,
                "gpus",
                Phrase(
                    "It says {count} GPUs, but the model's cell has {listed}.",
                    count=count,
                    listed=len(counted),
                ),
            )
        count, models = len(counted), counted
    count = count or usual_count
    if count is None:
        unread = "" if "gpus" in table else ", ".join(map(quoted, table.unknown[:20]))
        advice = (
            Phrase(
                "Add the number, or map one of the columns that were not read to gpus: {unread}.",
                unread=unread,
            )
            if unread
            else Phrase("Add the number.")
        )
        raise table.error(
            row, "gpus", sentences(Phrase("The row names a GPU model but not how many."), advice)
        )

    if models and len(set(models)) == 1 and (named := boards(1, models[0])[0].memory_gib):
        memories = [named] if memories == [named * count] else memories  # the column holds their total

    def spread(name: str, values: list[T], shared: bool = True) -> list[T]:
        if len(values) != count and not (shared and len(values) == 1):
            raise table.error(
                row,
                name,
                Phrase("It lists {listed} values for {count} GPUs.", listed=len(values), count=count),
            )
        return values * count if len(values) == 1 else values

    kinds = list(
        zip(
            spread("gpu_model", models or [""]),
            spread("gpu_vendor", vendors or [""]),
            spread("gpu_memory", memories),
            strict=True,
        )
    )
    like = {kind: boards(1, *kind)[0] for kind in set(kinds)}
    return tuple(
        GpuDescription(index, like[kind].model, like[kind].vendor, like[kind].memory_gib or None, uuid=uuid)
        for kind, index, uuid in zip(
            kinds,
            spread("gpu_indices", indices or list(range(count)), shared=False),
            spread("gpu_uuids", uuids or [""] * count, shared=False),
            strict=True,
        )
    )
