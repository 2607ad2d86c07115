"""The history of use without a booking."""

from collections import defaultdict
from datetime import datetime

from hardware.models import Node
from scheduling.core import access
from scheduling.models import Allocation, ExternalWorkload, UnbookedUse
from scheduling.models.external import FRESH_FOR
from scheduling.models.gpus import ITS_PART
from scheduling.services.sync.usage.owners import ANONYMOUS

COUNTED = (ExternalWorkload.Verdict.UNBOOKED, ExternalWorkload.Verdict.INTRUDER)


def work_on(node: Node, now: datetime) -> list[ExternalWorkload]:
    """Work on a task's GPU is taken for part of the task if it is the owner's, or a container's as root."""
    rows = list(node.workloads.fresh().filter(knows_devices=True, verdict__in=COUNTED).select_related("user"))
    if not rows:
        return []
    tasks = Allocation.objects.at(now).filter(node=node).exclude(task=None).select_related("task")
    owners = {(index, held.task.owner_id) for held in tasks if held.task for index in held.gpu_indices}
    in_tasks = {index for index, _ in owners}

    def is_part_of_task(row: ExternalWorkload, index: int) -> bool:
        return (index, row.user_id) in owners or (index in in_tasks and (row.login or "") in ANONYMOUS)

    return [row for row in rows if not is_part_of_task(row, row.gpu_indices[0])]


def follow(node: Node, now: datetime) -> None:
    """A reading stands until the next one, or until it goes stale."""
    work = work_on(node, now)
    groups = {user.pk: access.profile_of(user).group_id for user in {row.user for row in work} if user}
    indices: dict[int | None, set[int]] = defaultdict(set)
    for row in work:
        indices[groups.get(row.user_id or 0)].update(row.gpu_indices)
    parts = dict(node.gpus.values_list("index", ITS_PART)) if work else {}
    present = {
        (node.pool_id, group, sum(parts.get(index, 1) for index in each)) for group, each in indices.items()
    }
    for use in UnbookedUse.objects.filter(node=node, end__gt=now):
        key = (use.pool_id, use.group_id, use.gpus)
        use.end = now + FRESH_FOR if key in present else now
        use.save(update_fields=["end"])
        present.discard(key)
    UnbookedUse.objects.bulk_create(
        UnbookedUse(node=node, pool_id=pool, group_id=group, gpus=gpus, start=now, end=now + FRESH_FOR)
        for pool, group, gpus in present
    )
