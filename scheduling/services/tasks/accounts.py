"""In pools that run tasks as their owner, a task may use only the nodes where its owner has an account.

A shell also needs an agent that can open prompts.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from django.db.models import QuerySet

from hardware.models import Node, Pool
from scheduling.backends.registry import backends_with, capabilities
from scheduling.core.logins import Accounts
from scheduling.core.snapshots.resumables import to_next_run
from scheduling.core.snapshots.tasks import unsaved_task
from scheduling.engine.messages import Message
from scheduling.engine.queue import PendingTask
from scheduling.engine.queue.confinement import some
from scheduling.models import Agent, Replica, Role, Task, TaskState, User
from scheduling.models.task import TaskKind
from scheduling.services.tasks import captured


def _nodes() -> QuerySet[Node]:
    rows = Node.objects.filter(pool__backend__in=backends_with(runs_as_user=True))
    return rows.exclude(state=Node.State.RETIRED)


def _without_prompts(kind: str) -> frozenset[str]:
    if kind != TaskKind.SHELL:
        return frozenset()
    agents = Agent.objects.filter(attach_program="").select_related("node").defer("node__specification")
    return frozenset(each.node.name for each in agents if each.is_without_prompts)


def confine(pending: Sequence[PendingTask], tasks: QuerySet[Task]) -> None:
    """Add to each task's requirements the nodes where its owner has no account, and any that it stays on."""
    rows = tasks.filter(pools__backend__in=backends_with(runs_as_user=True))
    columns = rows.order_by().values_list("id", "owner", "owner__is_active", "node__name", "kind")
    if not pending or not (facts := {row[0]: row[1:] for row in columns}):
        return
    accounts = Accounts({owner for owner, *_ in facts.values()})
    nodes = list(_nodes().values_list("id", "pool", "name"))
    without_prompts = cache(_without_prompts)

    @cache
    def without_account(owner: int) -> frozenset[str]:
        return frozenset(name for pk, pool, name in nodes if not accounts.on(owner, pk, pool))

    for task in pending:
        if task.id in facts:
            owner, is_active, node, kind = facts[task.id]
            task.requirements = task.requirements._replace(
                node=node or "",
                without_account=without_account(owner),
                owner_is_active=is_active,
                without_prompts=without_prompts(kind),
            )


def by_node(task: Task, pools: Sequence[Pool]) -> dict[str, str]:
    """Its owner's account on each node that would run it as them. Empty text where they have none."""
    if not any(capabilities(pool).runs_as_user for pool in pools):
        return {}
    accounts, nodes = Accounts([task.owner_id]), _nodes().filter(pool__in=pools)
    rows = (nodes.filter(pk=task.node_id) if task.node_id else nodes).values_list("id", "pool", "name")
    return {name: str(accounts.on(task.owner_id, pk, pool) or "") for pk, pool, name in rows}


def as_pending(task: Task, roles: Sequence[Role], pools: Sequence[Pool]) -> PendingTask:
    """A task that has not been submitted yet, as `confine` would leave it."""
    pending = unsaved_task(task, roles, pools)
    lacking = frozenset(node for node, account in by_node(task, pools).items() if not account)
    node = task.node.name if task.node else ""
    pending.requirements = pending.requirements._replace(
        node=node, without_account=lacking, without_prompts=_without_prompts(task.kind)
    )
    if task.resumable:
        to_next_run(pending, task, pools)
    return pending


def warnings(task: Task, pools: Sequence[Pool]) -> Iterator[str]:
    lacking = [node for node, account in by_node(task, pools).items() if not account]
    if lacking and not task.reservation_id:
        yield Message("some_nodes_lack_account", nodes=some(lacking))


def names(task: Task) -> list[str]:
    """The accounts that it last ran as or, while it has not been launched, that it could run as."""
    replicas = Replica.objects.filter(attempt=task.attempts.order_by("-id").values("id")[:1])
    used = set() if task.state == TaskState.PENDING else set(replicas.values_list("account", flat=True))
    if not any(used) and not task.ended_at:
        used = set(by_node(task, list(task.pools.all())).values())
    return sorted(used - {""})


def captured_variables(user: User, task: Task) -> dict[str, str]:
    """Empty for anyone but the task's owner, admins included."""
    is_theirs = task.was_captured and user.pk == task.owner_id
    shell = captured.of([task]).get(task.pk) if is_theirs else None
    return dict(shell.variables) if shell else {}
