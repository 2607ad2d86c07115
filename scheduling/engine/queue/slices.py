"""A slice of GPU memory is a smaller part of a larger GPU, and so takes less of a quota or a budget."""

from dataclasses import replace

from scheduling.engine.parts import from_parts, to_parts
from scheduling.engine.queue.capacity import Assignments
from scheduling.engine.queue.node_sets import Fleet
from scheduling.engine.queue.refusals import why_never
from scheduling.engine.queue.snapshot import PendingTask, Role
from scheduling.engine.resources import amount_of


def sizes(task: PendingTask, fleet: Fleet) -> list[PendingTask]:
    """The task, and then with each smaller part that it could come to. A smaller part needs a larger GPU."""
    if not task.requirements.gpu_slice_gib:
        return [task]
    most = to_parts(max(role.gpus for role in task.roles))
    shares = {share for nodes in fleet.node_sets(task) for share in nodes.shares if share < most}
    smaller = (_with_part(task, from_parts(share)) for share in sorted(shares, reverse=True))
    return [task, *(each for each in smaller if not why_never(each, fleet))]


def as_placed(task: PendingTask, assignments: Assignments) -> PendingTask:
    if not task.requirements.gpu_slice_gib:
        return task
    return replace(task, roles=tuple(Role(1, *amount_of(each)) for each in assignments))


def _with_part(task: PendingTask, gpus: float) -> PendingTask:
    return replace(task, roles=tuple(role._replace(gpus=role.gpus and gpus) for role in task.roles))
