"""What a task would cost."""

from django.utils import timezone

from hardware.models import Node
from scheduling.core import prices, sharing
from scheduling.core.snapshots.tasks import unsaved_task
from scheduling.services.tasks.create import Draft


def estimate(draft: Draft) -> prices.Estimate | None:
    """If it, or every run of its sweep, starts now and lasts until its time limit."""
    task, currency = draft.task, prices.currency()
    if not (currency and task.gpus):
        return None
    if task.reservation:
        is_priced = task.pool.prices.exists()
        return prices.Estimate(prices.NOTHING, prices.NOTHING, currency) if is_priced else None
    wanted = unsaved_task(task, draft.roles, draft.pools).requirements
    nodes = Node.objects.filter(pk=task.node.pk) if task.node else Node.objects.all()
    choices = {
        (pool.pk, gpu.model)
        for pool in draft.pools
        for gpu in sharing.kinds_of_gpu(nodes.filter(pool=pool), wanted)
    }
    now, runs = timezone.now().timestamp(), len(draft.runs.items) if draft.runs else 1
    return prices.estimate(choices, task.gpus * runs, [(now, now + task.limit_s)])
