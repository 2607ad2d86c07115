"""What the server answers, as frozen objects. Each keeps its whole JSON in `raw`."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from decimal import Decimal
from html import escape
from typing import Any, Optional, TypeVar, Union, get_args, get_origin

R = TypeVar("R", bound="Record")

NODE_HEADERS = ("Node", "Pool", "State", "GPUs", "Free", "CPUs", "Memory (GiB)")
DRAWN_NODES = 200


@dataclass(frozen=True)
class Record:
    if sys.version_info >= (3, 10):
        raw: dict[str, Any] = field(repr=False, compare=False, kw_only=True)
    else:
        raw: dict[str, Any] = field(repr=False, compare=False)

    @classmethod
    def read(cls: type[R], raw: dict[str, Any]) -> R:
        """Members that a later server adds are only in `raw`."""
        known = (each for each in fields(cls) if each.name in raw)
        return cls(**{each.name: _typed(each.type, raw[each.name]) for each in known}, raw=raw)


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))  # Python reads the Z only from 3.11


def _typed(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if get_origin(kind) is Union:
        return _typed(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [_typed(get_args(kind)[0], each) for each in value]
    if kind is datetime:
        return parse_time(value)
    if kind is Decimal:
        return Decimal(value)
    return kind.read(value) if Record in getattr(kind, "__mro__", ()) else value


@dataclass(frozen=True)
class User(Record):
    username: str
    is_admin: bool
    projects: list[str]
    approves: list[str]  # the ids of pools
    time_zone: str
    default_project: str = ""  # for work that names none


@dataclass(frozen=True)
class Login(Record):
    """A Unix account that is linked to a user."""

    name: str
    user: str
    node: Optional[str]  # where it was proved
    shared_in: Optional[str]  # the pool, if the link holds on all its nodes


@dataclass(frozen=True)
class Pool(Record):
    id: str
    name: str
    site: str
    status: str
    backend: str

    @property
    def gpus(self) -> int:
        return int(self.raw["now"]["gpus"]["total"])

    @property
    def free_gpus(self) -> int:
        return int(self.raw["now"]["gpus"]["free"])

    @property
    def free_gpus_exact(self) -> float:
        """With the parts that are left of shared GPUs."""
        return _exact(self.raw["now"]["gpus"], "free")

    @property
    def occupied_gpus(self) -> int:
        """In use without a booking, and so not among the free ones."""
        return int(self.raw["now"]["gpus"].get("occupied", 0))

    @property
    def gpu_models(self) -> list[str]:
        return list(self.raw["now"]["gpu_models"])

    @property
    def runs_tasks(self) -> bool:
        """An older server does not say, and runs tasks in every pool that is not manual."""
        return bool(self.raw.get("runs_tasks", self.backend != "manual"))

    @property
    def runs_as_user(self) -> bool:
        """Under your own Unix account, where a task can have your folder and environment."""
        return bool(self.raw.get("runs_as_user"))


@dataclass(frozen=True)
class Gpu(Record):
    index: int
    model: str
    vendor: str
    memory_gib: Optional[float]
    in_service: bool


@dataclass(frozen=True)
class Node(Record):
    """A machine or an edge device."""

    id: int
    name: str
    pool: str
    site: str
    state: str
    type: str
    is_device: bool
    address: str
    cpus: Optional[int]
    memory_gib: Optional[float]
    gpu_summary: str
    free_gpus: int
    is_free: bool
    gpus: list[Gpu] = field(repr=False)

    def as_row(self) -> tuple[object, ...]:
        """Under NODE_HEADERS."""
        free = round(_exact(self.raw, "free_gpus"), 3) if self.gpus else "yes" if self.is_free else "no"
        memory_gib = None if self.memory_gib is None else round(self.memory_gib)
        state = self.state.replace("_", " ")
        return self.name, self.pool, state, self.gpu_summary, free, self.cpus, memory_gib

    def _repr_html_(self) -> str:
        facts = [*zip(NODE_HEADERS, self.as_row()), ("Site", self.site)]
        facts += [("Type", self.type), ("Address", self.address)]
        rows = (f"<tr>{_cells('th', [name])}{_cells('td', [value])}</tr>" for name, value in facts)
        return f"<table>{''.join(rows)}</table>"


class NodeList(list[Node]):
    """A list that a notebook draws as a table."""

    def _repr_html_(self) -> str:
        rows = "".join(f"<tr>{_cells('td', node.as_row())}</tr>" for node in self[:DRAWN_NODES])
        rest = f"<p>The first {DRAWN_NODES} of {len(self):,} nodes.</p>" if len(self) > DRAWN_NODES else ""
        return (
            f"<table><thead><tr>{_cells('th', NODE_HEADERS)}</tr></thead><tbody>{rows}</tbody></table>{rest}"
        )


def _cells(tag: str, values: Iterable[object]) -> str:
    return "".join(f"<{tag}>{escape('' if value is None else str(value))}</{tag}>" for value in values)


@dataclass(frozen=True)
class Slot(Record):
    start: datetime
    end: Optional[datetime]  # None if nothing is booked after it


@dataclass(frozen=True)
class WithGpus(Record):
    """`gpus` is a whole number, in which part of a GPU counts as one."""

    @property
    def gpus_exact(self) -> float:
        return _exact(self.raw, "gpus")


def _exact(raw: dict[str, Any], name: str) -> float:
    gpus = float(raw.get(f"{name}_exact", raw[name]))
    return int(gpus) if gpus.is_integer() else gpus


@dataclass(frozen=True)
class Terms(WithGpus):
    """Amounts are totals, spread evenly over the nodes."""

    pool: str
    start: datetime
    end: datetime
    gpus: int
    node_count: int
    cpus: int
    memory_gib: int
    gpu_model: str
    gpu_memory_gib: int
    named_nodes: list[int]
    tolerations: list[str]


@dataclass(frozen=True)
class Offer(Record):
    """What would fit at the moment of asking."""

    terms: Terms
    automatic: bool  # it needs no approver
    change: Optional[str]  # for an alternative: later, fewer, shorter or elsewhere


@dataclass(frozen=True)
class Found(Record):
    offers: list[Offer]  # soonest first

    @property
    def left_out(self) -> dict[str, str]:
        """The other pools, and why."""
        return {each["pool"]: each["detail"] for each in self.raw["left_out"]}


@dataclass(frozen=True)
class Machine(Record):
    """A reservation's part of one node."""

    node: str
    address: str
    gpu_indices: list[int]
    environment: dict[str, str]


