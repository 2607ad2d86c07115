"""Keeping a task on the machine that has its folder, unless its pool says that folders are shared."""

from collections.abc import Sequence

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.backends.registry import capabilities
from scheduling.engine.messages import Message
from scheduling.engine.queue import Reason
from scheduling.errors import Invalid
from scheduling.models import Role, Task
from scheduling.services.tasks import feasibility
from scheduling.services.tasks.spec import TaskSpec


def choose_node(task: Task, spec: TaskSpec, roles: list[Role], pools: list[Pool]) -> list[str]:
    """Set `task.node` if the task must stay on one. Returns warnings."""
    as_owner = [pool for pool in pools if capabilities(pool).runs_as_user]
    if name := spec.node.strip():
        task.node = _node_called(name, as_owner)
        if not task.node:
            raise Invalid.at(
                "node",
                Phrase("Its pools have no machine {name!r} that runs tasks as their owner.", name=name),
            )
        return []
    here = _node_called(spec.submitted_from, as_owner)
    if here and not here.pool.shared_folders:
        task.node = here
        is_gang = sum(role.replicas for role in roles) > 1
        refusal = feasibility.why_never(task, roles, pools) if is_gang else None
        if not refusal or refusal.reason is Reason.NO_ACCOUNT:
            return []
        task.node = None
        return [Message("replicas_leave_node", node=here)]
    unshared = [pool.name for pool in as_owner if not pool.shared_folders]
    if unshared and (spec.captured_environment or task.directory.startswith("/")):
        return [Message("folder_needed_everywhere", pools=unshared)]
    return []


def _node_called(host: str, pools: Sequence[Pool]) -> Node | None:
    """By its name or, since a host may know itself by its full name, by the first label of that."""
    nodes = Node.objects.filter(pool__in=pools).exclude(state=Node.State.RETIRED).select_related("pool")
    found = (nodes.filter(name__iexact=name).first() for name in (host, host.partition(".")[0]) if name)
    return next(filter(None, found), None)
