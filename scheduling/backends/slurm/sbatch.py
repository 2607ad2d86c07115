"""The options with which a task is submitted."""

import math
import shlex
from collections.abc import Mapping

from hardware.importers.slurm import syntax
from hardware.phrases import Phrase
from scheduling.backends.delegation import Submission
from scheduling.backends.slurm import names
from scheduling.backends.slurm.look import Look
from scheduling.engine.fleet import Kind

# What a task may add. Any other would change what we record of it: its GPUs, nodes, time or identity.
ALLOWED = frozenset(
    """account acctg-freq batch bb begin constraint container contiguous core-spec cores-per-socket cpu-freq
    cpus-per-gpu cpus-per-task distribution error exclude exclusive extra-node-info gpu-bind gpu-freq gres
    gres-flags hint input job-name licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu
    mincpus network nice nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node
    ntasks-per-socket open-mode output overcommit oversubscribe partition prefer profile propagate qos signal
    sockets-per-node spread-job switches thread-spec threads-per-core tmp wait-all-nodes wckey
    """.split()  # noqa: SIM905
)
# Given no value, any other would take the next option, which is one of ours, as its value.
FLAGS = {"contiguous", "exclusive", "nice", "overcommit", "oversubscribe", "propagate", "spread-job"}
OF_STEPS = {"nodes", "ntasks", "ntasks-per-node", "ntasks-per-gpu"}
OF_CPUS = {"cpus-per-task", "cpus-per-gpu", "mincpus"}
OF_MEMORY = {"mem", "mem-per-cpu", "mem-per-gpu"}
# The job's script sets these for each replica.
OF_ONE_REPLICA = ("TIDE_NODE", "TIDE_RANK", "TIDE_ROLE_RANK", "RANK", "PET_NODE_RANK")


def parse(text: str) -> dict[str, str | None]:
    """A task's own options, by name. Raises ValueError."""
    found: dict[str, str | None] = {}
    for word in shlex.split(text):
        name, equals, value = word.partition("=")
        if not name.startswith("--"):
            raise ValueError(
                Phrase("Write {word!r} as a long option, such as --account=NAME.", word=word[:40])
            )
        if name[2:] not in ALLOWED or (name == "--gres" and syntax.gpus(value)):
            raise ValueError(
                Phrase(
                    "{word} cannot be passed on to sbatch. Use the task's own options for that.",
                    word=word[:40],
                )
            )
        if not equals and name[2:] not in FLAGS:
            raise ValueError(Phrase("{name} needs a value, as in {name}=VALUE.", name=name))
        found[name[2:]] = value if equals else None
    return found


def uses_srun(replicas: int, own_options: str) -> bool:
    """A command that names its nodes or tasks is a batch script: it runs once, and starts its own steps."""
    return replicas > 1 and not OF_STEPS & parse(own_options).keys()


def options(
    look: Look, job: Submission, own_options: str, partition: str, ids: Mapping[str, int]
) -> list[str]:
    """Each replica has a node of its own."""
    own, launch = parse(own_options), job.launch
    chosen: dict[str, object] = {"partition": partition, "job-name": job.name}
    for name in own.keys() & {"output", "error"} if "TIDE_INDEX" in launch.environment else ():
        own[name] = (own[name] or "").replace("%a", launch.environment["TIDE_INDEX"])
    if not OF_STEPS & own.keys():
        chosen["ntasks-per-node"] = 1
    if launch.cpus:
        chosen["mincpus" if (OF_STEPS | OF_CPUS) & own.keys() else "cpus-per-task"] = launch.cpus
    if launch.memory_gib:
        own = {name: value for name, value in own.items() if name not in OF_MEMORY}
        chosen["mem"] = f"{launch.memory_gib}G"
    chosen |= own | {"nodes": launch.replicas, "time": math.ceil(job.limit_s / 60)}
    partitions = set(syntax.items(str(chosen["partition"])))
    offered = {
        name: each
        for name, each in look.nodes.items()
        if partitions & set(syntax.items(each.get("partitions", "")))
    }
    unsuited = [name for name in offered if ids.get(name) not in job.nodes]
    types = {kind for each in offered.values() for kind, _ in syntax.gpus(each["gres"]) if kind}
    kind = next((f"{each}:" for each in types if each.casefold() == job.gpu_model.casefold()), "")
    for name, ours in (("gres", [f"gpu:{kind}{job.gpus}"] if job.gpus else []), ("exclude", unsuited)):
        if ours:
            chosen[name] = ",".join(filter(None, [own.get(name), *ours]))
    if job.reservation:
        chosen["reservation"] = names.of(look.cluster, Kind.RESERVATION, job.reservation)
    return [f"--{name}" if value is None else f"--{name}={value}" for name, value in chosen.items()]
