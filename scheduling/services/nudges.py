"""Asking for a tick ahead of the beat."""

from scheduling import prepared
from scheduling.models import Scheduler
from scheduling.services import background

_RAISE_FLAG = prepared.Statement(
    "nudge", f"UPDATE {Scheduler._meta.db_table} SET nudged = TRUE WHERE NOT nudged RETURNING id", []
)


def nudge() -> None:
    """Only the first nudge since a tick began sends a message. If that is lost, the beat makes up for it."""
    if _RAISE_FLAG.run():
        background.send("scheduling.tick")
