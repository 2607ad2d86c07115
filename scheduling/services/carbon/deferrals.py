"""What an owner can do about a task's wait for cleaner electricity."""

from django.db.models import QuerySet

from hardware.phrases import Phrase
from scheduling.core import access, events, ledger
from scheduling.engine.carbon import Verdict
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid
from scheduling.models import Deferral, EventKind, Sweep, Task, TaskState, User
from scheduling.models.task import ACTIVE, KIND_NOUNS


def run_now(user: User, task: Task) -> None:
    """Stop it waiting or pausing for cleaner electricity. It still takes its turn in the queue."""
    set_deferrable(user, task, False)


def set_deferrable(user: User, task: Task, deferrable: bool) -> None:
    access.require_inside(user, task, Phrase("change whether it waits for cleaner electricity"))
    with ledger.locked():
        task.refresh_from_db()
        if task.deferrable == deferrable:
            return
        if task.state != TaskState.PENDING and not (task.resumable and task.state in ACTIVE):
            raise Conflict(
                Phrase(
                    "{name} is no longer waiting: it is {state}.",
                    name=task.name,
                    state=TaskState(task.state).word,
                )
            )
        if task.is_handed_over and not task.resumable:
            raise Conflict(
                Phrase(
                    "{name} is in its cluster's own queue already. Stop it, and run it again.", name=task.name
                )
            )
        if task.is_interactive:
            raise Invalid.at(
                "deferrable",
                Phrase("A {kind} never waits for cleaner electricity.", kind=KIND_NOUNS[task.kind]),
            )
        if task.reservation_id:
            raise Invalid.at(
                "deferrable", Phrase("A task inside a reservation runs when the reservation does.")
            )
        task.deferrable = deferrable
        _change_deferrable(user, Task.objects.filter(pk=task.pk), deferrable)


def run_sweep_now(user: User, sweep: Sweep) -> None:
    access.require_inside(user, sweep, Phrase("change whether it waits for cleaner electricity"))
    with ledger.locked():
        _change_deferrable(user, sweep.runs.filter(state=TaskState.PENDING, deferrable=True), False)


def _change_deferrable(user: User, tasks: QuerySet[Task], deferrable: bool) -> None:
    now = ledger.now()
    if first := tasks.order_by("id").first():
        Deferral.objects.filter(task__in=tasks).update(
            verdict=Verdict.OPTED_OUT.value, made_at=now, start=now, site=None, grams=None, grams_at_once=None
        )
        tasks.update(deferrable=deferrable)
        message = Message("may_defer") if deferrable else Message("may_not_defer")
        events.record(EventKind.TASK_DEFERRAL_CHANGED, first, message, by=user)
