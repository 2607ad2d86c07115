"""Dated windows in which a node takes no work."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hardware.models import Node
from hardware.phrases import Phrase
from scheduling.core import events, ledger, snapshots
from scheduling.core.access import require_admin
from scheduling.core.validation import line
from scheduling.engine.messages import Message
from scheduling.engine.resources import Assignment
from scheduling.errors import Conflict, Invalid, NotFound
from scheduling.models import Allocation, EventKind, Maintenance, User
from scheduling.services.nodes import reschedule
from scheduling.services.nodes.capacity import attempt, changing
from scheduling.services.nodes.impact import Handling, Impact
from scheduling.services.nodes.lifecycle import because, reread
from scheduling.services.nodes.losses import Loss, work_on
from scheduling.services.nodes.side_effects import SideEffects

FURTHEST = timedelta(days=3650)


def schedule_maintenance(
    by: User,
    node: Node,
    start: datetime,
    end: datetime,
    reason: str = "",
    *,
    handling: Handling = Handling.REFUSE,
    preview: bool = False,
) -> tuple[Maintenance, Impact]:
    """With `Handling.WAIT`, the window keeps its length and is put off until no immovable work is in it."""
    with changing(preview) as now:
        reread(by, node, Phrase("schedule maintenance"))
        start, end = _period(start, end, now)
        window = Maintenance(node=node, start=start, end=end, reason=line("reason", reason))
        waited_for, side_effects = Impact(), SideEffects([node.pk])
        while True:
            if other := node.maintenance.filter(start__lt=window.end, end__gt=window.start).last():
                if handling is not Handling.WAIT:
                    raise Conflict(
                        Message("maintenance_overlaps", node=node, start=other.start, end=other.end)
                    )
                free_from = other.end
            else:
                impact, is_final = attempt(lambda: _open(window, by), handling, preview, side_effects)
                if preview or not is_final:
                    window.pk = None
                if is_final:
                    return window, impact + waited_for
                waited_for += replace(impact, moved=[])
                free_from = max(each.end for each in impact.in_the_way)
            window.start, window.end = free_from, free_from + (end - start)
            waited_for = replace(waited_for, waits_until=free_from)


def _period(start: datetime, end: datetime, now: datetime) -> tuple[datetime, datetime]:
    if end <= max(start, now):
        raise Invalid.at("end", Phrase("The end must come after the start, and lie in the future."))
    if end > now + FURTHEST:
        raise Invalid.at(
            "end", Phrase("The end must lie within ten years. Take the node out of service instead.")
        )
    return max(start, now).astimezone(UTC), end.astimezone(UTC)


def _open(window: Maintenance, by: User) -> Impact:
    node = window.node
    lost = [_loss(row, window) for row in work_on([node.pk], window.start, window.end)]
    hosts = reschedule.release(lost)
    window.save()
    whole = snapshots.capacities_of([node.pk])[node.pk]
    part = Assignment(node.pk, whole.devices, whole.cpus or 0, whole.memory_gib or 0)
    ledger.add([ledger.draft(window, part, node.pool_id, window.start, window.end)])
    cause = because(Message("maintenance", node=node, start=window.start, end=window.end), window.reason)
    events.record(EventKind.NODE_CHANGED, node, Message("sentence", clause=cause), by=by)
    return reschedule.relocate(lost, hosts, {node.pk: cause}, by)


def _loss(row: Allocation, window: Maintenance) -> Loss:
    outlasts = row.reservation is not None and row.reservation.started_at and row.end > window.end
    return Loss(row, window.start, back_at=window.end if outlasts else None)


def end_maintenance(by: User, window: Maintenance) -> None:
    """Call off a window that has not begun, or end one early."""
    require_admin(by, Phrase("end maintenance"))
    with ledger.locked() as now:
        current = Maintenance.objects.filter(pk=window.pk).first()
        if current is None:
            raise NotFound(Phrase("That maintenance has been called off already."))
        if current.end <= now:
            return
        ledger.cut(current.allocations.all(), now)
        reschedule.give_back(current, by)
        if current.start < now:
            Maintenance.objects.filter(pk=current.pk).update(end=now)
            code = "maintenance_ended"
        else:
            current.delete()
            code = "maintenance_called_off"
        message = Message(code, node=current.node, start=current.start, end=current.end)
        events.record(EventKind.NODE_CHANGED, current.node, message, by=by)
