"""`nvidia-smi -q -x` and `nvidia-smi --query-gpu=... --format=csv`."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from hardware import mig
from hardware.errors import BadFile
from hardware.importers import nvidia_mig
from hardware.importers.description import (
    MAX_GPU_MEMORY_GIB,
    MAX_GPUS,
    UNKNOWN_MODEL,
    GpuDescription,
    NodeDescription,
    clean,
    known,
)
from hardware.importers.documents import MAX_DEPTH, TOO_DEEP
from hardware.phrases import Phrase
from hardware.tables import Column, Spelling, read_table
from hardware.tables.numbers import MIB, at_most, is_missing, parse_number

SOURCE = "nvidia-smi"
MAX_ELEMENTS = 200_000

# For each field: its CSV header, and its paths in the XML of newer and older drivers.
FIELDS = {
    "model": ("name", "product_name"),
    "index": ("index",),
    "uuid": ("uuid", "uuid"),
    "bus_id": ("pci.bus_id", "pci/pci_bus_id"),
    "driver": ("driver_version",),
    "mig": ("mig.mode.current", "mig_mode/current_mig"),
    "total": ("memory.total", "fb_memory_usage/total"),
    "used": ("memory.used", "fb_memory_usage/used"),
    "busy": ("utilization.gpu", "utilization/gpu_util"),
    "celsius": ("temperature.gpu", "temperature/gpu_temp"),
}
POWER_PATHS = (
    "gpu_power_readings/average_power_draw",
    "gpu_power_readings/power_draw",
    "gpu_power_readings/instant_power_draw",
    "power_readings/power_draw",
)
WATTS = re.compile(r"([0-9]{1,4}(?:\.[0-9]+)?) W")
WHOLE = re.compile(r"[0-9]{1,10}")
UNAVAILABLE = re.compile(r"\[.*\]|not supported|unknown error|insufficient permissions", re.IGNORECASE)
FAULT = re.compile(r"\[?(gpu requires reset|gpu is lost|unknown error|err!)\]?", re.IGNORECASE)
RECOVERY = {
    "gpu_reset_status/reset_required": {"Yes"},
    "gpu_recovery_action": {"Reset", "Reboot", "GPU Reset", "Node Reboot", "Drain and Reset"},
}
START, END = "<nvidia_smi_log", "</nvidia_smi_log>"


@dataclass(frozen=True, slots=True)
class Process:
    pid: int  # 0 if it is hidden
    type: str  # C for compute, G for graphics, or C+G
    name: str
    memory_mib: int
    instances: tuple[int | None, ...] = ()  # under MIG: the ids of its GPU instance and compute instance


@dataclass(frozen=True, slots=True)
class Reading:
    """One board or slice at one moment. What the driver does not report, such as use under MIG, is None."""

    index: int
    model: str
    uuid: str
    bus_id: str
    driver: str
    mig: bool | None
    memory_total_mib: float | None
    memory_used_mib: float | None
    utilisation_percent: float | None
    temperature_celsius: float | None
    fault: str = ""  # in the driver's words
    unread: tuple[str, ...] = ()  # what was wrong with the figures that were left out
    watts: float | None = None  # this and the rest come only from the XML
    processes: tuple[Process, ...] = ()
    slices: tuple["Reading", ...] = ()
    listed_uuid: str = ""  # a slice's own, from `nvidia-smi -L`


def read_xml(text: str, file: str) -> list[Reading]:
    """`nvidia-smi -L` may follow the document. The driver's warnings, and other text, are passed over."""
    document, end, rest = text.partition(END)
    if START in rest:
        raise BadFile(
            Phrase("It holds several outputs of nvidia-smi. Give each machine a file with one."), file
        )
    start = min((at for mark in ("<?xml", "<!DOCTYPE", START) if (at := document.find(mark)) >= 0), default=0)
    root = _parse(document[start:].lstrip() + end, file)
    if root.tag != "nvidia_smi_log":
        raise BadFile(Phrase("This XML is not the output of `nvidia-smi -q -x`."), file)
    readings, listed = [], nvidia_mig.listed(rest)
    # `attached_gpus` is ignored: it counts boards that `-i` left out of the listing.
    for number, gpu in enumerate(root.findall("gpu"), 1):
        values = {
            name: next(filter(None, (gpu.findtext(path) for path in paths)), "")
            for name, (_, *paths) in FIELDS.items()
        }
        values["bus_id"] = values["bus_id"] or gpu.get("id", "")
        values["driver"] = root.findtext("driver_version", "")
        reading = _reading(values, file, f"GPU {number}")
        fault = reading.fault or _recovery(gpu)
        reading = replace(reading, fault=fault, watts=_watts(gpu), processes=_processes(gpu))
        readings.append(replace(reading, slices=tuple(_slices(reading, gpu, listed))))
    return _one_per_board(readings, file)


