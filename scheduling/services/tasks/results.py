"""Where a task's files are."""

from scheduling.backends.registry import BACKENDS
from scheduling.backends.results import Location
from scheduling.models import Replica, Task

MAX_REPLICAS = 64


def locations(task: Task) -> list[Location]:
    """Of the latest attempt that was launched. For those inside the task: the caller checks that."""
    launched = Replica.objects.filter(attempt__task=task).exclude(handle="").exclude(attempt__backend="")
    latest = launched.filter(attempt=launched.order_by("-attempt_id").values("attempt")[:1])
    replicas = list(latest.select_related("attempt", "allocation__node", "allocation__pool")[:MAX_REPLICAS])
    return BACKENDS[replicas[0].attempt.backend].results(task, replicas) if replicas else []
