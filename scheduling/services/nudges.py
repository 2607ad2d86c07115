"""Asking for a tick ahead of the beat."""

import logging

from celery import current_app
from django.db import transaction

from scheduling.models import Scheduler

log = logging.getLogger(__name__)


def nudge() -> None:
    """Only the first nudge since a tick began sends a message. If that is lost, the beat makes up for it."""
    if Scheduler.objects.filter(pk=1, nudged=False).update(nudged=True):
        transaction.on_commit(_send)


def _send() -> None:
    try:
        current_app.send_task("scheduling.tick", retry=False)
    except Exception as error:  # a dead broker must not fail the request
        log.warning("Could not nudge the scheduler: %s", type(error).__name__)
