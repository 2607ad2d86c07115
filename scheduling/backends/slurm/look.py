"""One look at a cluster, read from what its agent passed on. Times are Unix seconds on its clock."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from hardware.importers.slurm import listings, syntax
from hardware.importers.slurm.syntax import Fields
from scheduling.models import SlurmCluster

YEAR_S = 365 * 86400  # Slurm itself plans as though UNLIMITED were this long
LATEST = 2**36
ENDED = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"}
    | {"REVOKED", "TIMEOUT"}
)
WAITING = frozenset({"PENDING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"})

hosts = lru_cache(maxsize=4096)(syntax.hosts)
gpu_count = lru_cache(maxsize=4096)(syntax.gpu_count)


def seconds(text: str) -> int | None:
    """None for N/A, NONE, Unknown or UNLIMITED."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 12 and int(text) < LATEST else None


class Job(NamedTuple):
    """A row of squeue's, with the columns that the agent asks for."""

    id: str
    user: str
    state: str
    start_time: str  # expected, while it waits
    end_time: str  # by its time limit, while it runs
    node_list: str
    tasks: str
    reservation: str
    tres_alloc: str
    tres_per_node: str
    tres_per_job: str
    tres_per_task: str
    exit_code: str
    reason: str
    key: str  # empty unless it is ours

    @property
    def nodes(self) -> list[str]:
        return [] if self.state in WAITING else hosts(self.node_list)

    @property
    def period(self) -> tuple[int, int]:
        start = seconds(self.start_time) or 0
        return start, max(seconds(self.end_time) or start + YEAR_S, start)

    @property
    def gpus(self) -> int:
        """On all its nodes. Only a cluster that accounts for GPUs lists them among what it allocated."""
        return (
            gpu_count(self.tres_alloc)
            or gpu_count(self.tres_per_job)
            or gpu_count(self.tres_per_node) * len(self.nodes)
            or gpu_count(self.tres_per_task) * (seconds(self.tasks) or 1)
        )


class SlurmReservation(NamedTuple):
    name: str
    start: int
    end: int
    nodes: frozenset[str]
    users: frozenset[str]
    flags: frozenset[str]


class Look:
    """Raises ValueError if any of the output cannot be read, since then none of it can be trusted."""

    def __init__(self, cluster: SlurmCluster, said: Mapping[str, Any]) -> None:
        self.cluster, self.now = cluster, int(said["at"])
        self.nodes = {
            each["nodename"]: each for each in listings.node_records(said["nodes"]) if "nodename" in each
        }
        if not self.nodes:
            raise ValueError("scontrol lists no node.")
        partitions = [
            each for each in syntax.records(said["partitions"], "PartitionName") if "partitionname" in each
        ]
        self.partitions = {each["partitionname"]: _limit_s(each) for each in partitions}  # their time limits
        defaults = (each["partitionname"] for each in partitions if each.get("default") == "YES")
        self.default_partition = next(defaults, "")
        reservations = map(_reservation, syntax.records(said["reservations"], "ReservationName"))
        self.reservations = {each.name: each for each in reservations}
        self.jobs = [_job(line) for line in said["jobs"].split("\n") if line]
        self.notes: Mapping[str, Mapping[str, Any]] = said["ours"]  # the agent's, on our jobs, by key
        self.refusals: Mapping[str, str] = said["refusals"]  # by the id of the change
        self.unknown_accounts: Sequence[str] = said["unknown_accounts"]

    @cached_property
    def others_reservations(self) -> list[SlurmReservation]:
        ours = self.cluster.prefix
        return [each for each in self.reservations.values() if not each.name.startswith(ours)]


def _job(line: str) -> Job:
    cells = line.split("\t")
    if len(cells) != len(Job._fields):
        raise ValueError("A row of squeue's has other columns than those that were asked for.")
    job = Job(*cells)
    if not (job.id.isascii() and job.id.isdigit() and len(job.id) < 20):
        raise ValueError("A row of squeue's does not begin with a job's id.")
    hosts(job.node_list)
    return job


def _reservation(record: Fields) -> SlurmReservation:
    if (start := seconds(record.get("starttime", ""))) is None:
        raise ValueError("scontrol gives a reservation no start in seconds.")
    end = seconds(record.get("endtime", "")) or start + YEAR_S
    users, flags = (frozenset(syntax.items(record.get(name, ""))) for name in ("users", "flags"))
    nodes = frozenset(hosts(record.get("nodes", "")))
    return SlurmReservation(record.get("reservationname", ""), start, end, nodes, users, flags)


def _limit_s(partition: Fields) -> int | None:
    length_s = syntax.length_s(partition.get("maxtime", "UNLIMITED"))
    return length_s and min(length_s, 2**31 - 1)