def _slices(
    board: Reading, gpu: Element, listed: Mapping[tuple[str, int | None], nvidia_mig.Listed]
) -> Iterator[Reading]:
    """The driver measures only a board's power, so each slice is given its part of that."""
    devices = nvidia_mig.devices(gpu) if board.mig else []
    inferred = nvidia_mig.inferred_profiles(devices, board.model, board.memory_total_mib)
    for device, profile in zip(devices, inferred, strict=True):
        told = listed.get((board.uuid, device.number), nvidia_mig.Listed(profile))
        model = mig.named(board.model or UNKNOWN_MODEL, told.profile)
        ids = device.gpu_instance, device.compute_instance
        yield replace(
            board,
            model=model,
            uuid=mig.uuid(board.uuid, *ids),
            listed_uuid=told.uuid,
            memory_total_mib=device.total_mib,
            memory_used_mib=device.used_mib,
            watts=board.watts and board.watts * mig.part_of(model),
            processes=tuple(each for each in board.processes if each.instances == ids),
        )


def _watts(gpu: Element) -> float | None:
    figures = (WATTS.fullmatch(gpu.findtext(path, "").strip()) for path in POWER_PATHS)
    return next((float(figure[1]) for figure in figures if figure), None)


def _recovery(gpu: Element) -> str:
    is_due = any(gpu.findtext(path, "").strip() in values for path, values in RECOVERY.items())
    return "GPU requires reset" if is_due else ""


def _processes(gpu: Element) -> tuple[Process, ...]:
    def whole(text: str) -> int:
        return int(text) if WHOLE.fullmatch(text) else 0

    def process(info: Element) -> Process:
        fields = ("pid", "type", "process_name", "used_memory")
        pid, kind, name, mib = (info.findtext(field, "").strip() for field in fields)
        ids = tuple(nvidia_mig.figure(info, f"{level}_instance_id") for level in ("gpu", "compute"))
        return Process(whole(pid), kind, name, whole(mib.removesuffix(" MiB")), () if None in ids else ids)

    return tuple(map(process, gpu.iterfind("processes/process_info")))


def read_csv(data: bytes, file: str, spelling: Spelling | None = None) -> list[Reading]:
    columns = {
        name: Column(header, units=MIB if name in ("total", "used") else None)
        for name, (header, *_) in FIELDS.items()
    }
    table = read_table(data, file, columns | {"host": Column("hostname", "node", "server")}, spelling)
    if len(set(table.texts("host"))) > 1:
        problem = Phrase("It lists several machines. Give each a file, or head the GPUs' names gpu_model.")
        raise BadFile(problem, file, field=table.headers["host"])
    cells = {name: table.texts(name) for name in FIELDS}
    readings = [
        _reading({name: cells[name][index] for name in FIELDS}, file, row)
        for index, row in enumerate(table.rows)
    ]
    return _one_per_board(readings, file)


def describe(readings: list[Reading], name: str, file: str) -> NodeDescription:
    """A board's first slice takes its index, and the others follow the last board's, while there is room."""
    devices = [(board.index, (board.slices or [board])[0]) for board in readings]
    spare = range(max((board.index for board in readings), default=0) + 1, MAX_GPUS)
    others = [each for board in readings for each in board.slices[1:]]
    notes = [note for board in readings for note in _notes(board)]
    if (left_out := len(others) - len(spare)) > 0:
        notes.append(
            Phrase(
                "{count} MIG slices were left out: a node has at most {limit} GPUs and slices.",
                count=left_out,
                limit=MAX_GPUS,
            )
        )
    gpus = tuple(
        GpuDescription(
            index=index,
            model=each.model or UNKNOWN_MODEL,
            vendor="NVIDIA",
            memory_gib=each.memory_total_mib / 1024 if each.memory_total_mib else None,
            uuid=each.uuid,
        )
        for index, each in [*devices, *zip(spare, others, strict=False)]
    )
    driver = next((each.driver for each in readings), "")
    slices = (each for board in readings for each in board.slices if each.listed_uuid)
    uuids = {mig.key(each.uuid, each.model): each.listed_uuid for each in slices}
    return NodeDescription(
        name=name,
        source=SOURCE,
        file=file,
        source_version=driver,
        gpus=gpus,
        lists_slices=all(each.slices or each.mig is False for each in readings),
        details=known({"system": known({"driver": driver}), mig.LISTED_UUIDS: uuids}),
        notes=tuple(notes),
    )


