"""What Slurm's `sacct` prints: with --parsable2, in fixed width, or saved from a spreadsheet."""

import re
from collections import Counter
from datetime import datetime
from math import ceil

from hardware.errors import BadFile, quoted
from hardware.importers.slurm import syntax
from hardware.tables import Column, Spelling, Table, decode, read_table
from scheduling.engine import timeline
from scheduling.engine.queue import Role
from scheduling.replay.scenario import MAX_GPUS_PER_NODE, MAX_REPLICAS, MAX_S
from scheduling.replay.traces import Job, Trace, nodes_of

COMMAND = "sacct -aXP -S DATE -o JobID,User,Account,Partition,Submit,Start,End,Timelimit,NNodes,AllocTRES"
TOTALS = ("AllocTRES", "ReqTRES", "AllocGRES")  # ReqGRES counts for each node, unless it says PER_JOB
COLUMNS = {
    "JobID": Column("JobIDRaw", required=True),
    "Submit": Column(required=True),
    "NNodes": Column("AllocNodes", "ReqNodes"),
    "User": Column("UID"),
    "Account": Column("Group"),
    **dict.fromkeys(("Eligible", "Start", "End", "Elapsed", "ElapsedRaw", "Partition"), Column()),
    **dict.fromkeys(("Timelimit", "TimelimitRaw", *TOTALS, "ReqGRES"), Column()),
}
NEEDS = {"GPUs": (*TOTALS, "ReqGRES"), "run times": ("Elapsed", "ElapsedRaw", "End")}
RULER = re.compile(r"^ *-{2,}( +-{2,})+ *$", re.MULTILINE)
GPU_BY_ID = re.compile(r"\b7696487(?=:)")  # what some versions print for "gpu"
NODE_COUNT = re.compile(r"\bnode=(\d{1,5})\b")


def read_sacct(data: bytes, file: str) -> Trace:
    """Raises BadFile."""
    table = _table(data, file)
    left_out = Counter({"with a | in a value": len(table.left_out)})
    jobs = [index for index, name in enumerate(table.texts("JobID")) if not _is_step(name)]
    left_out["job steps"] = len(table) - len(jobs)
    table.keep(jobs)
    starts, found = table.times("Start"), []
    rows = zip(
        *(table.texts(name, required=name == "JobID") for name in ("JobID", "Account", "User")),
        _submits(table),
        starts,
        _durations_s(table, starts),
        _limits_s(table),
        _roles(table),
        table.texts("Partition"),
        strict=True,
    )
    for name, account, user, submit, start, run_s, limit_s, roles, partition in rows:
        if not run_s:
            left_out["that never ran or had not ended"] += 1
        elif not roles:
            left_out["without GPUs"] += 1
        else:
            began = start.timestamp() if start else None
            found.append(Job(name, account, user, submit, began, run_s, limit_s, roles, partition))
    return Trace(found, *_busiest(found), +left_out, table.notes)


def _table(data: bytes, file: str) -> Table:
    notes: list[str] = []
    if b"--" in data.replace(b"\0", b"") and not data.startswith(b"PK\x03\x04"):
        text, notes = decode(data, file)
        data = _with_bars(text, file).encode()
    try:
        table = read_table(data, file, COLUMNS, Spelling(skip_bad_rows=True))
    except BadFile as error:
        advice = f" Save the output of {COMMAND}" * error.problem.startswith("No column")
        raise BadFile(error.problem + advice, file, error.row, error.field) from None
    for what, names in NEEDS.items():
        if not any(name in table for name in names) or (names[-1] == "End" and _has_only_end(table)):
            raise BadFile(f"It has no column of {what}. Save the output of {COMMAND}", file)
    table.notes += notes
    return table


def _has_only_end(table: Table) -> bool:
    return not any(name in table for name in ("Start", "Elapsed", "ElapsedRaw"))


def _with_bars(text: str, file: str) -> str:
    """Fixed width as --parsable2 would have it. sacct pads by bytes, and rules the columns with dashes."""
    if not (ruler := RULER.search(text)):
        return text
    spans, lines = [each.span() for each in re.finditer("-+", ruler[0])], []
    header_at = text.count("\n", 0, ruler.start())
    for number, line in enumerate(text.split("\n"), 1):
        raw = b"" if number < header_at or line == ruler[0] else line.replace("|", "/").encode()
        if any(raw[end : end + 1].strip() for _, end in spans[:-1]):
            raise BadFile(f"Its columns are out of line. Save the output of {COMMAND}", file, number)
        cells = (raw[start:end].decode(errors="ignore").strip().replace('"', "'") for start, end in spans)
        lines.append("|".join(cells))
    return "\n".join(lines)


