"""The one path by which capacity is taken away.

    write the change -> find the allocations that no longer fit -> move those that can move
        nothing else is in the way, or it is forced    keep it all
        otherwise                                      undo it all, then refuse or start to drain

A preview takes the same path and is then undone, so it cannot disagree with the real thing.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from hardware.models import Node
from scheduling.core import events, ledger
from scheduling.core.batch import change_each
from scheduling.engine.fleet import Kind
from scheduling.engine.messages import Message
from scheduling.models import Allocation, Drain, Event, EventKind, Reservation, User
from scheduling.models.message import stored
from scheduling.services.nodes import changes, losses, relocation, reschedule
from scheduling.services.nodes.changes import Change
from scheduling.services.nodes.impact import Handling, Impact
from scheduling.services.nodes.side_effects import SideEffects

RETRY_AFTER = timedelta(minutes=1)


@contextmanager
def changing(preview: bool) -> Iterator[datetime]:
    """The ledger lock. A preview is undone on the way out."""
    with ledger.locked() as now:
        yield now
        if preview:
            transaction.set_rollback(True)


def change_nodes(
    by: User | None,
    wanted: Mapping[int, Change],
    handling: Handling,
    preview: bool = False,
    avoiding: Collection[int] = (),
) -> Impact:
    """Make changes, by node id, under `changing`. A preview tells what is in the way rather than refuse.

    Nothing is moved onto the nodes with the ids `avoiding`.
    """
    wanted, waiting, side_effects = dict(wanted), Impact(), SideEffects(wanted)
    while True:
        impact, is_final = attempt(lambda: _apply(by, wanted, avoiding), handling, preview, side_effects)
        if is_final:
            return impact + waiting
        blocked = {node: wanted.pop(node) for node in impact.blocked_nodes()}
        waiting += _start_draining(by, blocked, impact, avoiding)


def attempt(
    change: Callable[[], Impact], handling: Handling, preview: bool, side_effects: SideEffects
) -> tuple[Impact, bool]:
    """Make a change, and undo it if work is in its way. False means that the caller should wait."""
    with transaction.atomic():
        impact = change()
        is_kept = not impact.in_the_way or handling is Handling.FORCE
        if not (is_kept or preview) and handling is Handling.REFUSE:
            raise impact.refusal()
        if is_final := is_kept or handling is Handling.REFUSE:
            impact += side_effects.impact()
        transaction.set_rollback(not is_kept)
    return impact, is_final


def _apply(by: User | None, wanted: Mapping[int, Change], avoiding: Collection[int] = ()) -> Impact:
    now = ledger.now()
    before = losses.snapshot(losses.nodes_with_work() & wanted.keys())
    changes.write(wanted)
    _drop_overtaken_drains(wanted)
    causes = _record_changes(by, wanted)
    leaving = {node for node, change in wanted.items() if "state" in change.fields}
    lost = list(losses.after_changes(leaving | losses.reduced(before), now))
    hosts = reschedule.release(lost)
    impact = reschedule.relocate(lost, hosts, causes, by, avoiding)
    ledger.verify({loss.row.node_id for loss in lost}, now)
    return impact


def _record_changes(by: User | None, made: Mapping[int, Change]) -> dict[int, str]:
    """An event for each. Returns their words, by node id."""
    nodes = Node.objects.only("name", "pool").in_bulk(made)
    causes: dict[int, str] = {
        pk: Message("node_change", node=nodes[pk], change=change.words) for pk, change in made.items()
    }
    events.record_all([_event(nodes[pk], change, causes[pk], by) for pk, change in made.items()])
    return causes


def _event(node: Node, change: Change, cause: str, by: User | None) -> Event:
    kind = EventKind.NODE_MIGRATED if "pool" in change.fields else EventKind.NODE_CHANGED
    return events.draft(kind, node, Message("sentence", clause=cause), by=by)


def _drop_overtaken_drains(wanted: Mapping[int, Change]) -> None:
    """End each drain whose waiting change is covered by one of these changes."""
    for drain in Drain.objects.filter(node__in=list(wanted)):
        waiting, done = Change.awaited_by(drain), wanted[drain.node_id]
        if (
            waiting.fields.keys() <= done.fields.keys()
            and (waiting.gpus is None or done.gpus is not None)
            and set(waiting.gpus_out) <= set(done.gpus_out)
            and (waiting.access is None or done.access is not None)
        ):
            stop_draining(drain.node_id)


def stop_draining(node: int) -> None:
    Drain.objects.filter(node=node).delete()
    Node.objects.filter(pk=node, state=Node.State.DRAINING).update(
        state=Node.State.IN_SERVICE, state_reason=""
    )


def _start_draining(
    by: User | None, blocked: Mapping[int, Change], trial: Impact, avoiding: Collection[int]
) -> Impact:
    now = ledger.now()
    nodes = Node.objects.in_bulk(blocked)
    for pk, change in blocked.items():
        if earlier := Drain.objects.filter(node=pk).first():
            change = change.after(Change.awaited_by(earlier))
        end = max(each.end for each in trial.in_the_way if pk in each.nodes)
        awaited = asdict(change) | {"words": stored(change.words)}
        waits = {"change": awaited, "asked_by": by, "expected_end": end, "retry_at": _retry_at(end)}
        Drain.objects.update_or_create(node_id=pk, defaults=waits)
        reason = Message("once_drained", change=change.words)
        Node.objects.filter(pk=pk).update(state=Node.State.DRAINING, state_reason=reason[:200])
        events.record(
            EventKind.NODE_CHANGED, nodes[pk], Message("draining", node=nodes[pk], reason=reason), by=by
        )
    movable = [each for each in trial.moved if each.nodes & blocked.keys()]
    rows = Reservation.objects.filter(pk__in=[each.work.pk for each in movable]).order_by("pk")
    gone = relocation.move(dict.fromkeys(rows, Message("node_drained")), avoiding)
    moved = [each for each in movable if each.work in gone]
    until = max((each.end for each in trial.in_the_way), default=now)
    return Impact(moved, trial.in_the_way, waits_until=until)


def _retry_at(expected_end: datetime) -> datetime:
    return min(expected_end, ledger.now() + RETRY_AFTER)


def finish_drains() -> None:
    """A step of the tick: make each waiting change once nothing that cannot move is in its way."""
    now = timezone.now()
    work = Allocation.objects.filter(node=OuterRef("node")).overlapping(now).exclude(kind=Kind.MAINTENANCE)
    due = Drain.objects.filter(Q(retry_at__lte=now) | ~Exists(work))
    for pk in due.order_by("pk").values_list("pk", flat=True):  # a lock for each, as each may read its pool
        change_each(due.filter(pk=pk), _try_to_finish)


def _try_to_finish(drain: Drain) -> None:
    with transaction.atomic():
        stop_draining(drain.node_id)
        impact = _apply(drain.asked_by, {drain.node_id: Change.awaited_by(drain)})
        transaction.set_rollback(bool(impact.in_the_way))
    if impact.in_the_way:
        end = max(each.end for each in impact.in_the_way)
        Drain.objects.filter(pk=drain.pk).update(expected_end=end, retry_at=_retry_at(end))
