"""Sending what is due. Mail and each webhook are channels with a job of their own, so none delays another."""

import logging
import time
import uuid
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core import jobs
from scheduling.models import Delivery, EventKind
from scheduling.models.notice import Deliveries
from scheduling.services.notifications import mail, rendering, webhooks
from scheduling.services.notifications.errors import Refused, Unavailable, Undelivered

log = logging.getLogger(__name__)

MAIL = 0  # any other channel is a webhook's id
LEASE = timedelta(minutes=2)  # a claim whose worker died falls due again after this
WAITS = [timedelta(minutes=minutes) for minutes in (0.5, 2, 10, 30, 60)]  # the last repeats
GIVE_UP_AFTER = timedelta(hours=24)
MAX_PER_MAIL = 100
TURN_S = 20  # then the job makes way for others, and the next tick asks for it again


def send_notices() -> None:
    """The tick's step."""
    channels = Delivery.objects.due(timezone.now()).order_by().values_list("webhook", flat=True).distinct()
    for webhook in channels:
        jobs.send("notices.deliver", webhook or MAIL)


def deliver(channel: int) -> None:
    waiting = Delivery.objects.filter(webhook=channel or None)
    until = time.monotonic() + TURN_S
    while time.monotonic() < until and (first := waiting.due(timezone.now()).first()):
        claimed = _claim(_batch(waiting, first), MAX_PER_MAIL if channel == MAIL else 1)
        try:
            _send(claimed)
        except Unavailable as error:  # the rest would each wait for the same timeout
            _put_off(claimed, error, error.wait)
            _put_off(waiting.due(timezone.now()), error, error.wait)
        except Undelivered as error:
            _put_off(claimed, error)
        except Exception as error:  # one bad row must not hold up those behind it
            log.error("Could not send delivery %s: %s", first.pk, type(error).__name__)
            _put_off(claimed, Undelivered(Phrase("The notice could not be put together.")))
        else:
            now = timezone.now()
            claimed.update(due_at=None, tried_at=now, sent_at=now, tries=F("tries") + 1, error="")


def _batch(waiting: Deliveries, first: Delivery) -> Deliveries:
    """What may share a message with the first. Notices get forwarded, so a password link goes alone."""
    is_link = Q(event__kind=EventKind.PASSWORD_LINK_REQUESTED)
    rows = waiting.filter(user=first.user_id)
    return rows.filter(is_link if first.event.kind == EventKind.PASSWORD_LINK_REQUESTED else ~is_link)


def _claim(rows: Deliveries, most: int) -> Deliveries:
    """Of two jobs that saw the same rows due, only one finds them still due when it writes."""
    now, claim = timezone.now(), uuid.uuid4().hex
    seen = Delivery.objects.filter(pk__in=list(rows.due(now).values_list("pk", flat=True)[:most]))
    seen.due(now).update(claim=claim, due_at=now + LEASE)
    return seen.filter(claim=claim)


def _send(claimed: Deliveries) -> None:
    rows = list(claimed.select_related("user", "webhook", *(f"event__{name}" for name in rendering.RELATED)))
    if not rows:
        return
    user, webhook = rows[0].user, rows[0].webhook
    if webhook:
        webhooks.send(webhook, rows[0])
    elif user and user.is_active and user.email:
        mail.send(user, rows)
    else:
        claimed.delete()


@transaction.atomic
def _put_off(rows: Deliveries, error: Undelivered, wait: timedelta | None = None) -> None:
    now = timezone.now()

    def record(rows: Deliveries, due_at: datetime | None) -> None:
        rows.update(due_at=due_at, claim="", tried_at=now, tries=F("tries") + 1, error=str(error))

    # An update takes its rows out of `rows`, by their due time or their claim, so none is counted twice.
    record(rows if isinstance(error, Refused) else rows.filter(event__at__lte=now - GIVE_UP_AFTER), None)
    for tries, usual in enumerate(WAITS[:-1]):
        record(rows.filter(tries=tries), now + (wait or usual))
    record(rows, now + (wait or WAITS[-1]))
