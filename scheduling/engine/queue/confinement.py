"""Why a task cannot start for lack of an account or a recent agent, or because it stays on one node."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from scheduling.engine.messages import Message
from scheduling.engine.queue.capacity import when_empty
from scheduling.engine.queue.decisions import Reason, Wait
from scheduling.engine.queue.node_sets import Fleet
from scheduling.engine.queue.snapshot import PendingTask

MAX_NAMED = 4


def some(nodes: Iterable[str]) -> Message:
    """The first few names, as alternatives."""
    first, *_ = names = sorted(nodes)
    if len(names) > MAX_NAMED:
        return Message("node_or_others", node=first, others=len(names) - 1)
    return Message("any_of", parts=names)


def anywhere(task: PendingTask) -> PendingTask:
    """The task as if its owner had an account on every node, each could open it, and it named none."""
    return _with(task, without_account=frozenset(), without_prompts=frozenset(), node="")


def _with(task: PendingTask, **changes: Any) -> PendingTask:
    return replace(task, requirements=task.requirements._replace(**changes))


def _suitable(task: PendingTask, fleet: Fleet) -> set[str]:
    return {each.node.name for nodes in fleet.node_sets(task) for each in nodes.candidates.values()}


def diagnose(task: PendingTask, fleet: Fleet) -> Wait | None:
    """For a task that does not fit the empty fleet. None if it would not fit `anywhere` either."""
    wanted, empty = task.requirements, when_empty(fleet)
    upgraded = _with(task, without_prompts=frozenset())
    if wanted.without_prompts and empty.fit(upgraded):
        old = some(_suitable(upgraded, fleet) & wanted.without_prompts)
        return Wait(Reason.REQUIREMENTS, Message("agent_too_old", nodes=old))
    linked = _with(upgraded, without_account=frozenset())
    if empty.fit(linked):
        if not wanted.owner_is_active:
            return Wait(Reason.NO_ACCOUNT, Message("owner_deactivated"))
        lacking = some(_suitable(linked, fleet) & wanted.without_account)
        return Wait(Reason.NO_ACCOUNT, Message("no_account", nodes=lacking))
    if not empty.fit(anywhere(task)):
        return None
    if any(node.name == wanted.node for node in fleet.in_pools(wanted.pools, task.site)):
        return Wait(Reason.REQUIREMENTS, Message("its_node_does_not_suit", node=wanted.node))
    code = "its_node_is_not_reserved" if task.reservation else "its_node_takes_no_work"
    return Wait(Reason.NO_NODES, Message(code, node=wanted.node))
