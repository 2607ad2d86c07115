"""One of Slurm's node records as a description, and what its state means to us."""

import contextlib
import math
import re

from hardware.errors import BadFile
from hardware.importers.description import (
    MAX_CPUS,
    MAX_GPUS,
    MAX_MEMORY_GIB,
    GpuDescription,
    NodeDescription,
    architecture,
    boards,
    clean,
    numbered,
)
from hardware.importers.slurm import syntax
from hardware.importers.slurm.syntax import Fields
from hardware.phrases import Phrase
from hardware.taints import check_label

SOURCE = "slurm"
# Each in the spellings of scontrol, of sinfo and of `sinfo --long`. A star says that it does not respond.
DOWN = frozenset({"*", "DOWN", "ERROR", "FUTR", "FUTURE", "INVAL", "INVALID_REG", "NOT_RESPONDING"})
DRAINING = frozenset({"DRAIN", "DRAINED", "DRAINING", "DRNG", "FAIL", "FAILG", "FAILING"})
BUSY = frozenset({"ALLOCATED", "COMPLETING", "MIXED"})
GPU_FEATURE = re.compile(
    r"(?:.*[-_:])?((?:g?[ahb][12]00|[vp]100|a[134]0|a\d000|k80|t4|l4|l40s?|[rg]tx.*|mi\d+x?)(?:[-_]\d+gb?)?)",
    re.IGNORECASE,
)


def states(record: Fields) -> set[str]:
    return set(re.findall(r"[A-Z_]+|\*", record.get("state", "").upper()))


def is_usable(record: Fields) -> bool:
    """A draining node is, until its jobs have ended."""
    now = states(record)
    return not now & DOWN and (not now & DRAINING or bool(now & BUSY))


def home_partition(record: Fields, default: str) -> str:
    """A node is in one pool: that of the default partition if it is in it, and otherwise of its first."""
    its = syntax.items(record.get("partitions", ""))
    return default if default in its else next(iter(its), "")


def describe(record: Fields, default_partition: str = "", file: str = "") -> NodeDescription:
    """Without the field `gres` at all, the source says nothing of GPUs. Raises BadFile."""
    name = record.get("nodename", "")
    try:
        return _description(record, clean(name), default_partition, file)
    except BadFile:
        raise
    except ValueError as error:
        raise BadFile(str(error), file, Phrase("node {name}", name=name[:60])) from None


def _description(record: Fields, name: str, default_partition: str, file: str) -> NodeDescription:
    named = next((record[key] for key in ("availablefeatures", "features", "feature") if key in record), "")
    features, pool = syntax.items(named), home_partition(record, default_partition)
    cpus, memory_mib = _cpus(record), syntax.number(record, "realmemory") or 0
    if (cpus or 0) > MAX_CPUS or memory_mib > MAX_MEMORY_GIB * 1024:
        raise ValueError(Phrase("It has more CPUs or memory than any machine has."))
    notes = []
    if is_out := bool(states(record) & (DOWN | DRAINING)):
        notes.append(
            Phrase("Slurm has it as {state}, so it cannot be reserved.", state=clean(record["state"]))
        )
    return NodeDescription(
        name=name,
        source=SOURCE,
        file=file,
        row=Phrase("node {name}", name=name),
        source_id=name,
        pool=clean(pool),
        gpus=_gpus(record.get("gres", ""), features),
        lists_gpus="gres" in record,
        cpus=cpus,
        memory_gib=memory_mib / 1024 if memory_mib > 1 else None,  # 1 is what Slurm assumes unless told
        reserved_memory_gib=(syntax.number(record, "memspeclimit") or 0) / 1024,
        architecture=architecture(clean(record.get("arch", ""))),
        labels=_labels(features) if named or "gres" in record else None,
        reservable=not is_out,
        notes=tuple(notes),
    )


def _cpus(record: Fields) -> int | None:
    """What jobs can have: CPUEfctv leaves out the cores that are kept for the system."""
    for name in ("cpuefctv", "cputot", "cpus", "procs"):
        if name in record:
            return syntax.number(record, name)
    sockets = ("sockets",) if "sockets" in record else ("boards", "socketsperboard")
    given = [syntax.number(record, name) for name in (*sockets, "corespersocket", "threadspercore")]
    return math.prod(filter(None, given)) if any(given) else None


def _gpus(gres: str, features: list[str]) -> tuple[GpuDescription, ...]:
    """A GRES type is the model, spelt as `sbatch --gres` wants it. Without one, a feature may name it."""
    hints = [found[1] for each in features if (found := GPU_FEATURE.fullmatch(each))]
    kinds = syntax.gpus(gres)
    if (total := sum(count for _, count in kinds)) > MAX_GPUS:
        raise ValueError(
            Phrase("A node can have at most {limit} GPUs, not {count:,}.", limit=MAX_GPUS, count=total)
        )
    gpus = []
    for kind, count in kinds:
        model = clean(kind or max(hints, key=len, default=""))
        like = boards(1, re.sub(r"[_.]", " ", model))[0]  # its vendor and memory are found by whole words
        gpus += [GpuDescription(0, model or like.model, like.vendor, like.memory_gib)] * count
    return numbered(gpus)


def _labels(features: list[str]) -> dict[str, str]:
    labels = {}
    for feature in features:
        with contextlib.suppress(ValueError):
            check_label(feature, "")
            labels[feature] = "true"
    return labels
