"""Adding and editing one node by hand."""

from collections.abc import Iterable, Mapping
from typing import Any

from hardware import mig
from hardware.importers.description import MAX_CPUS, MAX_GPU_MEMORY_GIB, MAX_GPUS, MAX_MEMORY_GIB, vendor_of
from hardware.models import Gpu, Node, Pool
from hardware.names import caseless
from hardware.phrases import Phrase
from hardware.tables.numbers import at_most
from hardware.taints import Taint, check_label
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.validation import line, parsing, validate
from scheduling.engine.messages import Message
from scheduling.errors import Invalid
from scheduling.models import EventKind, Project, User
from scheduling.services.nodes import stored_nodes
from scheduling.services.nodes.capacity import changing
from scheduling.services.nodes.changes import Access, GpuSpec, put_gpus
from scheduling.services.nodes.impact import Handling, Impact
from scheduling.services.nodes.lifecycle import change_node, reread

TEXTS = ("name", "address", "type", "architecture")
EDITABLE = (*TEXTS, "reservable", "cpus", "memory_gib", "labels", "taints", "is_device")


def add_node(by: User, pool: Pool, fields: Mapping[str, Any], gpus: Iterable[GpuSpec] = ()) -> Node:
    """`fields` are some of `EDITABLE`."""
    require_admin(by, Phrase("add a node"))
    with ledger.locked():
        node = Node(pool=pool, imported_into=pool.pk)
        _set(node, fields)
        checked = _checked(gpus)
        node.save()
        put_gpus({node.pk: checked})
        message = Message("node_joins", node=node, pool=pool, gpus=stored_nodes.summary(checked))
        events.record(EventKind.NODE_CHANGED, node, message, by=by)
    return node


def edit_node(
    by: User,
    node: Node,
    fields: Mapping[str, Any],
    gpus: Iterable[GpuSpec] | None = None,
    *,
    handling: Handling = Handling.REFUSE,
    preview: bool = False,
) -> Impact:
    """Change these fields, and replace its GPUs if they are given."""
    with changing(preview):
        reread(by, node, Phrase("edit a node"))
        edited = Node.objects.get(pk=node.pk)
        _set(edited, fields)
        values = {name: getattr(edited, name) for name in (*fields, "specification")}
        new = stored_nodes.StoredNode(values, None if gpus is None else _checked(gpus))
        return _bring_up_to_date(by, node, new, handling, preview)


def set_device_access(
    by: User,
    node: Node,
    owner: Project | None,
    authorised: Iterable[Project],
    open_to_all: bool,
    *,
    handling: Handling = Handling.REFUSE,
    preview: bool = False,
) -> Impact:
    """Bookings of a project that loses its access are handled like any that lose their node."""
    keys = sorted({project.key for project in authorised})
    access = Access(owner=owner.key if owner else "", authorised=keys, open_to_all=open_to_all)
    with changing(preview):
        reread(by, node, Phrase("say who may book a device"))
        return _bring_up_to_date(by, node, stored_nodes.StoredNode({}, None, access), handling, preview)


def _bring_up_to_date(
    by: User, node: Node, new: stored_nodes.StoredNode, handling: Handling, preview: bool
) -> Impact:
    (old,) = stored_nodes.stored(Node.objects.filter(pk=node.pk))
    change, _ = stored_nodes.difference(old, new)
    return change_node(by, node, change, handling, preview) if change else Impact()


def _set(node: Node, fields: Mapping[str, Any]) -> None:
    old_name = node.name
    for name, value in fields.items():
        if name not in EDITABLE:
            raise Invalid.at(name, Phrase("{name} cannot be edited here.", name=name))
        setattr(node, name, line(name, value) if name in TEXTS else value)
    if node.name != old_name:
        others = Node.objects.exclude(pk=node.pk).values_list("name", flat=True)
        if caseless(node.name) in map(caseless, others):
            raise Invalid.at("name", Phrase("There is already a node called {name}.", name=node.name))
    validate(node)
    _check_amount("cpus", node.cpus, MAX_CPUS)
    _check_amount("memory_gib", node.memory_gib, MAX_MEMORY_GIB)
    with parsing("labels"):
        for key, value in node.labels.items():
            check_label(key, value)
    with parsing("taints"):
        taints = [Taint.parse(text) for text in node.taints]
    if len({(taint.key, taint.effect) for taint in taints}) < len(taints):
        raise Invalid.at("taints", Phrase("Two taints cannot have the same key and effect."))


def _checked(gpus: Iterable[GpuSpec]) -> list[GpuSpec]:
    checked = sorted((gpu.copy() for gpu in gpus), key=lambda gpu: gpu["index"])
    indices = [gpu["index"] for gpu in checked]
    if len(set(indices)) < len(indices) or not all(0 <= index < MAX_GPUS for index in indices):
        raise Invalid.at(
            "gpus", Phrase("GPU indices must differ, and lie between 0 and {limit}.", limit=MAX_GPUS - 1)
        )
    for gpu in checked:
        gpu["model"], gpu["uuid"] = line("gpus", gpu["model"]), line("gpus", gpu["uuid"])
        gpu["vendor"] = vendor_of(line("gpus", gpu["vendor"]), gpu["model"])
        if not gpu["model"]:
            raise Invalid.at("gpus", Phrase("Name the GPUs' model."))
        _check_amount("gpus", gpu["memory_gib"], MAX_GPU_MEMORY_GIB)
        validate(Gpu(**gpu), exclude=["node", "index"])
    if problem := mig.excess([(gpu["model"], gpu["uuid"]) for gpu in checked]):
        raise Invalid.at("gpus", problem)
    return checked


def _check_amount(name: str, amount: float | None, most: int) -> None:
    if amount is not None:
        with parsing(name):
            at_most(most, amount, str(amount))
