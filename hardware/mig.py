"""MIG slices. Each stands in a node's list of GPUs in place of its board, as in "NVIDIA A100 (MIG 1g.10gb)".

The profile is part of the model's name, so it survives an export, an edit and a reservation's record.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from hardware.phrases import Phrase

# Compute units, perhaps fewer of them for one of several compute instances, memory, and attributes.
PROFILE = re.compile(r"(?:([1-7])c\.)?([1-7])g\.\d{1,3}gb(?:[+.-][a-z.,]{1,12})?")
SUFFIX = re.compile(rf" \(MIG ({PROFILE.pattern})\)$")
UUID = re.compile(r"MIG-(GPU-[A-Za-z0-9-]+)/\d+/\d+")
LISTED_UUIDS = "mig_uuids"  # in a node's specification: what `nvidia-smi -L` calls each slice, by `key`
UNITS = {r"\bA30\b|RTX PRO 6000": 4, r"RTX PRO (5000|4500)": 2}  # of the boards that do not have seven


def named(board_model: str, profile: str) -> str:
    return f"{board_model} (MIG {profile})"


@lru_cache(maxsize=1024)
def profile_of(model: str) -> str:
    """Empty for a whole board."""
    return found[1] if (found := SUFFIX.search(model)) else ""


def profile_in(words: str) -> str:
    """The profile that some words for a model mention, if any."""
    return found[0] if (found := PROFILE.search(words.lower())) else ""


def board_model(model: str) -> str:
    return SUFFIX.sub("", model)


def units_of(model: str) -> int:
    return next((units for name, units in UNITS.items() if re.search(name, model, re.IGNORECASE)), 7)


@lru_cache(maxsize=1024)
def part_of(model: str) -> Fraction:
    """Of its board's compute units. Parts of the memory would not add up: seven slices leave an eighth."""
    if not (found := PROFILE.fullmatch(profile_of(model))):
        return Fraction(1)
    return min(Fraction(int(found[1] or found[2]), units_of(model)), Fraction(1))


def uuid(board_uuid: str, gpu_instance: int, compute_instance: int) -> str:
    """A slice's id, made from what `nvidia-smi -q -x` gives. It is the form of drivers before R470."""
    return f"MIG-{board_uuid}/{gpu_instance}/{compute_instance}" if board_uuid else ""


def key(device_uuid: str, model: str) -> str:
    """The driver reuses a slice's ids for one of another profile."""
    return f"{device_uuid} {profile_of(model)}"


def board_uuid(device_uuid: str) -> str:
    return found[1] if (found := UUID.fullmatch(device_uuid)) else device_uuid


def excess(gpus: Sequence[tuple[str, str]]) -> str:
    """The problem, if these GPUs add up to more than their board. Each is a model and a UUID."""
    divided = {board_uuid(name) for _, name in gpus if UUID.fullmatch(name)}
    parts = defaultdict[str, Fraction](Fraction)
    for model, name in gpus:
        parts[board_uuid(name)] += part_of(model)
    if board := min((each for each in divided if parts[each] > 1), default=""):
        return Phrase(
            "What is listed for {board} adds up to more than one GPU. List only its present MIG slices.",
            board=board,
        )
    return ""


def boards(slices: Sequence[tuple[int, str, str]]) -> dict[int, int]:
    """By the index of each slice, the lowest index on its board. Each is an index, a model and a UUID.

    A cluster does not say which slices share a board, so those without UUIDs are packed, largest first.
    """
    members: dict[object, list[int]] = {}
    left: dict[tuple[str, int], Fraction] = {}
    for index, model, name in sorted(slices, key=lambda gpu: (-part_of(gpu[1]), gpu[0])):
        if UUID.fullmatch(name):
            members.setdefault(board_uuid(name), []).append(index)
            continue
        kind, part = board_model(model), part_of(model)
        board = next((key for key in left if key[0] == kind and left[key] >= part), (kind, index))
        left[board] = left.get(board, Fraction(1)) - part
        members.setdefault(board, []).append(index)
    return {index: min(indices) for indices in members.values() for index in indices}
