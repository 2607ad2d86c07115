"""What reservations would cost."""

from collections.abc import Sequence

from django.utils import timezone

from hardware.models import Node
from scheduling.core import prices, sharing, snapshots
from scheduling.engine.matching import Requirements
from scheduling.models import Reservation


def estimate(dates: Sequence[Reservation], model: str = "") -> prices.Estimate | None:
    """Of the time that is still to come, for reservations of one shape. `model` is the one that they get."""
    if not (dates and prices.currency()):
        return None
    first, now = dates[0], timezone.now()
    requests = [snapshots.request(each, now) for each in dates]
    nodes = Node.objects.filter(pool=first.pool_id)
    if first.named_nodes:
        nodes = nodes.filter(pk__in=first.named_nodes)
    wanted = Requirements(
        (), model or requests[0].gpu_model, "", requests[0].gpu_memory_gib, mig_profile=first.mig_profile
    )
    choices = {(first.pool_id, gpu.model) for gpu in sharing.kinds_of_gpu(nodes, wanted)}
    periods = [(each.start, each.end) for each in requests if each.start < each.end]
    return prices.estimate(choices, first.gpus, periods)
