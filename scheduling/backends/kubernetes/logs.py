"""Copies of pods' output, which a cluster forgets with the pod."""

import math
import time
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from scheduling.backends import stored_logs
from scheduling.backends.base import Unreachable
from scheduling.backends.kubernetes import names, status
from scheduling.backends.kubernetes.client import Client, Object, Refused
from scheduling.backends.state import MAX_LOG_BYTES
from scheduling.models import Pod

READ_BYTES = 3 * MAX_LOG_BYTES  # with room for the timestamps
COPY_TIMEOUT_S = 5
RETRY_AFTER = timedelta(seconds=30)
OVERLAP_S = 5  # reads overlap by this much, and lines are told apart by their timestamps
CUT_OFF = b"\n[The log is too long to keep. While the pod runs, `kubectl logs` shows the rest.]\n"


def is_older(pod: Pod, age: timedelta) -> bool:
    return not pod.log_complete and (pod.log_read_at is None or timezone.now() - pod.log_read_at >= age)


def urgency(pod: Pod, found: Object) -> tuple[bool, bool, float]:
    """A sort key: first those about to go, then those that have waited longest, and silent nodes last."""
    tried_at = pod.log_failed_at or pod.log_read_at
    return bool(pod.log_failed_at), not status.is_going(found), tried_at.timestamp() if tried_at else 0


class Copier:
    """For one pass over many pods. It gives up after a while, so that silent nodes delay nothing else."""

    def __init__(self, client: Client) -> None:
        self.client, self.spent_s = client, 0.0

    def copy(self, pod: Pod, found: Object) -> None:
        if self.spent_s < COPY_TIMEOUT_S and status.has_output(found):
            began = time.monotonic()
            copy(self.client, pod, ended=status.has_ended(found))
            self.spent_s += time.monotonic() - began


def copy(client: Client, pod: Pod, *, ended: bool = False) -> None:
    """Append what is new. A node that does not answer is left alone for a while."""
    began = timezone.now()
    if pod.log_complete or (pod.log_failed_at and began - pod.log_failed_at < RETRY_AFTER):
        return
    since_s = None
    if pod.log_read_at:
        since_s = math.ceil(max((began - pod.log_read_at).total_seconds(), 0)) + OVERLAP_S
    try:
        reply = client.log(pod.namespace, pod.name, names.CONTAINER, since_s, READ_BYTES)
    except Refused:
        return
    except Unreachable:
        pod.log_failed_at = timezone.now()
        pod.save(update_fields=["log_failed_at"])
        return
    text, cursor = unseen(reply, pod.log_cursor, ended=ended)
    if full := len(reply) >= READ_BYTES or pod.log_bytes + len(text) > MAX_LOG_BYTES:
        text = text[: MAX_LOG_BYTES - pod.log_bytes] + CUT_OFF
    _append(pod, text, cursor, began, complete=ended or full)


def unseen(reply: bytes, cursor: list, *, ended: bool) -> tuple[bytes, list]:
    """The lines after the cursor, without their timestamps, and the cursor after them.

    Stamps from stdout and stderr can be slightly out of order, so a line is found, not compared.
    """
    *whole, rest = reply.split(b"\n")
    lines = [line + b"\n" for line in whole] + ([rest] if ended and rest else [])
    stamps = [line.partition(b" ")[0].decode("ascii", "replace") for line in lines]
    stamp, count = cursor or ("", 0)
    same = [number for number, each in enumerate(stamps) if each == stamp][:count]
    first = same[-1] + 1 if same else 0
    if first == len(lines):
        return b"", cursor
    return b"".join(line.partition(b" ")[2] for line in lines[first:]), [stamps[-1], stamps.count(stamps[-1])]


def _append(pod: Pod, text: bytes, cursor: list, read_at: datetime, *, complete: bool) -> None:
    size = pod.log_bytes
    with transaction.atomic():
        # A page and a worker may both be copying. Only the one that began from the present size appends.
        if Pod.objects.filter(pk=pod.pk, log_bytes=size, log_complete=False).update(
            log_bytes=size + len(text),
            log_cursor=cursor,
            log_read_at=read_at,
            log_complete=complete,
            log_failed_at=None,
        ):
            stored_logs.append(pod.pk, size, text)
    pod.refresh_from_db()
