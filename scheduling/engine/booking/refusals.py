"""Why a request could not be approved even in an empty pool."""

from collections import Counter
from dataclasses import dataclass
from math import ceil

from hardware.taints import barring
from scheduling.engine.booking.calendar import Calendar
from scheduling.engine.booking.request import (
    Request,
    most_spread,
    size_of,
    spreads_evenly,
    uneven_needs,
)
from scheduling.engine.fleet import Node
from scheduling.engine.matching import Candidate, Requirements, admits, gives_share, suitable_gpus
from scheduling.engine.messages import Message, sentences
from scheduling.engine.parts import is_part


@dataclass(frozen=True, slots=True)
class Misfit:
    field: str  # of the Request
    sentence: str


def never_fits(request: Request, calendar: Calendar) -> Misfit | None:
    """Only the calendar's nodes count, not its allocations."""
    if request.end <= request.start:
        return Misfit("end", Message("ends_before_start"))
    if request.nodes < 1:
        return Misfit("nodes", Message("needs_a_node"))
    if 0 < (ceil(request.gpus) or max(request.cpus, request.memory_gib)) < request.nodes:
        little = Message("gpus", n=request.gpus) if request.gpus else Message("so_little")
        return Misfit("nodes", Message("too_thin", little=little, nodes=request.nodes))
    asked, wanted = list(filter(request.allows, calendar.nodes.values())), calendar.requirements(request)
    if len(asked) < len(set(request.named_nodes)):
        return Misfit("named_nodes", Message("named_node_absent"))
    usable = {node.id: node for node in asked if node.reservable and admits(node, wanted)}
    if len(usable) < request.nodes:
        causes = Counter(_why_barred(node, request, wanted) for node in asked if node.id not in usable)
        return _too_few_nodes(request, len(usable), causes)
    by_model = calendar.candidates(request)
    if request.is_for_devices and len(by_model.get("", ())) < request.nodes:
        return Misfit("gpus", Message("asks_nothing"))
    if not by_model:
        return _no_such_gpus(request, list(usable.values()))
    if any(spreads_evenly(request, each) or uneven_needs(request, each) for each in by_model.values()):
        return None
    return _too_large(request, list(by_model.values()))


def _too_few_nodes(request: Request, usable: int, causes: Counter[str]) -> Misfit:
    field = "named_nodes" if request.named_nodes else "nodes"
    code = "too_few_named_nodes" if request.named_nodes else "too_few_nodes"
    reasons = [Message("nodes_barred", nodes=nodes, why=why) for why, nodes in causes.most_common(3)]
    left_out = Message("left_out", reasons=reasons) if reasons else ""
    return Misfit(field, sentences(Message(code, usable=usable, needed=request.nodes), left_out))


def _why_barred(node: Node, request: Request, wanted: Requirements) -> str:
    if not node.reservable:
        return Message("barred_unreservable")
    if taints := barring(node.taints, request.tolerations):
        return Message("barred_by_taint", taint=taints[0])
    if gives_share(node, wanted):
        return Message("barred_by_project")
    return Message("barred_by_share" if is_part(request.gpus) else "barred_by_student_share")


def _no_such_gpus(request: Request, nodes: list[Node]) -> Misfit:
    gpus = [gpu for node in nodes for gpu in node.gpus]
    if not gpus:
        return Misfit("gpus", Message("no_gpus"))
    if not (of_model := suitable_gpus(gpus, request.requirements._replace(gpu_memory_gib=None))):
        if not request.gpu_model:
            return Misfit("gpus", Message("only_slices", profiles=sorted({gpu.mig_profile for gpu in gpus})))
        models = sorted({gpu.model for gpu in gpus})
        return Misfit("gpu_model", Message("no_such_model", gpu_model=request.gpu_model, models=models))
    most_gib = max(gpu.memory_gib or 0 for gpu in of_model)
    known = Message("largest_gpu", most_gib=most_gib) if most_gib else Message("memory_unknown")
    return Misfit(
        "gpu_memory_gib", Message("no_such_memory", gpu_memory_gib=request.gpu_memory_gib, known=known)
    )


def _too_large(request: Request, by_model: list[list[Candidate]]) -> Misfit:
    """Name the first total that is too large by itself, with the most that would do."""
    choices = [
        [size_of(each, request) for each in found] for found in by_model if len(found) >= request.nodes
    ]
    if not choices:
        return Misfit("nodes", Message("no_model_on_enough_nodes", nodes=request.nodes))
    for field in ("gpus", "cpus", "memory_gib"):
        asked = getattr(request, field)
        sizes = [[getattr(size, field) for size in choice] for choice in choices]
        most = max(
            sum(each) if request.names_each_node else most_spread(each, request.nodes) for each in sizes
        )
        if most < asked:
            sentence: str = Message(f"at_most_{field}", most=most, nodes=request.nodes, asked=asked)
            if any(sum(sorted(each)[-request.nodes :]) >= asked for each in sizes):
                sentence = sentences(sentence, Message("spread_evenly"))
            return Misfit(field, sentence)
    return Misfit("nodes", Message("not_together", nodes=request.nodes))
