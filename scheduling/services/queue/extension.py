"""Letting a shell or notebook run for longer, where nothing else was promised its place."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.utils import timezone

from hardware.models import Node
from hardware.phrases import Phrase
from scheduling.backends.deadlines import runs_to_limit, signal_time
from scheduling.backends.registry import capabilities
from scheduling.core import access, events, ledger, snapshots
from scheduling.engine import fleet, invariants
from scheduling.engine.messages import Message
from scheduling.engine.queue import Cycle, Reason
from scheduling.errors import Conflict, Invalid
from scheduling.models import Allocation, Attempt, EventKind, Reservation, Scheduler, Task, TaskState, User
from scheduling.models.task import KIND_NOUNS, MAX_SESSION_S
from scheduling.services.queue.snapshot import take_snapshot
from scheduling.services.reservations import Allowance


def extend(user: User, task: Task, by: timedelta) -> datetime:
    """Returns the new end. A refusal names what is in the way, and changes nothing."""
    access.require_inside(user, task, Phrase("extend this task"))
    if not task.is_interactive:
        raise Invalid(
            Phrase("Only a shell or a notebook can be extended. Other tasks keep their time limit.")
        )
    kept = _kept_for_the_queue(task)
    with ledger.locked() as now:
        task.refresh_from_db()
        attempt, held = _running(task, now)
        end = held.end + by
        limit_s = round((end - attempt.started_at).total_seconds())
        _require_allowed(task, held, end, limit_s)
        _require_room(held, end, kept)
        ledger.widen(Allocation.objects.filter(pk=held.pk), end)
        task.limit_s, task.reason_code, task.reason = limit_s, "", ""
        task.idle_since = task.idle_warned_at = None
        task.save(update_fields=["limit_s", "reason_code", "reason", "idle_since", "idle_warned_at"])
        events.record(EventKind.TASK_EXTENDED, task, Message("session_extended", end=end), by=user)
    return end


def _kept_for_the_queue(task: Task) -> list[fleet.Allocation]:
    """The backfill reservations that could be in its way. They are not in the ledger, so plan them afresh."""
    due = Task.objects.queued().exclude(reason_code=Reason.DEFERRED)
    if not (waiting := set(due.values_list("pk", flat=True))):
        return []
    snapshot = take_snapshot(timezone.now())
    snapshot = replace(snapshot, pending=[each for each in snapshot.pending if each.id in waiting])
    cycle = Cycle(snapshot, Scheduler.get().policy)
    cycle.decide()
    if not (backfill := cycle.inside.get(task.reservation_id) if task.reservation_id else cycle.backfill):
        return []
    backfill.place()
    return backfill.allocations


def _running(task: Task, now: datetime) -> tuple[Attempt, Allocation]:
    if task.state != TaskState.RUNNING:
        raise Conflict(
            Phrase(
                "{name} is {state}. It can be extended only while it runs.",
                name=task.name,
                state=TaskState(task.state).word,
            )
        )
    attempt = task.attempts.get(ended_at=None)
    held = Allocation.objects.select_related("node", "pool", "parent").get(replica__attempt=attempt)
    if signal_time(held.start, held.end, task.limit_s, task.grace_s) <= now:
        raise Conflict(Phrase("{name} has already been told to stop.", name=task.name))
    was_cut_short = not task.reservation_id and not runs_to_limit(attempt.started_at, held.end, task.limit_s)
    if was_cut_short or held.node.state != Node.State.IN_SERVICE:
        raise Conflict(
            Phrase("{name} cannot be extended: it has to leave {node}.", name=task.name, node=held.node)
        )
    return attempt, held


def _require_allowed(task: Task, held: Allocation, end: datetime, limit_s: int) -> None:
    if held.parent and end > held.parent.end:
        raise Conflict(
            Message("extension_past_reservation", id=held.parent.reservation_id, end=held.parent.end)
        )
    pools_hours = None if task.reservation_id else held.pool.longest_task_hours
    if limit_s > (most_s := min(MAX_SESSION_S, (pools_hours or MAX_SESSION_S) * 3600)):
        raise Conflict(
            Phrase(
                "A {kind} in {pool} runs for at most {hours} h in all.",
                kind=KIND_NOUNS[task.kind],
                pool=held.pool,
                hours=most_s // 3600,
            )
        )
    if capabilities(held.pool).has_own_scheduler:
        raise Conflict(
            Phrase("A job in {pool} keeps the time limit with which it was submitted.", pool=held.pool)
        )
    if not task.reservation_id:
        access.require_pool(task.owner, held.pool, task.group)
        # It counts as a booking of that time does.
        extra = Reservation(owner=task.owner, pool=held.pool, gpus=task.gpus, start=held.end, end=end)
        if refusal := Allowance(task.group, ledger.now()).refusal(extra):
            raise refusal


def _require_room(held: Allocation, end: datetime, kept: Sequence[fleet.Allocation]) -> None:
    present = snapshots.allocations_on([held.node_id], held.start, end)
    own = next(each for each in present if each.id == held.pk)
    rivals = [each for each in present if each.parent == own.parent and each is not own]
    # Inside a reservation, the queue takes each of the reservation's allocations for a node.
    rivals += [replace(each, node=own.node) for each in kept if each.node == (own.parent or own.node)]
    parents = [each for each in present if each.id == own.parent]
    if clash := _first_clash(replace(own, start=own.end, end=end.timestamp()), rivals, parents):
        holder = Message(f"holder_{clash.kind}", id=clash.holder)
        advice = Message("extension_possible" if clash.start >= own.end + 60 else "extension_impossible")
        since = snapshots.moment(clash.start)
        raise Conflict(
            Message("extension_promised", since=since, node=held.node, holder=holder, advice=advice)
        )


def _first_clash(
    extra: fleet.Allocation, rivals: Sequence[fleet.Allocation], parents: Sequence[fleet.Allocation]
) -> fleet.Allocation | None:
    """The earliest of the rivals that no longer fits once `extra` is there."""
    capacities = snapshots.capacities_of([extra.node])

    def breaches(*allocations: fleet.Allocation) -> int:
        return len(list(invariants.violations([*parents, *allocations], capacities, extra.start)))

    met: list[fleet.Allocation] = []
    for rival in sorted(rivals, key=lambda each: each.start):
        if rival.start < extra.end and rival.end > extra.start:
            met.append(replace(rival, id=-1 - len(met), parent=extra.parent))  # a planned one has neither
            if breaches(extra, *met) > breaches(*met):
                return rival
    return None
