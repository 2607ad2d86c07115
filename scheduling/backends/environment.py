"""What a replica is told about itself, on every backend."""

import re
from collections.abc import Iterable, Mapping, Sequence

from hardware.models import Gpu
from scheduling.engine.parts import WHOLE
from scheduling.models import Allocation, Replica, Role

DEVICE_ORDER = "PCI_BUS_ID"  # the order that nvidia-smi shows; CUDA's own puts the fastest first
MASTER_PORTS = range(20_000, 30_000)  # below those that Linux hands out by itself
DONE_CODE = 90  # the exit code by which a resumable task says that it has finished, even after SIGTERM
CUDA_UUID = re.compile(r"(GPU|MIG)-[A-Za-z0-9/-]+")
CONTEXT_GIB = 1  # kept back from a framework's pool, since CUDA's own memory counts against a share too
TORCH_OPTIONS, TORCH_FRACTION = "PYTORCH_ALLOC_CONF", "per_process_memory_fraction"
TORCH_OPTION = re.compile(r"(?:\[[^][]*\]|[^,])+")  # a value may be a list in brackets
OLDER_TORCH_OPTIONS = "PYTORCH_CUDA_ALLOC_CONF"  # if it is set, PyTorch reads only this
JAX_FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"
JAX_FRACTIONS = {JAX_FRACTION, "XLA_CLIENT_MEM_FRACTION"}  # its older name and its newer


def device_uuids(gpus: Iterable[Gpu], indices: Sequence[int]) -> list[str]:
    """The UUIDs at these indices, where `gpus` are all of one node's. Empty unless CUDA can use every one."""
    by_index = {gpu.index: gpu.cuda_uuid for gpu in gpus if gpu.vendor.upper() in ("", "NVIDIA")}
    on_node, uuids = list(by_index.values()), [by_index.get(index, "") for index in indices]
    return uuids if all(CUDA_UUID.fullmatch(uuid) and on_node.count(uuid) == 1 for uuid in uuids) else []


def device_names(gpus: Iterable[Gpu], indices: Sequence[int]) -> list[str]:
    """By UUID where possible: the driver renumbers the rest when a GPU falls off the bus."""
    return device_uuids(gpus, indices) or [str(index) for index in indices]


def visible_devices(names: Sequence[str]) -> dict[str, str]:
    """An empty list hides every GPU."""
    return {"CUDA_DEVICE_ORDER": DEVICE_ORDER, "CUDA_VISIBLE_DEVICES": ",".join(names)}


def _first_gpu(held: Allocation) -> Gpu:
    """A blank GPU if the node no longer has it."""
    return next((gpu for gpu in held.node.gpus.all() if gpu.index in held.gpu_indices), Gpu())


def shared_memory_gib(held: Allocation) -> float | None:
    """The GPU memory that goes with part of a GPU. None for whole GPUs, and for one of unknown size."""
    if held.share == WHOLE or not (gpu := _first_gpu(held)).memory_gib:
        return None
    return gpu.memory_gib * held.share / (gpu.parts or WHOLE)


def share_variables(held: Allocation) -> dict[str, str]:
    """Empty for whole GPUs."""
    if held.share == WHOLE:
        return {}
    profile = _first_gpu(held).mig_profile
    variables = {"TIDE_MIG_PROFILE": profile} if profile else {"TIDE_GPU_SHARE": f"{held.share / WHOLE:.6g}"}
    if memory_gib := shared_memory_gib(held):
        variables["TIDE_GPU_MEMORY_MIB"] = str(int(memory_gib * 1024))
    return variables


def framework_variables(held: Allocation) -> dict[str, str]:
    """What keeps the common frameworks from taking a shared GPU's memory. A MIG slice needs none.

    PyTorch's cap goes under the variable's newer name. Releases that do not know the option would refuse
    to start on it in PYTORCH_CUDA_ALLOC_CONF, but do not give the newer name to their CUDA allocator.
    """
    if held.share == WHOLE or _first_gpu(held).mig_profile:
        return {}
    share_gib = shared_memory_gib(held)
    usable = max(1 - CONTEXT_GIB / share_gib, 0.5) if share_gib else 0.9
    fraction = usable * held.share / WHOLE
    return {
        TORCH_OPTIONS: f"{TORCH_FRACTION}:{fraction:.4f}",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        JAX_FRACTION: f"{fraction:.4f}",
        "CUPY_GPU_MEMORY_LIMIT": f"{100 * fraction:.2f}%",
    }


def without_clashes(defaults: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """JAX refuses to start if its fraction is set under both names, so `given` overrides either."""
    overridden = JAX_FRACTIONS if JAX_FRACTIONS & given.keys() else ()
    return {name: value for name, value in defaults.items() if name not in overridden}


def with_torch_options(variables: Mapping[str, str], others: Mapping[str, str]) -> dict[str, str]:
    """One variable holds PyTorch's cap and all its other options, so neither may hide the other."""
    own, other = variables.get(TORCH_OPTIONS), others.get(TORCH_OPTIONS)
    if own is None or other is None or TORCH_FRACTION not in own + other:
        return dict(variables)
    options = {each.partition(":")[0].strip(): each for each in TORCH_OPTION.findall(f"{other},{own}")}
    return {**variables, TORCH_OPTIONS: ",".join(options.values())}


def master_port(attempt: int) -> int:
    """For replicas that share their host's network with other attempts."""
    return MASTER_PORTS[attempt % len(MASTER_PORTS)]


def rendezvous(address: str, port: int) -> dict[str, str]:
    """Where rank 0 listens, for torch.distributed and for torchrun."""
    variables = {"MASTER_ADDR": address, "MASTER_PORT": str(port)}
    return variables | {f"PET_{name}": value for name, value in variables.items()}


def replica_environment(replica: Replica, roles: Sequence[Role]) -> dict[str, str]:
    """The task's own variables with ours on top. `roles` are all of the task's, in order."""
    task, role, rank = replica.attempt.task, replica.role, replica.rank
    total, devices = sum(each.replicas for each in roles), len(replica.allocation.gpu_indices)
    ours = {
        "TIDE_TASK": task.name,
        "TIDE_ATTEMPT": replica.attempt.number,
        "TIDE_NODE": replica.allocation.node.name,
        "TIDE_GPUS": devices,
        "TIDE_RANK": rank,
        "TIDE_REPLICAS": total,
        "TIDE_ROLE": role.name,
        "TIDE_ROLE_RANK": rank - sum(each.replicas for each in roles if each.pk < role.pk),
        "TIDE_ROLE_REPLICAS": role.replicas,
        # torch.distributed reads these when each replica is one process,
        "RANK": rank,
        "WORLD_SIZE": total,
        # and torchrun takes these as the defaults of its options.
        "PET_NNODES": total,
        "PET_NODE_RANK": rank,
        "PET_NPROC_PER_NODE": max(1, devices),
        **share_variables(replica.allocation),
    }
    if task.resumable:
        ours |= {"TIDE_RESUMING": int(task.has_checkpoint), "TIDE_DONE_CODE": DONE_CODE}
    if task.sweep_id:
        ours |= {"TIDE_INDEX": task.index, "TIDE_ITEM": task.item}
    defaults = without_clashes(framework_variables(replica.allocation), task.environment)
    given = with_torch_options(task.environment, defaults)
    return {name: str(value) for name, value in (defaults | given | ours).items()}