def _notes(gpu: Reading) -> Iterator[str]:
    if gpu.mig and not gpu.slices:
        yield Phrase(
            "GPU {index} is in MIG mode, and no slices are listed, so it counts as one GPU.", index=gpu.index
        )
    if gpu.fault:
        yield Phrase(
            "GPU {index} is faulty: the driver says {fault}. Take it out of service, or mend it.",
            index=gpu.index,
            fault=repr(gpu.fault),
        )
    for problem in gpu.unread:
        yield Phrase("A figure of GPU {index} was left out. {problem}", index=gpu.index, problem=problem)


def _parse(text: str, file: str) -> Element:
    depth = 0
    try:
        for count, (event, element) in enumerate(iterparse(io.StringIO(text), ("start", "end"))):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise BadFile(TOO_DEEP, file)
            if count > 2 * MAX_ELEMENTS:
                raise BadFile(
                    Phrase("It has more than the limit of {limit:,} elements.", limit=MAX_ELEMENTS), file
                )
            root = element  # the last to end
    except DefusedXmlException:
        raise BadFile(Phrase("It declares XML entities, which are not read."), file) from None
    except ParseError as error:
        raise BadFile(Phrase("It is not valid XML: {error}.", error=error), file) from None
    return root


def _reading(values: dict[str, str], file: str, row: int | str) -> Reading:
    def text(name: str) -> str:
        try:
            value = clean(values[name])
        except ValueError as error:
            raise BadFile(str(error), file, row, FIELDS[name][0]) from None
        return "" if is_missing(value) or UNAVAILABLE.fullmatch(value) or FAULT.fullmatch(value) else value

    def number(name: str, units: dict[str, float], most: float) -> float | None:
        if not (cell := text(name)):
            return None
        try:
            # The driver writes whole numbers, so the mark in `15.360` or `15,360` came from a spreadsheet.
            return at_most(most, parse_number(cell, units, decimal="," if "." in cell else "."), cell)
        except ValueError as error:
            if name == "index":
                raise BadFile(str(error), file, row, FIELDS[name][0]) from None
            unread.append(Phrase("{place}: {problem}", place=FIELDS[name][0], problem=error))
            return None

    unread: list[str] = []
    faults = (FAULT.fullmatch(value.strip()) for value in values.values())
    index = number("index", {}, MAX_GPUS - 1)
    return Reading(
        index=-1 if index is None else int(index),
        model=text("model"),
        uuid=text("uuid"),
        bus_id=text("bus_id").upper(),
        driver=text("driver"),
        mig=text("mig").lower() == "enabled" if values["mig"].strip() else None,
        memory_total_mib=number("total", MIB, MAX_GPU_MEMORY_GIB * 1024),
        memory_used_mib=number("used", MIB, MAX_GPU_MEMORY_GIB * 1024),
        utilisation_percent=number("busy", {"%": 1}, 100),
        temperature_celsius=number("celsius", {"c": 1}, 500),
        fault=next((found[1] for found in faults if found), ""),
        unread=tuple(unread),
    )


def _one_per_board(readings: list[Reading], file: str) -> list[Reading]:
    """The last reading of each board, as `--loop` repeats them, numbered as CUDA does in PCI bus order."""
    latest: dict[object, Reading] = {}
    for position, each in enumerate(readings):
        is_identified = each.index >= 0 or each.bus_id or each.uuid
        latest[(each.index, each.bus_id, each.uuid) if is_identified else position] = each
    ordered = sorted(latest.values(), key=lambda each: (each.index, each.bus_id))
    if any(each.index < 0 for each in ordered):
        return [replace(each, index=index) for index, each in enumerate(ordered)]
    if len({each.index for each in ordered}) < len(ordered):
        raise BadFile(Phrase("Different GPUs share an index. Give each machine a file."), file, field="index")
    return ordered
