"""Other schedulers' logs of jobs, as scenarios. `sacct` and `swf` read the two formats."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import ceil
from typing import NamedTuple

from hardware.errors import BadFile
from hardware.importers.description import NodeDescription
from hardware.importers.formats import MAX_NODES
from scheduling.engine.fleet import Gpu, Node
from scheduling.engine.queue import Requirements, Role
from scheduling.replay.scenario import Scenario, Site, Task

SITE = "main"


class Job(NamedTuple):
    name: str
    account: str
    user: str
    submit: float
    start: float | None
    duration_s: float
    limit_s: float | None
    roles: tuple[Role, ...]
    partition: str = ""


class Trace(NamedTuple):
    jobs: list[Job]
    node_gpus: list[int]  # the size of each node, as far as the log shows
    about_nodes: str  # how those were arrived at
    left_out: Counter[str]  # by why
    notes: list[str]


def nodes_of(gpus: int, size: int) -> list[int]:
    """The sizes of the nodes that hold this many GPUs. The last may be smaller."""
    if ceil(gpus / size) > MAX_NODES:
        raise BadFile(f"That would be more than the limit of {MAX_NODES:,} nodes.")
    return [size] * (gpus // size) + [gpus % size] * bool(gpus % size)


def plain_nodes(sizes: Iterable[int]) -> list[Node]:
    return [
        Node(key, f"node-{key + 1}", SITE, SITE, tuple(Gpu(index, "") for index in range(size)))
        for key, size in enumerate(sizes)
    ]


def described_nodes(described: Iterable[NodeDescription]) -> list[Node]:
    with_gpus = [each for each in described if each.gpus]
    return [
        Node(key, each.name, each.pool or SITE, SITE, tuple(Gpu(g.index, g.model) for g in each.gpus))
        for key, each in enumerate(with_gpus)
    ]


def as_scenario(trace: Trace, file: str, nodes: Sequence[Node] = (), *, by_user: bool = False) -> Scenario:
    """Accounts are the groups, unless there is only one. A job keeps to its partition, if that is a pool."""
    left_out = "; ".join(f"{count:,} {why}" for why, count in trace.left_out.items())
    if not trace.jobs:
        raise BadFile(f"It has no job that ran on GPUs. Rows left out: {left_out or 'none'}.", file)
    notes = [*trace.notes, *([f"Rows left out: {left_out}."] if left_out else [])]
    if not nodes:
        nodes = plain_nodes(trace.node_gpus)
        notes.append(f"{trace.about_nodes} For other nodes, give --nodes.")
    longest_s = defaultdict[str, float](lambda: 1)
    for job in trace.jobs:
        longest_s[job.partition] = max(longest_s[job.partition], job.limit_s or 0, job.duration_s)
    if unlimited := sum(job.limit_s is None for job in trace.jobs):
        notes.append(f"Jobs with no time limit of their own got their partition's longest: {unlimited:,}.")
    by_user = by_user or len({job.account for job in trace.jobs}) == 1
    pools, seen, tasks = {node.pool for node in nodes}, Counter[str](), []
    for job in sorted(trace.jobs, key=lambda job: job.submit):
        seen[job.name] += 1
        replicas = sum(role.replicas for role in job.roles)
        task = Task(
            name=job.name if seen[job.name] == 1 else f"{job.name}#{seen[job.name]}",
            group=(job.user or job.account if by_user else job.account or job.user) or "everyone",
            submit=job.submit,
            duration_s=job.duration_s,
            limit_s=max(job.limit_s or longest_s[job.partition], job.duration_s),  # a job outlives its signal
            replicas=replicas,
            gpus_each=sum(role.replicas * role.gpus for role in job.roles) / replicas,
            sites=(SITE,),
            owner=job.user,
            deferrable=False,
            roles=job.roles,
            requirements=Requirements((job.partition,)) if job.partition in pools else None,
        )
        tasks.append(task)
    return Scenario({SITE: Site(SITE)}, list(nodes), tasks, notes=notes)