def _is_step(name: str) -> bool:
    return "." in name and not re.fullmatch(r"\d+\.0{2,}", name)  # that is a spreadsheet's number


def _submits(table: Table) -> list[float]:
    """A job that was held, or followed another, joins the queue when it becomes eligible."""
    pairs = zip(table.times("Submit", required=True), table.times("Eligible"), strict=True)
    return [max(time.timestamp() for time in pair if time) for pair in pairs]


def _durations_s(table: Table, starts: list[datetime | None]) -> list[float | None]:
    if "ElapsedRaw" in table:
        return table.numbers("ElapsedRaw", least=0, most=MAX_S)
    if "Elapsed" in table:
        return list(table.values("Elapsed", _seconds))
    ends = zip(starts, table.times("End"), strict=True)
    return [max(0, (end - start).total_seconds()) if start and end else None for start, end in ends]


def _limits_s(table: Table) -> list[int | None]:
    def minutes(cell: str) -> int | None:
        return _seconds(f"{cell}:00" if cell.isdecimal() else cell)

    return (
        table.values("Timelimit", _seconds) if "Timelimit" in table else table.values("TimelimitRaw", minutes)
    )


def _seconds(cell: str) -> int | None:
    """A value that is too wide for its column ends in +. A length then loses only its seconds."""
    if cell.lower().startswith(("partition", "invalid")):
        return None
    length_s = syntax.length_s(re.sub(r"(?<=-\d\d:\d\d):?\d?\+$", ":00", cell))
    return min(length_s, MAX_S) if length_s else None


def _roles(table: Table) -> list[tuple[Role, ...]]:
    def nodes(cell: str) -> int:
        if not (found := re.fullmatch(r"(\d{1,6})(?:\.0+)?(K?)(?:-\d+)?", cell)):
            raise ValueError(f"{quoted(cell)} is not a number of nodes.")
        return int(found[1]) * (1024 if found[2] else 1)

    counts = table.values("NNodes", nodes)
    texts = {name: table.texts(name) for name in (*TOTALS, "ReqGRES")}

    def spread(index: int, count: int | None) -> tuple[Role, ...]:
        cells = {name: column[index] for name, column in texts.items()}
        listed = NODE_COUNT.search(",".join(cells.values()))
        count = count or (int(listed[1]) if listed else 0) or 1
        for name, cell in cells.items():
            if gpus := _gpus(cell.rpartition(",")[0] if cell.endswith("+") else cell):
                gpus *= count if name == "ReqGRES" and "PER_JOB" not in cell else 1
                if gpus > count * MAX_GPUS_PER_NODE or count > MAX_REPLICAS:
                    raise table.error(index, name, f"{gpus:,} GPUs on {count:,} nodes are too many.")
                each, more = divmod(gpus, count)
                return tuple(
                    r for r in (Role(more, each + 1), Role(count - more, each)) if r.replicas * r.gpus
                )
        if cut := next((name for name, cell in cells.items() if cell.endswith("+")), None):
            raise table.error(index, cut, f"It is cut short. Give sacct --parsable2, or {cut}%120.")
        return ()

    return table.each_row(spread, counts)


def _gpus(cell: str) -> int:
    return syntax.gpu_count(GPU_BY_ID.sub("gpu", re.sub(r"\bPER_[A-Z]+:|\s", "", cell)))


def _busiest(jobs: list[Job]) -> tuple[list[int], str]:
    size = max((int(job.roles[0].gpus) for job in jobs), default=1)
    sizes = [(job, sum(role.replicas * role.gpus for role in job.roles)) for job in jobs]
    peak = timeline.peak((job.start, job.start + job.duration_s, gpus) for job, gpus in sizes if job.start)
    count = max([ceil(peak / size), *(sum(role.replicas for role in job.roles) for job in jobs)])
    about = f"The nodes were taken to be {count:,}x{size}, which is what the jobs held at their busiest."
    return nodes_of(count * size, size), about
