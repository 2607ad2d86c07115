"""The MIG devices of one board in `nvidia-smi -q -x`, which gives neither their profiles nor their UUIDs."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from hardware import mig

LISTED = re.compile(
    rf"\(UUID: (?P<board>GPU-[\w-]+)\)|MIG +(?P<profile>{mig.PROFILE.pattern}) +Device +(?P<index>\d{{1,2}}):"
    r"(?: *\(UUID: (?P<uuid>MIG-[A-Za-z0-9/-]{1,90})\))?"
)
NUMBER = re.compile(r"\s*([0-9]{1,7})(?: MiB)?\s*")
MAX_DEVICES = 16  # of one board. None has more than seven
EIGHTHS = 8  # in which a board's memory is divided


class Device(NamedTuple):
    number: int | None  # on its board
    gpu_instance: int
    compute_instance: int
    total_mib: int
    used_mib: int | None
    multiprocessors: int
    copy_engines: int


class Listed(NamedTuple):
    profile: str
    uuid: str = ""


def figure(element: Element, path: str) -> int | None:
    return int(found[1]) if (found := NUMBER.fullmatch(element.findtext(path, ""))) else None


def devices(gpu: Element) -> list[Device]:
    """Those whose ids and memory the driver gives."""
    found = {}
    for each in gpu.findall("mig_devices/mig_device")[:MAX_DEVICES]:
        outer, inner = figure(each, "gpu_instance_id"), figure(each, "compute_instance_id")
        if outer is not None and inner is not None and (total_mib := figure(each, "fb_memory_usage/total")):
            found[outer, inner] = Device(
                figure(each, "index"),
                outer,
                inner,
                total_mib,
                figure(each, "fb_memory_usage/used"),
                figure(each, "device_attributes/shared/multiprocessor_count") or 1,
                figure(each, "device_attributes/shared/copy_engine_count") or 1,
            )
    return list(found.values())


def listed(text: str) -> dict[tuple[str, int | None], Listed]:
    """From `nvidia-smi -L`, by the board's UUID and the device's number."""
    board, slices = "", dict[tuple[str, int | None], Listed]()
    for found in LISTED.finditer(text):
        board = found["board"] or board
        if found["profile"]:
            slices[board, int(found["index"])] = Listed(found["profile"], found["uuid"] or "")
    return slices


def inferred_profiles(found: Sequence[Device], model: str, board_mib: float | None) -> list[str]:
    """As the driver names them: by compute units, and by eighths of the board's memory in whole gigabytes."""
    board_mib = board_mib or sum({each.gpu_instance: each.total_mib for each in found}.values())
    multiprocessors = Counter[int]()
    for each in found:
        multiprocessors[each.gpu_instance] += each.multiprocessors
    profiles, all_units = [], {}
    for each in found:
        eighths = min(math.ceil(EIGHTHS * each.total_mib / board_mib), EIGHTHS)
        units = _units(eighths, each.copy_engines, mig.units_of(model))
        all_units[each.gpu_instance] = units
        own = max(units * each.multiprocessors // multiprocessors[each.gpu_instance], 1)
        gigabytes = int(eighths * math.ceil(board_mib / 1024) / EIGHTHS + 0.5)
        profiles.append(f"{f'{own}c.' if own < units else ''}{units}g.{gigabytes}gb")
    if sum(all_units.values()) > mig.units_of(model) and any(each.copy_engines > 1 for each in found):
        # Some boards have two copy engines for each unit.
        halved = [each._replace(copy_engines=max(each.copy_engines // 2, 1)) for each in found]
        return inferred_profiles(halved, model, board_mib)
    return profiles


def _units(eighths: int, copy_engines: int, of_board: int) -> int:
    """Of seven units, some profiles have one fewer than their eighths. Each unit has a copy engine."""
    if EIGHTHS % of_board == 0:
        return max(eighths * of_board // EIGHTHS, 1)
    return min(max(copy_engines, eighths - 1, 1), eighths, of_board)