@dataclass(frozen=True)
class Amendment(WithGpus):
    """A change that awaits an approver."""

    id: int
    start: datetime
    end: datetime
    gpus: int


@dataclass(frozen=True)
class Reservation(Terms):
    id: int
    state: str
    owner: str
    project: str
    purpose: str
    remark: str
    given_model: str
    actions: list[str]
    amendment: Optional[Amendment]

    @property
    def held_gpus(self) -> int:
        """Fewer than `gpus`, once it has lost some."""
        return int(self.raw.get("held_gpus", self.gpus))

    @property
    def held_gpus_exact(self) -> float:
        return _exact(self.raw, "held_gpus") if "held_gpus" in self.raw else self.gpus

    @property
    def is_holding(self) -> bool:
        return self.state in ("approved", "running")

    @property
    def machines(self) -> Sequence[Machine]:
        """Empty in lists, to outsiders, and while it holds nothing."""
        return [Machine.read(each) for each in (self.raw.get("access") or {}).get("machines", ())]


@dataclass(frozen=True)
class Location(Record):
    """Where a task leaves its files."""

    machine: str
    folder: str
    copy: str  # a line of shell that fetches them, through your own ssh or kubectl
    note: str


@dataclass(frozen=True)
class LogMatch(Record):
    line: int  # from 1
    offset: int  # in bytes
    text: str


@dataclass(frozen=True)
class LogSearch(Record):
    matches: list[LogMatch]  # the first of them
    count: int  # of all the lines that match


@dataclass(frozen=True)
class Task(WithGpus):
    id: int
    name: str
    state: str
    reason: str
    owner: str
    project: str
    pool: str
    reservation: Optional[int]
    gpus: int
    submitted_at: datetime
    started_at: Optional[datetime]
    ended_at: Optional[datetime]
    exit_code: Optional[int] = None  # once it has ended, and not in lists
    kind: str = "batch"  # or shell, or notebook
    held_until: Optional[datetime] = None  # while it runs, and not in lists
    estimated_start: Optional[datetime] = None  # while it waits, if every task runs to its limit
    likely_start: Optional[datetime] = None  # and if they run for as long as is likely

    @property
    def results(self) -> list[Location]:
        """Empty in lists, to outsiders, and until it has been launched."""
        return [Location.read(each) for each in self.raw.get("results", ())]

    @property
    def attempts(self) -> int:
        """How many times it has been started. Lists do not say."""
        return len(self.raw.get("attempts", ()))


@dataclass(frozen=True)
class Accuracy(Record):
    """The fraction of recent waits that came within a factor of two of each estimate."""

    tasks: int
    likely: Optional[float]
    by_limits: Optional[float]


@dataclass(frozen=True)
class Sweep(Record):
    """Tasks that were submitted as one. Each is called a run."""

    id: int
    name: str
    state: str
    summary: str  # such as "50 runs: 48 finished, 2 failed."
    reason: str
    owner: str
    project: str
    pool: str
    runs: dict[str, int]  # the total, and how many are pending, running, finished, failed and stopped
    submitted_at: datetime
    likely_start: Optional[datetime]  # of its next run
    ended_at: Optional[datetime]


@dataclass(frozen=True)
class Retried(Record):
    count: int  # of its own tasks that wait again
    followers: list[str]  # the names of those that are back
    warnings: list[str]  # why others stay stopped


@dataclass(frozen=True)
class Access(Record):
    """How to reach a running task. Commands are lists of arguments, for `subprocess`."""

    shell: list[str]  # opens a prompt, through your own ssh or kubectl
    tunnel: list[str]  # if there is one, it must be running for `url` to work
    url: str = field(repr=False)  # of a notebook, with its token
    host: str  # empty for a pod
    account: str
    shell_on_host: list[str]  # for that account on that host
    url_on_host: str = field(repr=False)
    idle_warn_s: int
    idle_limit_s: int  # it ends itself when idle for this long; 0 if it does not
