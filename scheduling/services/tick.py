"""The scheduling loop. Everything that is due is a column, so a lost or doubled tick changes nothing."""

import logging
import time
import uuid
from collections.abc import Callable
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from scheduling.models import Scheduler
from scheduling.services.attempts.steps import call_backends, note_use, signal_leavers
from scheduling.services.carbon.deferring import mark_missed_deadlines
from scheduling.services.carbon.receipts import issue_receipts
from scheduling.services.clusters.sync import watch_clusters
from scheduling.services.nodes.capacity import finish_drains
from scheduling.services.notices.deliveries import send_notices
from scheduling.services.queue.planning import plan_queue
from scheduling.services.queue.shares import sample_shares
from scheduling.services.reservations.review import review_requests
from scheduling.services.reservations.timekeeping import end_reservations, start_reservations
from scheduling.services.reservations.watching import announce_endings, release_idle

log = logging.getLogger(__name__)

LEASE = timedelta(seconds=20)  # renewed before each step

STEPS: list[Callable[[], object]] = [
    watch_clusters,
    note_use,
    end_reservations,
    release_idle,
    finish_drains,
    start_reservations,
    review_requests,
    announce_endings,
    mark_missed_deadlines,
    issue_receipts,
    plan_queue,
    signal_leavers,
    call_backends,
    sample_shares,
    send_notices,
]


def tick() -> bool:
    """Run each step once. False means that another tick holds the lease."""
    holder, began, errors = uuid.uuid4().hex, time.monotonic(), []
    Scheduler.get()
    if not _hold_lease(holder, nudged=False):
        return False
    for step in STEPS:
        try:
            step()
        except Exception as error:  # one step's trouble must not hold up the others
            log.exception("The tick's step %s failed", step.__name__)
            errors.append(f"{step.__name__}: {type(error).__name__}")
        if not _hold_lease(holder):
            return False
    Scheduler.objects.filter(lease_holder=holder).update(
        lease_until=None,
        last_tick_at=timezone.now(),
        last_tick_s=time.monotonic() - began,
        last_tick_error="; ".join(errors),
    )
    return True


def _hold_lease(holder: str, **also: object) -> bool:
    now = timezone.now()
    ours = Q(lease_holder=holder) | Q(lease_until=None) | Q(lease_until__lte=now)
    return bool(Scheduler.objects.filter(ours).update(lease_holder=holder, lease_until=now + LEASE, **also))
