"""A scenario folder: sites.csv, nodes.csv, and tasks.csv, requests.csv or both. See docs/simulate.md."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

from hardware.errors import BadFile, quoted
from hardware.grid.series import Readings
from hardware.tables import GIB, SECONDS, Column, Table, read_file, read_table
from scheduling.engine.fleet import Gpu, Node
from scheduling.engine.parts import exact, from_parts
from scheduling.engine.queue import DEFAULT_POLICY, Group, Priority, QueuePolicy, Requirements, Role
from scheduling.engine.queue.borrowing import check_terms

MAX_GPUS_PER_NODE = 1024
MAX_REPLICAS = 100_000
MAX_AMOUNT = 10**6  # of CPUs, or GiB of memory
MAX_S = 10 * 366 * 86400

NEEDED = Column(required=True)
SITES = {"name": NEEDED, "pue": Column(), "carbon_file": Column()}
NODES = {
    **dict.fromkeys(("name", "site", "gpus"), NEEDED),
    **dict.fromkeys(("pool", "gpu_model", "gpu_watts", "cpus"), Column()),
    "memory": Column(units=GIB),
}
TASKS = {
    **dict.fromkeys(("name", "group", "submit", "gpus_each"), NEEDED),
    **dict.fromkeys(("duration", "limit"), Column(required=True, units=SECONDS)),
    **dict.fromkeys(("priority", "replicas", "sites", "deadline"), Column()),
    **dict.fromkeys(("resume_cost", "wait"), Column(units=SECONDS)),
    **dict.fromkeys(("gpu_share", "cpus_each", "owner", "preemptible"), Column()),
    "memory_gb_each": Column("memory_gib_each", "memory_each", units=GIB),
}
GROUPS = {
    "name": Column("group", required=True),
    "weight": Column(),
    "quota": Column("gpu_quota"),
    "guarantee": Column("guaranteed_gpus"),
    "ceiling": Column("gpu_ceiling"),
}
REQUESTS = dict.fromkeys(("name", "group", "submit", "start", "end", "pool", "nodes", "gpus_each"), NEEDED)


@dataclass(frozen=True, slots=True)
class Site:
    name: str
    pue: float = 1
    carbon_file: Path | None = None
    readings: Readings | None = None  # in place of a file

    @property
    def has_grid(self) -> bool:
        return bool(self.carbon_file or self.readings)


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    group: str
    submit: float
    duration_s: float  # known to the replay alone: the engine is told only the limit
    limit_s: float
    replicas: int
    gpus_each: float  # with its share applied
    sites: tuple[str, ...]  # the first is home
    priority: Priority = Priority.NORMAL
    resume_cost_s: float | None = None  # set if it is resumable
    deadline: float | None = None
    cpus_each: int = 0
    memory_gib_each: int = 0
    wait_s: float | None = None  # it gives up unless it starts within this time
    owner: str = ""  # whose past runs predict it; without one, its group's
    preemptible: bool = False
    deferrable: bool = True  # where there are carbon intensities
    roles: tuple[Role, ...] = ()  # if its replicas differ; `gpus_each` is then their mean
    requirements: Requirements | None = None  # if not every node of its sites will do

    @property
    def gpus(self) -> float:
        return self.replicas * self.gpus_each


@dataclass(frozen=True, slots=True)
class Request:
    name: str
    group: str
    submit: float
    start: float
    end: float
    pool: str
    nodes: int
    gpus_each: int


@dataclass(frozen=True)
class Scenario:
    sites: Mapping[str, Site]
    nodes: list[Node]  # a node's id is its position
    tasks: list[Task] = field(default_factory=list)  # in order of submission, as are requests
    requests: list[Request] = field(default_factory=list)
    gpu_watts: Mapping[int, float] = field(default_factory=dict)  # by node, where the file gives it
    notes: list[str] = field(default_factory=list)  # what was assumed while reading
    groups: Mapping[str, Group] = field(default_factory=dict)  # the terms of those that have any
    policy: QueuePolicy = DEFAULT_POLICY

    @property
    def gpus(self) -> int:
        return sum(len(node.gpus) for node in self.nodes)


def read_scenario(folder: Path) -> Scenario:
    """Raises BadFile, naming the file, row and field."""
    if not folder.is_dir():
        raise BadFile("It is not a folder. A scenario is a folder of CSV files.", str(folder))
    has_tasks, has_requests = (folder / "tasks.csv").exists(), (folder / "requests.csv").exists()
    if not has_tasks and not has_requests:
        raise BadFile("A scenario needs either tasks.csv or requests.csv, or both.", str(folder))
    notes: list[str] = []

    def table(name: str, columns: Mapping[str, Column]) -> Table:
        found = read_table(read_file(folder / name), name, columns)
        notes.extend(found.notes)
        notes.extend(f"The column {quoted(title)} of {name} was not used." for title in found.unknown)
        return found

    sites = _sites(table("sites.csv", SITES), folder)
    nodes, gpu_watts = _nodes(table("nodes.csv", NODES), sites)
    tasks = _tasks(table("tasks.csv", TASKS), sites) if has_tasks else []
    pools = {node.pool for node in nodes}
    requests = _requests(table("requests.csv", REQUESTS), pools, tasks) if has_requests else []
    groups = _groups(table("groups.csv", GROUPS)) if (folder / "groups.csv").exists() else {}
    return Scenario(sites, nodes, tasks, requests, gpu_watts, notes, groups)


def _groups(table: Table) -> dict[str, Group]:
    marks = (table.integers(name, least=0, most=MAX_AMOUNT) for name in ("quota", "guarantee", "ceiling"))
    rows = _rows(_names(table), table.numbers("weight", least=0.001, most=MAX_AMOUNT), *marks)
    groups = {}
    for index, (name, weight, quota, guarantee, ceiling) in enumerate(rows):
        groups[name] = Group(
            weight or 1, quota_gpus=quota, guaranteed_gpus=guarantee or 0, ceiling_gpus=ceiling
        )
        if fault := check_terms(groups[name]):
            raise table.error(index, *fault)
    return groups


def _sites(table: Table, folder: Path) -> dict[str, Site]:
    rows = _rows(_names(table), table.numbers("pue", least=1, most=10), table.texts("carbon_file"))
    return {name: Site(name, pue or 1, folder / file if file else None) for name, pue, file in rows}


def _nodes(table: Table, sites: Collection[str]) -> tuple[list[Node], dict[int, float]]:
    rows = _rows(
        _names(table),
        table.values("site", lambda cell: _one_of(cell, sites, "sites.csv"), required=True),
        table.texts("pool"),
        table.texts("gpu_model"),
        table.integers("gpus", least=0, most=MAX_GPUS_PER_NODE, required=True),
        table.integers("cpus", least=0),
        table.numbers("memory", least=0),
    )
    like_gpus = cache(lambda model, count: tuple(Gpu(index, model) for index in range(count)))
    nodes = []
    homes: dict[str, str] = {}
    for index, (name, site, pool, model, count, cpus, memory) in enumerate(rows):
        if homes.setdefault(pool or site, site) != site:
            problem = f"{quoted(pool)} is also at {quoted(homes[pool or site])}, and a pool has one site."
            raise table.error(index, "pool", problem)
        gpus = like_gpus(model, count)
        nodes.append(Node(index, name, pool or site, site, gpus, cpus, memory and int(memory)))
    watts = table.numbers("gpu_watts", least=0, most=100_000)
    return nodes, {index: each for index, each in enumerate(watts) if each is not None}


def _tasks(table: Table, sites: Collection[str]) -> list[Task]:
    def site_list(cell: str) -> tuple[str, ...]:
        names = [cell] if cell in sites else re.findall(r"[^\s,;]+", cell)
        return tuple(_one_of(name, sites, "sites.csv") for name in names)

    def priority(cell: str) -> Priority:
        return Priority(_one_of(cell.lower(), list(Priority), "the priorities"))

    rows = _rows(
        _names(table),
        table.texts("group", required=True),
        _seconds(table, "submit"),
        table.numbers("duration", least=0, most=MAX_S, required=True),
        table.numbers("limit", least=1, most=MAX_S, required=True),
        [count or 1 for count in table.integers("replicas", least=1, most=MAX_REPLICAS)],
        _gpus_each(table),
        [allowed or tuple(sites) for allowed in table.values("sites", site_list)],
        [each or Priority.NORMAL for each in table.values("priority", priority)],
        table.numbers("resume_cost", least=0, most=MAX_S),
        [time and time.timestamp() for time in table.times("deadline")],
        [ceil(each or 0) for each in table.numbers("cpus_each", least=0, most=MAX_AMOUNT)],
        [ceil(each or 0) for each in table.numbers("memory_gb_each", least=0, most=MAX_AMOUNT)],
        table.numbers("wait", least=0, most=MAX_S),
        table.texts("owner"),
        map(bool, table.flags("preemptible")),
    )
    return sorted((Task(*row) for row in rows), key=lambda task: task.submit)


def _gpus_each(table: Table) -> list[float]:
    whole = table.integers("gpus_each", least=0, most=MAX_GPUS_PER_NODE, required=True)
    rows = list(_rows(whole, table.numbers("gpu_share", least=from_parts(1), most=1)))
    for index, (gpus, share) in enumerate(rows):
        if share not in (None, 1) and gpus != 1:
            raise table.error(index, "gpu_share", "A share is part of one GPU, so gpus_each must be 1.")
    return [exact(gpus * (share or 1)) for gpus, share in rows]


def _requests(table: Table, pools: Collection[str], tasks: Iterable[Task]) -> list[Request]:
    rows = _rows(
        _names(table),
        table.texts("group", required=True),
        *(_seconds(table, column) for column in ("submit", "start", "end")),
        table.values("pool", lambda cell: _one_of(cell, pools, "the pools of nodes.csv"), required=True),
        table.integers("nodes", least=1, most=MAX_REPLICAS, required=True),
        table.integers("gpus_each", least=0, most=MAX_GPUS_PER_NODE, required=True),
    )
    requests = [Request(*row) for row in rows]
    taken = {task.name for task in tasks}
    for index, request in enumerate(requests):
        if request.name in taken:
            raise table.error(index, "name", f"{quoted(request.name)} is also the name of a task.")
        if request.end <= request.start:
            raise table.error(index, "end", "It must be after the start.")
    return sorted(requests, key=lambda request: request.submit)


def _rows(*columns: Iterable[Any]) -> Iterable[tuple[Any, ...]]:
    return zip(*columns, strict=True)


def _names(table: Table) -> list[str]:
    first_rows: dict[str, int] = {}
    for index, name in enumerate(table.texts("name", required=True)):
        if name in first_rows:
            raise table.error(index, "name", f"{quoted(name)} is also the name in row {first_rows[name]}.")
        first_rows[name] = table.rows[index]
    return list(first_rows)


def _seconds(table: Table, column: str) -> list[float]:
    return [time.timestamp() for time in table.times(column, required=True) if time]


def _one_of(name: str, known: Collection[str], source: str) -> str:
    if name not in known:
        raise ValueError(f"{quoted(name)} is not in {source}: {', '.join(sorted(known)[:10])}.")
    return name
