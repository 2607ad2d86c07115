"""Keeping a task on the machine that has its folder, unless its pool says that folders are shared."""

from hardware.models import Node, Pool
from hardware.models.node import node_of_host
from hardware.phrases import Phrase
from scheduling.backends.registry import capabilities
from scheduling.engine.messages import Message
from scheduling.engine.queue import Reason
from scheduling.errors import Invalid
from scheduling.models import Role, Task
from scheduling.services.tasks import feasibility
from scheduling.services.tasks.spec import TaskSpec


def are_apart(pool: Pool) -> bool:
    """Whether each of the pool's machines has folders that the others cannot see."""
    return capabilities(pool).runs_as_user and not pool.shared_folders


def choose_node(task: Task, spec: TaskSpec, roles: list[Role], pools: list[Pool]) -> list[str]:
    """Set `task.node` if the task must stay on one. Returns warnings."""
    as_owner = [pool for pool in pools if capabilities(pool).runs_as_user]
    nodes = Node.objects.filter(pool__in=as_owner).exclude(state=Node.State.RETIRED).select_related("pool")
    if name := spec.node.strip():
        task.node = node_of_host(nodes, name)
        if not task.node:
            raise Invalid.at(
                "node",
                Phrase("Its pools have no machine {name!r} that runs tasks as their owner.", name=name),
            )
        return []
    here = node_of_host(nodes, spec.submitted_from)
    if here and are_apart(here.pool):
        task.node = here
        is_gang = sum(role.replicas for role in roles) > 1
        refusal = feasibility.why_never(task, roles, pools) if is_gang else None
        if not refusal or refusal.reason is Reason.NO_ACCOUNT:
            return []
        task.node = None
        return [Message("replicas_leave_node", node=here)]
    unshared = [pool.name for pool in pools if are_apart(pool)]
    if unshared and (spec.captured_environment or task.directory.startswith("/")):
        return [Message("folder_needed_everywhere", pools=unshared)]
    return []
