"""Refusing a task that could never run."""

from django.utils import timezone

from hardware.models import Node, Pool
from scheduling.backends.registry import clusters, setups
from scheduling.core import snapshots
from scheduling.engine import queue
from scheduling.engine.messages import Message
from scheduling.engine.queue.reserved import as_node
from scheduling.errors import Invalid
from scheduling.models import Reservation, Role, Task
from scheduling.services.tasks.accounts import as_pending

FIRST_NODES = 32  # most tasks fit on these, which spares reading a large pool


def require_possible(task: Task, roles: list[Role], pools: list[Pool]) -> None:
    if refusal := why_never(task, roles, pools):
        lacks_account = refusal.reason is queue.Reason.NO_ACCOUNT
        problem = Message("cannot_run_yet" if lacks_account else "could_never_run", why=refusal.sentence)
        raise Invalid(problem, fields={"roles": [problem]}, reason=refusal.reason.value)


def why_never(task: Task, roles: list[Role], pools: list[Pool]) -> queue.Wait | None:
    """Taints and nodes that are out of service are ignored: both are temporary, so the task can wait."""
    pending = as_pending(task, roles, pools)
    pending.requirements = pending.requirements._replace(tolerations=snapshots.tolerations(["*"]))
    if task.reservation:
        return queue.why_never(pending, _inside(task.reservation))
    nodes = Node.objects.filter(pool__in=pools).exclude(state=Node.State.RETIRED)
    first, joined = list(nodes.values_list("id", flat=True)[:FIRST_NODES]), clusters(setups())
    if not queue.why_never(pending, queue.Fleet(snapshots.nodes(nodes.filter(id__in=first)), joined)):
        return None
    return queue.why_never(pending, queue.Fleet(snapshots.nodes(nodes), joined))


def _inside(reservation: Reservation) -> queue.Fleet:
    live = snapshots.allocations(reservation.allocations.filter(end__gt=timezone.now()))
    holds = {hold.node: hold for hold in live}.values()  # maintenance splits a node's hold in two
    nodes = {
        node.id: node for node in snapshots.nodes(Node.objects.filter(id__in=[hold.node for hold in holds]))
    }
    return queue.Fleet(as_node(hold, nodes[hold.node], owned=True) for hold in holds)
