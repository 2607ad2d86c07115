"""Following a node's GPUs and MIG slices from one inventory to the next. Allocations go by index."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from hardware import mig
from hardware.importers.description import MAX_GPUS, UNKNOWN_MODEL
from scheduling.services.nodes.changes import GpuSpec, boards_of

# The words that a short name for a model leaves out.
OPTIONAL_WORD = re.compile(r"nvidia|tesla|geforce|amd|instinct|pcie|sxm\d?|hbm\w*|\d+gb?")


def updated(before: Sequence[GpuSpec], listed: list[GpuSpec]) -> list[GpuSpec]:
    """The listed GPUs. Those that were there before keep their indices, and the details that were known."""
    numbered = _with_slices_in_place(listed, before) if boards_of(before) else _unshifted(listed, before)
    old = {gpu["index"]: gpu for gpu in before}
    return [_with_known_details(gpu, old.get(gpu["index"])) for gpu in numbered]


def repartitioned(recorded: Sequence[GpuSpec], seen: Sequence[GpuSpec]) -> list[GpuSpec]:
    """What is on record, except that each board which is now divided otherwise is as it was seen."""
    was, now = _by_board(recorded), _by_board(seen)
    changed = [
        board
        for board in was
        if board and board in now and set(map(_identity, was[board])) != set(map(_identity, now[board]))
    ]
    kept = [gpu for gpu in recorded if mig.board_uuid(gpu["uuid"]) not in changed]
    return _with_slices_in_place([*kept, *chain.from_iterable(now[board] for board in changed)], recorded)


def _unshifted(listed: list[GpuSpec], before: Sequence[GpuSpec]) -> list[GpuSpec]:
    """A driver renumbers the other GPUs after losing one. Their UUIDs give back the old numbers."""
    known = {gpu["uuid"]: gpu["index"] for gpu in before if gpu["uuid"]}
    indices = [known.get(gpu["uuid"], -1) for gpu in listed]
    is_gapless = [gpu["index"] for gpu in listed] == list(range(len(listed)))
    if len(known) < len(before) or -1 in indices or indices != sorted(set(indices)) or not is_gapless:
        return listed
    return [{**gpu, "index": index} for gpu, index in zip(listed, indices, strict=True)]


def _with_slices_in_place(listed: Sequence[GpuSpec], before: Sequence[GpuSpec]) -> list[GpuSpec]:
    """What is still there keeps its index, so that dividing one board again disturbs no work on another."""
    left, by_index, new = list(before), {}, []
    for gpu in listed:
        if same := next((old for old in left if _is_same(gpu, old)), None):
            left.remove(same)
            by_index[same["index"]] = gpu
        else:
            new.append(gpu)
    for gpu in new:
        choices = chain([gpu["index"]], range(MAX_GPUS))
        if (index := next((each for each in choices if each not in by_index), None)) is not None:
            by_index[index] = gpu
    return [{**gpu, "index": index} for index, gpu in sorted(by_index.items())]


def _with_known_details(new: GpuSpec, old: GpuSpec | None) -> GpuSpec:
    if old is None or not _agrees_with(new, old):
        return new
    return GpuSpec(
        index=new["index"],
        model=old["model"] if new["model"].startswith(UNKNOWN_MODEL) else new["model"],
        vendor=new["vendor"] or old["vendor"],
        memory_gib=old["memory_gib"] if new["memory_gib"] is None else new["memory_gib"],
        uuid=new["uuid"] or old["uuid"],
    )


def _agrees_with(new: GpuSpec, old: GpuSpec) -> bool:
    """Whether `new` describes a GPU like `old`, though perhaps in fewer words."""
    if new["model"] == old["model"]:
        return True
    if any(new[name] and old[name] and new[name] != old[name] for name in ("vendor", "uuid")):
        return False
    words, old_words = (set(re.findall(r"[^\W_]+", each["model"].lower())) for each in (new, old))
    is_shorter = bool(words) and words <= old_words and all(map(OPTIONAL_WORD.fullmatch, old_words - words))
    return is_shorter or _may_be(new["model"], old["model"])


def _is_same(new: GpuSpec, old: GpuSpec) -> bool:
    if new["uuid"] and old["uuid"]:
        return _identity(new) == _identity(old)
    return _may_be(new["model"], old["model"])


def _may_be(model: str, known: str) -> bool:
    """Whether they are one model, though a source may have lost the board's name."""
    return model in (known, UNKNOWN_MODEL, mig.named(UNKNOWN_MODEL, mig.profile_of(known)))


def _identity(gpu: GpuSpec) -> str:
    return mig.key(gpu["uuid"], gpu["model"])


def _by_board(gpus: Iterable[GpuSpec]) -> dict[str, list[GpuSpec]]:
    found = defaultdict(list)
    for gpu in gpus:
        found[mig.board_uuid(gpu["uuid"])].append(gpu)
    return found
