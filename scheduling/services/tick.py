"""The scheduling loop. Everything that is due is a column, so a lost or doubled tick changes nothing."""

import logging
import os
import socket
import time
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from scheduling.core.locks import try_lock
from scheduling.models import Scheduler
from scheduling.services.carbon.deadlines import mark_missed_deadlines
from scheduling.services.carbon.receipts import issue_receipts
from scheduling.services.nodes.capacity import finish_drains
from scheduling.services.notifications.deliveries import send_notices
from scheduling.services.queue import estimates
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.queue.shares import sample_shares
from scheduling.services.reservations.idle import release_idle
from scheduling.services.reservations.occupancy import avoid_outside_work
from scheduling.services.reservations.review import review_requests
from scheduling.services.reservations.timekeeping import (
    announce_endings,
    end_reservations,
    start_reservations,
)
from scheduling.services.sync.loop import request_syncs
from scheduling.services.sync.timeouts import stop_expiring_attempts
from scheduling.services.sync.usage.task_use import record_task_use
from scheduling.services.tasks.holds import release_held
from scheduling.services.tasks.timekeeping import give_up_waiting, watch_sessions

log = logging.getLogger(__name__)

LEASE = timedelta(seconds=20)  # renewed between steps
RENEW_AFTER_S = 1
REST = timedelta(seconds=0.25)

STEPS: list[Callable[[], object]] = [
    record_task_use,
    end_reservations,
    release_idle,
    finish_drains,
    avoid_outside_work,
    start_reservations,
    review_requests,
    announce_endings,
    mark_missed_deadlines,
    issue_receipts,
    release_held,
    watch_sessions,
    plan_queue,
    give_up_waiting,
    stop_expiring_attempts,
    request_syncs,
    sample_shares,
    send_notices,
]


def tick() -> bool:
    """Run each step once, and use the rest after them for estimates. False if another has the lease."""
    holder = f"{os.getpid()}@{socket.gethostname()}"[:32]
    with try_lock(f"tick of {holder}") as is_alone:  # this shows the others that its holder is alive
        if not (is_alone and _take_lease(holder) and _run_steps(holder)):
            return False
        estimates.estimator.carry_on(REST.total_seconds(), settings.TIDE_TICK_SECONDS / 2)
        return True


def rest() -> None:
    """Wait out the pause after the last tick, so that a burst of changes shares a few ticks."""
    if ended := Scheduler.get().last_tick_at:
        time.sleep(min(max(timedelta(), ended + REST - timezone.now()), REST).total_seconds())


def _take_lease(holder: str) -> bool:
    """A holder that hangs keeps the lease until it expires. One that has died loses it at once."""
    last = Scheduler.get()
    if last.lease_until:
        with try_lock(f"tick of {last.lease_holder}") as has_died:
            if has_died:
                Scheduler.objects.filter(lease_holder=last.lease_holder).update(lease_until=None)
    return _hold_lease(holder, nudged=False)


def _run_steps(holder: str) -> bool:
    began = renewed = time.monotonic()
    errors = []
    for step in STEPS:
        try:
            step()
        except Exception as error:  # one step's trouble must not hold up the others
            log.exception("The tick's step %s failed", step.__name__)
            errors.append(f"{step.__name__}: {type(error).__name__}")
        if time.monotonic() - renewed > RENEW_AFTER_S:
            renewed = time.monotonic()
            if not _hold_lease(holder):
                return False
    ours = Scheduler.objects.filter(lease_holder=holder)
    outcome = {"last_tick_s": time.monotonic() - began, "last_tick_error": "; ".join(errors)}
    return bool(ours.update(lease_until=None, last_tick_at=timezone.now(), **outcome))


def _hold_lease(holder: str, **also: object) -> bool:
    now = timezone.now()
    ours = Q(lease_holder=holder) | Q(lease_until=None) | Q(lease_until__lte=now)
    return bool(Scheduler.objects.filter(ours).update(lease_holder=holder, lease_until=now + LEASE, **also))
