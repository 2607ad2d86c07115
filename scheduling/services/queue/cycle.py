"""The tick's step that plans the queue: read, decide outside the lock, then record under it."""

from django.utils import timezone

from scheduling.core import events
from scheduling.core.batch import ROWS_PER_TICK, change_each
from scheduling.core.snapshots.carbon import pausable_tasks
from scheduling.engine.queue import Cycle, entitlements
from scheduling.models import Scheduler, StopCause, Task, TaskState
from scheduling.models.reservation import LIVE
from scheduling.services.carbon.planning import defer
from scheduling.services.queue import estimates, handovers, loans, shares, waits
from scheduling.services.queue.snapshot import take_snapshot
from scheduling.services.queue.starts import record_starts
from scheduling.services.tasks import stops


def plan_queue() -> None:
    stop_orphans()
    if not (Task.objects.queued().exists() or pausable_tasks().exists()):
        shares.save_entitlements({})
        return
    version = events.latest()
    snapshot, deferred = defer(take_snapshot(timezone.now()))
    cycle = Cycle(snapshot, Scheduler.get().policy)
    handovers.count_waiting(cycle)
    decisions = cycle.decide()
    record_starts(handovers.hand_over(cycle, version), snapshot, version)
    loans.recall(decisions.evictions)
    waits.save_backfill(snapshot, decisions.backfill)
    shares.save_entitlements(entitlements.after(cycle))
    estimates.estimator.offer(cycle, deferred)


def stop_orphans() -> None:
    """A task that was waiting inside a reservation has nowhere to run once that is over."""
    orphans = Task.objects.filter(state=TaskState.PENDING, reservation__isnull=False)
    orphans = orphans.exclude(reservation__state__in=LIVE)
    change_each(orphans, lambda task: stops.dequeue(task, StopCause.HOLD_ENDED), ROWS_PER_TICK)
