"""Counting a caller's requests over the last minute.

The times of the admitted requests form a queue. Each is added once and dropped once, so the cost of a
request does not depend on the limit, and no sixty seconds ever hold more than the limit.
"""

import math
import threading
import time
from collections import OrderedDict, deque
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

if TYPE_CHECKING:
    from tide.accounts.shared_counts import SharedCounts

WINDOW_S = 60


class OwnCounts:
    """What this process has admitted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._times: OrderedDict[str, deque[float]] = OrderedDict()  # the longest silent caller first

    def admit(self, caller: str, limit: int) -> float:
        with self._lock:
            now = time.time()
            while self._times and not _is_recent(next(iter(self._times.values()))[-1], now):
                self._times.popitem(last=False)
            times = self._times.setdefault(caller, deque())
            while times and not _is_recent(times[0], now):
                times.popleft()
            if len(times) >= limit:
                return times[0] - now + WINDOW_S
            times.append(now)
            self._times.move_to_end(caller)
            return 0

    def clear(self) -> None:
        with self._lock:
            self._times.clear()


def _is_recent(moment: float, now: float) -> bool:
    return 0 <= now - moment < WINDOW_S  # a clock that is set back must not shut anyone out


own = OwnCounts()


def admit(caller: str, per_minute: int) -> int:
    """Returns 0 and counts the request if it may go ahead, or else the seconds to wait.

    The process counts as well as Redis, so its own limit is already in force when Redis fails or is emptied.
    """
    shared = _shared(settings.CELERY_BROKER_URL)
    wait_s = shared.admit(caller, per_minute) if shared else 0
    return math.ceil(wait_s or own.admit(caller, per_minute))


@cache
def _shared(broker_url: str) -> "SharedCounts | None":
    if not broker_url.startswith("redis"):
        return None
    from tide.accounts.shared_counts import SharedCounts  # the embedded installation need not load redis

    return SharedCounts(broker_url, WINDOW_S)
