"""The Standard Workload Format of the Parallel Workloads Archive. A processor stands for a GPU."""

import math
import re
from collections import Counter

from hardware.errors import BadFile, quoted
from hardware.importers.description import MAX_GPUS
from hardware.tables import decode
from scheduling.engine.queue import Role
from scheduling.replay.scenario import MAX_S
from scheduling.replay.traces import Job, Trace, nodes_of

FIELDS = 18
HEADER = re.compile(r"^\s*;\s*(\w+):\s*(\d{1,10})\b", re.MULTILINE)
FIRST_JOB = re.compile(rb"^[ \t]*\d+([ \t]+-?[\d.]+){%d}" % (FIELDS // 2), re.MULTILINE)
PARTS_OF_A_JOB = (2, 3, 4)  # statuses; such a job has a line for the whole of it too
USUAL_NODE = 8
MAX_UNSCALED = 8192  # processors


def is_swf(data: bytes) -> bool:
    text = data[:100_000].replace(b"\0", b"").replace(b"\r", b"\n")
    return bool(FIRST_JOB.search(text)) and b"jobid" not in text[:2000].lower().partition(b";")[0]


def read_swf(data: bytes, file: str) -> Trace:
    """Raises BadFile."""
    text, notes = decode(data, file)
    header = {name.lower(): int(value) for name, value in HEADER.findall(text)}
    left_out, jobs, sizes = Counter[str](), [], []
    for number, line in enumerate(text.split("\n"), 1):
        if not (cells := line.partition(";")[0].split()):
            continue
        values = _numbers(cells, file, number)
        _, submit, _, run_s, given, _, _, asked, limit_s, _, status, user, group, *_ = values
        if status in PARTS_OF_A_JOB:
            left_out["parts of jobs"] += 1
        elif run_s < 0 or submit < 0 or max(given, asked) < 1 or (status == 5 and not run_s):
            left_out["that never ran"] += 1
        else:
            account, owner = f"group-{group:.0f}" * (group >= 0), f"user-{user:.0f}" * (user >= 0)
            when = submit + header.get("unixstarttime", 0)
            jobs.append(Job(cells[0], account, owner, when, None, run_s, max(limit_s, 0) or None, ()))
            sizes.append(int(given if given >= 1 else asked))
    stated = header.get("maxprocs") or header.get("maxnodes", 0)
    processors = max(stated, *sizes, 1)
    unit = math.gcd(processors, *sizes) if processors > MAX_UNSCALED else 1
    per_node = stated / (header.get("maxnodes") or stated or 1)
    size = int(per_node) if unit == 1 and per_node in range(2, MAX_GPUS + 2) else USUAL_NODE
    if unit > 1:
        notes.append(f"Every job has a multiple of {unit:,} processors, so that many stand for one GPU.")
    node_gpus = nodes_of(processors // unit, size)
    jobs = [job._replace(roles=_roles(each // unit, size)) for job, each in zip(jobs, sizes, strict=True)]
    about = f"The machine was taken to be {processors // unit:,} GPUs, in nodes of {size}."
    return Trace(jobs, node_gpus, about, left_out, notes)


def _numbers(cells: list[str], file: str, line: int) -> list[float]:
    if len(cells) != FIELDS:
        raise BadFile(f"It has {len(cells)} values, and a job has {FIELDS}.", file, line)
    for position, cell in enumerate(cells, 1):
        is_time = position in (4, 9)
        if not re.fullmatch(r"-?\d{1,12}(\.\d*)?", cell) or (is_time and float(cell) > MAX_S * 10):
            raise BadFile(f"Value {position}, {quoted(cell)}, is not a number that it could be.", file, line)
    return [float(cell) for cell in cells]


def _roles(gpus: int, size: int) -> tuple[Role, ...]:
    return tuple(
        role for role in (Role(gpus // size, size), Role(1, gpus % size)) if role.replicas * role.gpus
    )
