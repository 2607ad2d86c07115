"""Why a task could not start even on an empty fleet."""

from collections.abc import Callable
from dataclasses import replace

from hardware.taints import barring
from scheduling.engine.fleet import Node
from scheduling.engine.matching import (
    Requirements,
    gives_enough_gpus,
    gives_share,
    has_labels,
    is_open_to_project,
    suitable_gpus,
)
from scheduling.engine.messages import Message
from scheduling.engine.parts import from_parts
from scheduling.engine.queue import confinement
from scheduling.engine.queue.capacity import when_empty
from scheduling.engine.queue.decisions import Reason, Wait
from scheduling.engine.queue.node_sets import Fleet
from scheduling.engine.queue.snapshot import PendingTask

UNITS = ("gpus", "cpus", "memory_gib")  # the codes that count each amount of `Resources`


def why_never(task: PendingTask, fleet: Fleet) -> Wait | None:
    """The fleet remembers the answer for each shape of task."""
    key = (fleet.node_sets(task), task.roles)
    if key not in fleet.fits:
        fleet.fits[key] = fits_empty(task, fleet)
    if fleet.fits[key]:
        return None
    if (asked := (task.requirements, task.roles, task.site)) not in fleet.refusals:
        confined = confinement.diagnose(task, fleet)
        fleet.refusals[asked] = confined or diagnose(confinement.anywhere(task), fleet)
    return fleet.refusals[asked]


def diagnose(task: PendingTask, fleet: Fleet) -> Wait:
    wanted = task.requirements
    where = Message("its_reservation") if task.reservation else Message("any_of", parts=wanted.pools)
    if not (nodes := fleet.in_pools(wanted.pools, task.site)):
        return Wait(Reason.NO_NODES, Message("no_nodes", where=where))
    labels = [f"{key}={value}" for key, value in wanted.labels]
    profiles = sorted({gpu.mig_profile for node in nodes for gpu in node.gpus})
    filters: dict[str, Callable[[Node], bool]] = {
        "no_node_for_project": lambda node: is_open_to_project(node, wanted),
        "no_node_with_labels": lambda node: has_labels(node, wanted),
        "no_node_with_gpus": lambda node: not task.gpus or bool(suitable_gpus(node.gpus, wanted)),
        "no_node_unsliced": lambda node: gives_enough_gpus(node, wanted),
        "no_node_with_share": lambda node: gives_share(node, wanted),
    }
    for code, passes in filters.items():
        if not (nodes := [node for node in nodes if passes(node)]):
            if code == "no_node_with_gpus" and profiles and all(profiles) and not wanted.mig_profile:
                return Wait(Reason.REQUIREMENTS, Message("only_slices", profiles=profiles))
            return Wait(
                Reason.REQUIREMENTS, Message(code, where=where, labels=labels, gpus=kind_of_gpu(wanted))
            )
    taints = sorted({str(taint) for node in nodes for taint in barring(node.taints, wanted.tolerations)})
    if taints and fits_empty(task, Fleet((replace(node, taints=()) for node in nodes), fleet.clusters)):
        return Wait(Reason.TAINT, Message("untolerated", taints=taints))
    return Wait(Reason.TOO_LARGE, too_large(task, nodes, where))


def fits_empty(task: PendingTask, fleet: Fleet) -> bool:
    return when_empty(fleet).fit(task) is not None


def kind_of_gpu(wanted: Requirements) -> str:
    names = [name for name in (wanted.gpu_vendor, wanted.gpu_model) if name]
    kind = Message("gpus_named", names=names) if names else Message("any_gpus")
    kind = Message("mig_slices", profile=wanted.mig_profile) if wanted.mig_profile else kind
    return (
        Message("gpus_with_memory", kind=kind, gpu_memory_gib=wanted.least_gpu_memory_gib)
        if wanted.least_gpu_memory_gib
        else kind
    )


def too_large(task: PendingTask, nodes: list[Node], where: str) -> str:
    sizes: dict[str, list[float]] = {
        "gpus": [
            from_parts(sum(gpu.parts for gpu in suitable_gpus(n.gpus, task.requirements))) for n in nodes
        ],
        "cpus": [float("inf") if node.cpus is None else node.cpus for node in nodes],
        "memory_gib": [float("inf") if node.memory_gib is None else node.memory_gib for node in nodes],
    }
    for role in task.roles:
        for (unit, each), need in zip(sizes.items(), role.need, strict=True):
            if need > max(each):
                return Message(
                    "replica_too_large", need=Message(unit, n=need), where=where, largest=max(each)
                )
    if task.gpus > sum(sizes["gpus"]):
        return Message("task_too_large", gpus=task.gpus, where=where, suitable=sum(sizes["gpus"]))
    replicas = sum(role.replicas for role in task.roles)
    if replicas == 1:
        return Message("no_one_node", where=where)
    return Message("replicas_do_not_fit", replicas=replicas, where=where)
