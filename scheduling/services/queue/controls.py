"""The operators' switches. None of them touches a task that has already started."""

from hardware.phrases import Phrase
from scheduling.core import access, events, ledger
from scheduling.core.validation import validate
from scheduling.engine.messages import Message
from scheduling.errors import Invalid
from scheduling.models import EventKind, Scheduler, User
from scheduling.models.scheduler import POLICY_FIELDS

MAX_STARTING = 1_000_000


def pause(user: User) -> None:
    """No task starts until `resume`. Reservations still start and end on time."""
    _switch(user, "paused", True, Message("scheduler_paused"))


def resume(user: User) -> None:
    _switch(user, "paused", False, Message("scheduler_resumed"))


def limit_starting(user: User | None, limit: int | None) -> None:
    """At most this many tasks are in the state `starting` at once. None lifts the limit."""
    access.require_admin(user, Phrase("control the scheduler"))
    if limit is not None and not 1 <= limit <= MAX_STARTING:
        raise Invalid.at(
            "max_starting",
            Phrase(
                "The limit must be from 1 to {most:,}, or empty. To start nothing, pause.", most=MAX_STARTING
            ),
        )
    message = Message("starts_limited", limit=limit) if limit else Message("starts_unlimited")
    _switch(user, "max_starting", limit, message)


def set_policy(user: User | None, **changes: float) -> None:
    """Change any of the fields of `QueuePolicy`."""
    access.require_admin(user, Phrase("control the scheduler"))
    if unknown := changes.keys() - set(POLICY_FIELDS):
        raise Invalid.at(min(unknown), Phrase("The policy has no such parameter."))
    with ledger.locked():
        scheduler = Scheduler.get()
        changes = {name: value for name, value in changes.items() if getattr(scheduler, name) != value}
        vars(scheduler).update(changes)
        validate(scheduler, validate_unique=False)
        if changes:
            Scheduler.set(**changes)
            listed = [Message("option_value", option=name, value=value) for name, value in changes.items()]
            events.record(EventKind.SETTINGS_CHANGED, None, Message("options_set", listed=listed), by=user)


def _switch(user: User | None, field: str, value: object, message: str) -> None:
    access.require_admin(user, Phrase("control the scheduler"))
    with ledger.locked():
        if getattr(Scheduler.get(), field) != value:
            Scheduler.set(**{field: value})
            events.record(EventKind.SETTINGS_CHANGED, None, message, by=user)
