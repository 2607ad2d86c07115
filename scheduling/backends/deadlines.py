"""When a replica is told to leave, and when it must be gone."""

from datetime import datetime, timedelta


def runs_to_limit(start: datetime, end: datetime, limit_s: float) -> bool:
    """Whether an allocation lasts the task's whole time limit, give or take rounding."""
    return (end - start).total_seconds() > limit_s - 1


def signal_time(start: datetime, end: datetime, limit_s: int, grace_s: int) -> datetime:
    """One grace period before the allocation ends, but at most half the time limit before that limit."""
    notice_s = min(grace_s, limit_s / 2) if runs_to_limit(start, end, limit_s) else grace_s
    return end - timedelta(seconds=notice_s)
