"""Moving nodes between pools, and in and out of service.

`by` is an admin, or None for the scheduler. `handling` says what to do about work that cannot be moved,
and with `preview` nothing is kept. Each function returns who is, or would be, affected.
"""

from hardware.models import Gpu, Node, Pool
from hardware.models.named import Named
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.validation import line
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, NotFound
from scheduling.models import EventKind, User
from scheduling.services.nodes import evictions
from scheduling.services.nodes.capacity import change_nodes, changing, stop_draining
from scheduling.services.nodes.changes import Change
from scheduling.services.nodes.impact import Handling, Impact


def reread(by: User | None, node: Node, doing: str) -> None:
    """The first step of a change: check who asks, read the node again, and refuse if it is retired."""
    require_admin(by, doing)
    node.refresh_from_db()
    if node.state == Node.State.RETIRED:
        raise Conflict(Phrase("{node} is retired. Return it to service first.", node=node))


def change_node(by: User | None, node: Node, change: Change, handling: Handling, preview: bool) -> Impact:
    impact = change_nodes(by, {node.pk: change}, handling, preview)
    if not preview:
        node.refresh_from_db()
    return impact


def migrate(
    by: User | None,
    node: Node,
    target: Pool,
    *,
    handling: Handling = Handling.REFUSE,
    preview: bool = False,
    confirm_evictions: bool = False,
) -> Impact:
    """Its labels and taints follow by themselves: a pool's are never copied onto its nodes."""
    with changing(preview), evictions.confirming(confirm_evictions):
        reread(by, node, Phrase("migrate a node"))
        target.refresh_from_db()
        if target.pk == node.pool_id:
            return Impact()
        if target.site_id != node.pool.site_id:
            raise Conflict(
                Phrase(
                    "{node} is at {site}, so it cannot join {target}, at {other_site}.",
                    node=node,
                    site=node.pool.site,
                    target=target,
                    other_site=target.site,
                )
            )
        if _cluster(target) != _cluster(node.pool):
            raise Conflict(
                Phrase(
                    "{node} cannot join {target}, which is not in the same cluster as {pool}.",
                    node=node,
                    target=target,
                    pool=node.pool,
                )
            )
        change = Change(Message("node_moves", origin=node.pool, target=target), {"pool": target.pk})
        return change_node(by, node, change, handling, preview)


def _cluster(pool: Pool) -> tuple[bool, Named | None]:
    return registry.capabilities(pool).discovers_nodes, registry.setup_of(pool).cluster


def take_out_of_service(
    by: User | None,
    node: Node,
    reason: str = "",
    *,
    handling: Handling = Handling.REFUSE,
    preview: bool = False,
) -> Impact:
    reason = line("reason", reason)
    with changing(preview):
        reread(by, node, Phrase("take a node out of service"))
        if node.state == Node.State.OUT_OF_SERVICE:
            return Impact()
        fields = {"state": Node.State.OUT_OF_SERVICE.value, "state_reason": reason}
        change = Change(because(Message("node_leaves"), reason), fields)
        return change_node(by, node, change, handling, preview)


def retire(
    by: User | None, node: Node, *, handling: Handling = Handling.REFUSE, preview: bool = False
) -> Impact:
    """Nodes are never deleted: the ledger's history points at them."""
    require_admin(by, Phrase("retire a node"))
    with changing(preview):
        node.refresh_from_db()
        if node.state == Node.State.RETIRED:
            return Impact()
        change = Change(Message("node_retired"), {"state": Node.State.RETIRED.value, "state_reason": ""})
        return change_node(by, node, change, handling, preview)


def return_to_service(by: User | None, node: Node) -> None:
    """Also brings back a retired node, and calls off a drain."""
    require_admin(by, Phrase("return a node to service"))
    with ledger.locked():
        node.refresh_from_db()
        if node.state == Node.State.DRAINING:
            stop_draining(node.pk)
        elif node.state != Node.State.IN_SERVICE:
            state = Node.State.DRAINING if hasattr(node, "drain") else Node.State.IN_SERVICE
            Node.objects.filter(pk=node.pk).update(state=state, state_reason="")
        else:
            return
        node.refresh_from_db()
        events.record(EventKind.NODE_CHANGED, node, Message("back_in_service", what=node), by=by)


def take_gpu_out_of_service(
    by: User | None,
    node: Node,
    index: int,
    reason: str = "",
    *,
    handling: Handling = Handling.REFUSE,
    preview: bool = False,
) -> Impact:
    reason = line("reason", reason)
    with changing(preview):
        reread(by, node, Phrase("take a GPU out of service"))
        if not _gpu(node, index).in_service:
            return Impact()
        change = Change(because(Message("gpu_leaves", index=index), reason), gpus_out=[index])
        return change_node(by, node, change, handling, preview)


def return_gpu_to_service(by: User | None, node: Node, index: int) -> None:
    with ledger.locked():
        reread(by, node, Phrase("return a GPU to service"))
        if not (gpu := _gpu(node, index)).in_service:
            Gpu.objects.filter(pk=gpu.pk).update(in_service=True)
            events.record(EventKind.NODE_CHANGED, node, Message("back_in_service", what=gpu), by=by)


def _gpu(node: Node, index: int) -> Gpu:
    if gpu := node.gpus.filter(index=index).first():
        return gpu
    raise NotFound(Phrase("{node} has no GPU {index}.", node=node, index=index))


def because(words: str, reason: str) -> str:
    return Message("because", what=words, reason=reason) if reason else words
