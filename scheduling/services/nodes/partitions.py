"""Following a node's MIG slices from one inventory to the next. Allocations go by index."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from hardware import mig
from hardware.importers.description import MAX_GPUS, UNKNOWN_MODEL
from scheduling.services.nodes.changes import GpuSpec


def may_be(model: str, known: str) -> bool:
    """Whether they are one model, though a source may have lost the board's name."""
    return model in (known, UNKNOWN_MODEL, mig.named(UNKNOWN_MODEL, mig.profile_of(known)))


def as_numbered_before(listed: Sequence[GpuSpec], before: Sequence[GpuSpec]) -> list[GpuSpec]:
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


def _is_same(new: GpuSpec, old: GpuSpec) -> bool:
    if new["uuid"] and old["uuid"]:
        return _identity(new) == _identity(old)
    return may_be(new["model"], old["model"])


def _identity(gpu: GpuSpec) -> str:
    return mig.key(gpu["uuid"], gpu["model"])


def repartitioned(recorded: Sequence[GpuSpec], seen: Sequence[GpuSpec]) -> list[GpuSpec]:
    """What is on record, except that each board which is now divided otherwise is as it was seen."""
    was, now = _by_board(recorded), _by_board(seen)
    changed = [
        board
        for board in was
        if board and board in now and set(map(_identity, was[board])) != set(map(_identity, now[board]))
    ]
    kept = [gpu for gpu in recorded if mig.board_uuid(gpu["uuid"]) not in changed]
    return as_numbered_before([*kept, *chain.from_iterable(now[board] for board in changed)], recorded)


def _by_board(gpus: Iterable[GpuSpec]) -> dict[str, list[GpuSpec]]:
    found = defaultdict(list)
    for gpu in gpus:
        found[mig.board_uuid(gpu["uuid"])].append(gpu)
    return found
